import type { Fault } from './fault.js';

/** The message vanishes, and neither side is told. The fault holds nothing, so it ends by hitting no more. */
export const drop: Fault = {
  onStep: () => ({ copies: 0 }),
};
