import type { Fault } from './fault.js';

/** The other side gets the message twice, and its sender is answered once. It ends by hitting no more. */
export const duplicate: Fault = {
  onStep: () => ({ copies: 2 }),
};
