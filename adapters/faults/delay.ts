import type { Fault } from './fault.js';

/** The message is held while later ones pass it. Healing releases it at once. */
export const delay: Fault = {
  onStep: (_step, { delayMs, jitterMs }, luck) => ({
    copies: 1,
    hold: { ms: Math.max(0, delayMs + (2 * luck - 1) * jitterMs) },
  }),
};
