import { BatchWriter } from '../schemas/batch-writer.js';
import type { ObservationPart } from '../schemas/generated.js';
import { type BatchHeader, Flag, type Observation } from '../schemas/observation.js';
import { isBundleKey } from '../schemas/origin.js';
import { partitionOf, type Split } from '../schemas/partition.js';

interface Route extends Pick<Observation, 'component' | 'peer' | 'queue' | 'exchange' | 'routingKey'> {
  isRoot: boolean;
  /** The delivery that caused the latest publish. */
  parent: number | undefined;
  /** How many publishes had the same cause as the one before. */
  repeats: number;
}

interface Part {
  writer: BatchWriter;
  places: number[];
}

const maxRoutesShown = 64;
/** It takes two publishes to show that they have one cause. */
const maxRepeatsShown = 2;

/**
 * Encodes a batch as one part for each followed partition. An observation goes to the partitions that own its keys, and
 * so to none if its keys are outside the sample. Some go to all, so that each can learn the topology: those that are not
 * about a message, and the batch's first publish or delivery on each route. So do a route's first publish that no delivery
 * caused, and its first few that one delivery did, since those show that a component may keep events in memory.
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

  #isForAll(row: Observation): boolean {
    const { kind, keys, component, peer, queue, exchange, routingKey } = row;
    if (keys.some(isBundleKey)) return true;
    if (kind !== 'sent' && kind !== 'received') return keys.length === 0;
    if (this.#routes.length === maxRoutesShown) return false;
    const isRoot = (row.flags & Flag.root) !== 0;
    const parent = row.parents[0];
    const isSame = (route: Route): boolean =>
      route.isRoot === isRoot &&
      route.routingKey === routingKey &&
      route.queue === queue &&
      route.exchange === exchange &&
      route.peer === peer &&
      route.component === component;
    const route = this.#routes.find(isSame);
    if (!route) {
      this.#routes.push({ component, peer, queue, exchange, routingKey, isRoot, parent, repeats: 0 });
      return true;
    }
    const isRepeat = parent !== undefined && parent === route.parent;
    route.parent = parent;
    return isRepeat && ++route.repeats <= maxRepeatsShown;
  }
}
