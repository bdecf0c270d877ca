import { nowMs } from '../../base/clock.js';

const sliceMs = 20;

/**
 * Works off the messages that the broker has delivered, in their order, and lets the event loop turn after each 20 ms.
 * The broker sends a whole prefetch at once. On a busy machine that can take longer than it waits for our AMQP heartbeat.
 * It would then close the connection, and send the same messages to the Tool's next term, which would fare no better.
 */
export class Backlog {
  readonly #mayWork: () => boolean;
  readonly #now: () => number;
  /** The prefetch limits their number. */
  readonly #waiting: (() => void)[] = [];
  #isScheduled = false;

  constructor(mayWork: () => boolean, now = nowMs) {
    this.#mayWork = mayWork;
    this.#now = now;
  }

  add(act: () => void): void {
    this.#waiting.push(act);
    this.resume();
  }

  /** Call this when `mayWork` has become true. */
  resume(): void {
    if (this.#isScheduled || this.#waiting.length === 0 || !this.#mayWork()) return;
    this.#isScheduled = true;
    setImmediate(() => this.#workSlice());
  }

  #workSlice(): void {
    this.#isScheduled = false;
    const endMs = this.#now() + sliceMs;
    while (this.#waiting.length > 0 && this.#mayWork() && this.#now() < endMs) this.#waiting.shift()?.();
    this.resume();
  }
}
