import { BatchWriter } from '../schemas/batch-writer.js';
import type { ObservationPart } from '../schemas/generated.js';
import type { BatchHeader, Observation } from '../schemas/observation.js';
import { isBundleKey } from '../schemas/origin.js';
import { partitionOf, type Split } from '../schemas/partition.js';

type Route = Pick<Observation, 'component' | 'peer' | 'queue' | 'exchange' | 'routingKey'>;

interface Part {
  writer: BatchWriter;
  places: number[];
}

const maxRoutesShown = 64;

/**
 * Encodes a batch as one part for each followed partition. An observation goes to the partitions that own its keys, and
 * so to none if its keys are outside the sample. Some go to all, so that each can learn the topology: those that are not
 * about a message, and the batch's first publish or delivery on each route.
 */
export class BatchSplitter {
  readonly #partitions: number;
  readonly #parts: Part[];
  #routes: Route[] = [];
  #length = 0;
  /** Several observations in a row often have the same key, which is then hashed once. */
  #last = { key: '', partition: 0 };

  constructor({ partitions, followed }: Split) {
    this.#partitions = partitions;
    this.#parts = Array.from({ length: followed }, () => ({ writer: new BatchWriter(), places: [] }));
  }

  add(row: Observation): void {
    if (this.#isForAll(row)) for (const part of this.#parts) this.#addTo(part, row);
    else if (row.keys.length === 0) this.#addTo(this.#parts[0], row);
    else for (const key of row.keys) this.#addTo(this.#parts[this.#partitionOf(key) - 1], row);
    this.#length++;
  }

  /** Returns the parts, and starts an empty batch. It does the latter even if a bad value makes it throw. */
  take(header: BatchHeader): ObservationPart[] {
    const { system, systemVersion, run } = header;
    const whole = { system, systemVersion, run, partitions: this.#partitions, length: this.#length };
    try {
      return this.#parts.map(({ writer, places }, index) => ({
        ...whole,
        partition: index + 1,
        places,
        batch: writer.take(header),
      }));
    } finally {
      for (const part of this.#parts) {
        part.writer.clear();
        part.places = [];
      }
      [this.#routes, this.#length] = [[], 0];
    }
  }

  #addTo(part: Part | undefined, row: Observation): void {
    if (!part || part.places.at(-1) === this.#length) return;
    part.places.push(this.#length);
    part.writer.add(row);
  }

  #partitionOf(key: string): number {
    if (key !== this.#last.key) this.#last = { key, partition: partitionOf(key, this.#partitions) };
    return this.#last.partition;
  }

  #isForAll({ kind, keys, component, peer, queue, exchange, routingKey }: Observation): boolean {
    if (keys.some(isBundleKey)) return true;
    if (kind !== 'sent' && kind !== 'received') return keys.length === 0;
    const isSame = (route: Route): boolean =>
      route.routingKey === routingKey &&
      route.queue === queue &&
      route.exchange === exchange &&
      route.peer === peer &&
      route.component === component;
    if (this.#routes.length === maxRoutesShown || this.#routes.some(isSame)) return false;
    this.#routes.push({ component, peer, queue, exchange, routingKey });
    return true;
  }
}
