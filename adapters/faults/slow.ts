import type { Fault } from './fault.js';

/** The consumer is handed one message at a time, each after a wait. Healing hands over the whole line. */
export const slow: Fault = {
  onStep: (_step, { delayMs, jitterMs }, luck) => ({
    copies: 1,
    hold: { ms: Math.max(0, delayMs + (2 * luck - 1) * jitterMs), inLine: true },
  }),
};
