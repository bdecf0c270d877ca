import { nowMs } from '../../../base/clock.js';

/** Hands on each chunk a while after it came, and in order, as a long wire does. */
export class DelayLine {
  bufferedBytes = 0;
  readonly #onDue: (chunk: Buffer) => void;
  readonly #chunks: { chunk: Buffer; dueMs: number }[] = [];
  #timer: NodeJS.Timeout | undefined;

  constructor(onDue: (chunk: Buffer) => void) {
    this.#onDue = onDue;
  }

  push(chunk: Buffer, delayMs: number): void {
    this.bufferedBytes += chunk.length;
    if (this.#chunks.push({ chunk, dueMs: nowMs() + delayMs }) === 1) this.#release(nowMs());
  }

  /** Hands on all that is waiting. */
  flush(): void {
    this.#release(Infinity);
  }

  #release(untilMs: number): void {
    clearTimeout(this.#timer);
    for (let next = this.#chunks[0]; next; next = this.#chunks[0]) {
      if (next.dueMs > untilMs) {
        this.#timer = setTimeout(() => this.#release(nowMs()), next.dueMs - nowMs());
        return;
      }
      this.#chunks.shift();
      this.bufferedBytes -= next.chunk.length;
      this.#onDue(next.chunk);
    }
  }
}
