import type { Fault } from './fault.js';

/** The message waits until later ones have passed it. If none comes in time, or it is healed, it goes in its turn. */
export const reorder: Fault = {
  onStep: (_step, { delayMs, behind }) => ({ copies: 1, hold: { ms: delayMs, behind } }),
};
