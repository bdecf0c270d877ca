import type { FaultBehavior } from './behavior.js';

/** The message vanishes, and neither side is told. There is nothing to undo when the fault ends. */
export const dropFault = (): FaultBehavior => ({
  onStep: () => ({ copies: 0 }),
});
