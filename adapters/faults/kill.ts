import type { Fault } from './fault.js';

/** A kill aimed at one step of one event. It ends with the process. */
export const kill: Fault = {
  onStep: (step) => ({ copies: step === 'deliver' ? 0 : 1, aftermath: 'kill' }),
};
