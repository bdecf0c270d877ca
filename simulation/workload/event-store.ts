import { ScratchFile } from '../../base/files/scratch-file.js';
import type { WorkloadEvent } from './events.js';

/** Events in the order of sending. An array is one, and so is an `EventStore`. */
export interface EventSequence extends Iterable<WorkloadEvent> {
  readonly length: number;
}

/** Events that can be changed before they are sent. */
export type EditableEvents = Pick<EventStore, 'forEach'>;

/** A block is read between two publishes, so it must be small enough not to hold up the second. */
const maxInBlock = { events: 100, bytes: 2 ** 20 };

/**
 * Holds a workload's events in a scratch file, and reads them back a block at a time. They are made in advance and not
 * as they are sent, so that a bad one is refused before anything starts, and a slow template can't lower the rate.
 *
 * Each reader gets copies. Only the changes that are made in `forEach` last.
 */
export class EventStore implements EventSequence {
  readonly #blocks = new ScratchFile<WorkloadEvent[]>();
  /** For each block, how many events it and the earlier ones have. */
  readonly #ends: number[] = [];

  constructor(events: Iterable<WorkloadEvent>) {
    let [block, bytes]: [WorkloadEvent[], number] = [[], 0];
    for (const event of events) {
      bytes += event.content.length;
      if (block.push(event) < maxInBlock.events && bytes < maxInBlock.bytes) continue;
      this.#append(block);
      [block, bytes] = [[], 0];
    }
    if (block.length > 0) this.#append(block);
  }

  get length(): number {
    return this.#ends.at(-1) ?? 0;
  }

  *[Symbol.iterator](): Generator<WorkloadEvent> {
    for (const index of this.#ends.keys()) yield* this.#blocks.get(index);
  }

  /** As with an array, what `change` does to an event lasts. */
  forEach(change: (event: WorkloadEvent) => void): void {
    for (const index of this.#ends.keys()) {
      const block = this.#blocks.get(index);
      for (const event of block) change(event);
      this.#blocks.set(index, block);
    }
  }

  map<Result>(resultOf: (event: WorkloadEvent, index: number) => Result): Result[] {
    return Array.from(this, resultOf);
  }

  flatMap<Result>(resultsOf: (event: WorkloadEvent, index: number) => Result | readonly Result[]): Result[] {
    return this.map(resultsOf).flatMap((results) => results);
  }

  /** Neither index may be negative. */
  slice(from: number, to: number): WorkloadEvent[] {
    return this.#ends.flatMap((end, index) => {
      const start = this.#ends[index - 1] ?? 0;
      return start < to && end > from
        ? this.#blocks.get(index).slice(Math.max(0, from - start), to - start)
        : [];
    });
  }

  toReversed(): EventSequence {
    return { length: this.length, [Symbol.iterator]: () => this.#backwards() };
  }

  *#backwards(): Generator<WorkloadEvent> {
    for (let index = this.#ends.length - 1; index >= 0; index--) yield* this.#blocks.get(index).reverse();
  }

  #append(block: WorkloadEvent[]): void {
    this.#blocks.set(this.#ends.length, block);
    this.#ends.push(this.length + block.length);
  }
}
