import { RecentRoutes } from '../ledger/fold/recent-routes.js';
import { BatchWriter } from '../schemas/batch-writer.js';
import type { SampledPart } from '../schemas/generated.js';
import { type BatchHeader, Flag, type Observation, observation } from '../schemas/observation.js';
import { isBundleKey } from '../schemas/origin.js';
import { partitionOf, type Split } from '../schemas/partition.js';
import { SiblingFinder } from './sibling-finder.js';

interface Part {
  writer: BatchWriter;
  places: number[];
}

const maxRecentRoutes = 64;

/** A message may have no key, one, or several, and each of those says something else of its sender. */
const noRoutes = (): RecentRoutes[] => Array.from({ length: 3 }, () => new RecentRoutes(maxRecentRoutes));

/**
 * Encodes a batch as one part for each followed partition. An observation goes to the partitions that own its keys, and
 * so to none if its keys are outside the sample. Some go to all, so that each can learn the topology and the flow: those
 * that are not about a message, and the batch's first publish or delivery on each route.
 *
 * A route includes the flags. So the first publish that no delivery caused goes to all too, as does the first that has a
 * sibling, and the first with several keys. Those show that a component may keep events in memory.
 */
export class BatchSplitter {
  readonly #partitions: number;
  readonly #parts: Part[];
  readonly #siblings: SiblingFinder | undefined;
  readonly #maxRoutesShown: number;
  #routes = noRoutes();
  #routesShown = 0;
  #length = 0;
  /** Several observations in a row often have the same key, which is then hashed once. */
  #last = { key: '', partition: 1 };

  constructor({ partitions, followed }: Split) {
    this.#partitions = partitions;
    this.#parts = Array.from({ length: followed }, () => ({ writer: new BatchWriter(), places: [] }));
    // If every partition has a Tool, they tell each other the flow. A sampling Tool has only what it is shown.
    const isSampling = followed < partitions;
    this.#siblings = isSampling ? new SiblingFinder() : undefined;
    this.#maxRoutesShown = isSampling ? Infinity : maxRecentRoutes;
  }

  add(observed: Observation): void {
    const row = this.#siblings?.take(observed)
      ? observation({ ...observed, flags: observed.flags | Flag.sibling })
      : observed;
    if (this.#isForAll(row)) for (const part of this.#parts) this.#addTo(part, row);
    else if (row.keys.length === 0) this.#addTo(this.#parts[0], row);
    else for (const key of row.keys) this.#addTo(this.#parts[this.#partitionOf(key) - 1], row);
    this.#length++;
  }

  /** Returns the parts, and starts an empty batch. It does the latter even if a bad value makes it throw. */
  take(header: BatchHeader): SampledPart[] {
    const { system, systemVersion, run } = header;
    const whole = {
      system,
      systemVersion,
      run,
      partitions: this.#partitions,
      followed: this.#parts.length,
      length: this.#length,
    };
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
      [this.#routes, this.#routesShown, this.#length] = [noRoutes(), 0, 0];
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
    const { kind, keys } = row;
    if (keys.some(isBundleKey)) return true;
    if (kind !== 'sent' && kind !== 'received') return keys.length === 0;
    const routes = this.#routes[Math.min(keys.length, 2)];
    if (this.#routesShown === this.#maxRoutesShown || routes?.has(row)) return false;
    // The adapter goes on to change a delivery's flags.
    routes?.add(observation(row));
    this.#routesShown++;
    return true;
  }
}
