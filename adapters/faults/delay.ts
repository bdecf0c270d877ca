import type { FaultOf } from '../../schemas/fault.js';
import type { FaultBehavior } from './behavior.js';

/** The message is held while later ones overtake it. Healing the fault releases it at once. */
export const delayFault = ({ delayMs, jitterMs }: FaultOf<'delay'>): FaultBehavior => ({
  onStep: (_step, random) => ({
    copies: 1,
    hold: { ms: Math.max(0, delayMs + (2 * random - 1) * jitterMs) },
  }),
});
