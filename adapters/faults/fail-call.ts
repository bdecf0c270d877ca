import type { FaultOf } from '../../schemas/fault.js';
import type { FaultBehavior } from './behavior.js';

/** The call never reaches the dependency, and the client gets an error in the dependency's own terms. */
export const failCallFault = ({ value }: FaultOf<'failCall'>): FaultBehavior => ({
  needs: 'proxy',
  onStep: () => ({ copies: 0, error: value }),
});
