import type { Fault } from './fault.js';

/** Long enough for the reply and the note of the hit to leave. */
const noticeMs = 120;
const longestMs = 10_000;

export const blockFor = (ms: number): void =>
  void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

/** For a process that the run did not start. It can hear no command meanwhile, so it ends by its own clock. */
export const pause: Fault = {
  needs: 'probe',
  inProcess: ({ delayMs }) => void setTimeout(() => blockFor(Math.min(delayMs, longestMs)), noticeMs),
};
