import type { FaultBehavior } from './behavior.js';

/**
 * The other side gets the message twice, and its sender is answered once. There is nothing to undo when the fault ends.
 */
export const duplicateFault = (): FaultBehavior => ({
  onStep: () => ({ copies: 2 }),
});
