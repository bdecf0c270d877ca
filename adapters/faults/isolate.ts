import type { FaultBehavior } from './behavior.js';

/**
 * The component receives and sends no messages, although its connections stay open. Healing the fault releases the
 * messages that waited.
 */
export const isolateFault = (): FaultBehavior => ({
  onEveryMessage: { copies: 1, hold: { ms: Infinity, keepsOrder: true } },
});
