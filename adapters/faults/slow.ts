import type { FaultOf } from '../../schemas/fault.js';
import type { FaultBehavior } from './behavior.js';

/** The consumer gets one message at a time, each after a wait. Healing the fault releases all that are waiting. */
export const slowFault = ({ delayMs, jitterMs }: FaultOf<'slow'>): FaultBehavior => ({
  onStep: (_step, random) => ({
    copies: 1,
    hold: { ms: Math.max(0, delayMs + (2 * random - 1) * jitterMs), keepsOrder: true },
  }),
});
