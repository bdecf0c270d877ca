import type { Fault } from './fault.js';

/** The message is held while later ones pass it. Healing releases it at once. */
export const delay: Fault = {
  needsProxy: true,
  onStep: (_step, { delayMs, jitterMs }, luck) => ({
    copies: 1,
    delayMs: Math.max(0, delayMs + (2 * luck - 1) * jitterMs),
  }),
};
