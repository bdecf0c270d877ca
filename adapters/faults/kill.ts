import type { FaultBehavior } from './behavior.js';

/**
 * The process is killed at one step of one event. A publish or an ack still reaches the broker, but a delivery never
 * reaches the handler. There is nothing to undo when the fault ends.
 */
export const killFault = (): FaultBehavior => ({
  onStep: ({ step }) => ({ copies: step === 'deliver' ? 0 : 1, afterwards: 'kill' }),
});

/** The process is killed as it takes a step of one event, and that step never reaches the other side. */
export const killBeforeFault = (): FaultBehavior => ({
  onStep: () => ({ copies: 0, afterwards: 'kill' }),
});
