import type { Fault } from './fault.js';

/** A kill aimed at one step of one event. It ends with the process. */
export const kill: Fault = {
  withholds: (step) => step === 'deliver',
  apply: (port) => port.die(),
};
