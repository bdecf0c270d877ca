import type { FaultOf } from '../../schemas/fault.js';
import type { FaultBehavior } from './behavior.js';

/** The dependency does the work at once, and its answer comes late. Healing the fault releases the answer. */
export const delayReplyFault = ({ delayMs }: FaultOf<'delayReply'>): FaultBehavior => ({
  needs: 'proxy',
  onStep: () => ({ copies: 1, hold: { ms: delayMs } }),
});
