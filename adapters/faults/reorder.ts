import type { FaultOf } from '../../schemas/fault.js';
import type { FaultBehavior } from './behavior.js';

/**
 * The message waits until later ones have overtaken it. If too few come in time, or the fault is healed, it is
 * released anyway.
 */
export const reorderFault = ({ delayMs, behind }: FaultOf<'reorder'>): FaultBehavior => ({
  onStep: () => ({ copies: 1, hold: { ms: delayMs, behind } }),
});
