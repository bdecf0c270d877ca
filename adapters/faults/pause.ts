import type { FaultOf } from '../../schemas/fault.js';
import type { FaultBehavior } from './behavior.js';

/** The pause starts this much later, so that the reply to the command and the record of the hit can be sent first. */
const startDelayMs = 120;
const maxPauseMs = 10_000;

/** Blocks the whole thread, including its timers and I/O. */
export const blockFor = (ms: number): void =>
  void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

/**
 * Freezes a process that the run did not start, and therefore cannot send SIGSTOP to. A frozen process cannot receive
 * the command to heal, so the fault ends when its own time is up.
 */
export const pauseFault = ({ delayMs }: FaultOf<'pause'>): FaultBehavior => ({
  needs: 'probe',
  inProcess: () => void setTimeout(() => blockFor(Math.min(delayMs, maxPauseMs)), startDelayMs),
});
