import type { FaultOf } from '../../schemas/fault.js';
import type { FaultBehavior } from './behavior.js';

/** Nothing passes between the client and the broker from one step of one event on, until the fault is healed. */
export const stallFault = ({ kind }: FaultOf<'stall' | 'stallBefore'>): FaultBehavior => ({
  needs: 'proxy',
  onStep: () => ({ copies: 1, stalls: kind === 'stall' ? 'after' : 'before' }),
});
