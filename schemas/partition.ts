import { crc32 } from 'node:zlib';
import { LRUCache } from 'lru-cache';
import { packBatch, unpackBatch } from './batch.js';
import { decode } from './codec.js';
import type { ObservationBatch, ObservationPart } from './generated.js';
import type { Observation } from './observation.js';
import { isBundleKey } from './origin.js';

/** A system's lifecycles can be split by key among several Tools. This says which of them one is, counted from 1. */
export interface Partition {
  partition: number;
  partitions: number;
}

/**
 * How many partitions there are, and how many of them have a Tool. That is how keys are sampled: to follow one key in
 * ten with two Tools, there are twenty partitions, and only the first two are followed.
 */
export interface Split {
  partitions: number;
  followed: number;
}

export const unsplit: Split = { partitions: 1, followed: 1 };

export const splitBy = ({ partitions, sampleOneIn }: { partitions: number; sampleOneIn: number }): Split => ({
  partitions: partitions * sampleOneIn,
  followed: partitions,
});

export const sampleOneInOf = ({ partitions, followed }: Split): number => partitions / followed;

/** The positions that the observations of a part have in their whole batch. */
export type PartPositions = Pick<ObservationPart, 'length' | 'places'>;

export const maxPartitions = 256;
const maxAwaitedBatches = 256;

export const partitionOf = (key: string, partitions: number): number => (crc32(key) % partitions) + 1;

/**
 * Whether this partition follows the lifecycle with this key. All follow a bundle key, since it may stand for any
 * keys.
 */
export const owns = ({ partition, partitions }: Partition, key: string): boolean =>
  partitions === 1 || isBundleKey(key) || partitionOf(key, partitions) === partition;

/**
 * The partition that counts this observation in its totals. Several may get the observation, but only one may count
 * it.
 */
export function countingPartitionOf({ keys: [key] }: Pick<Observation, 'keys'>, partitions: number): number {
  return key === undefined || partitions === 1 || isBundleKey(key) ? 1 : partitionOf(key, partitions);
}

/** Decodes the batch inside a part. Throws if the part's positions don't fit it, which Avro can't check. */
export function batchIn({ batch: bytes, places, length }: ObservationPart): ObservationBatch {
  const batch = decode('ObservationBatch', bytes);
  const isInOrder = places.every((place, index) => place > (places[index - 1] ?? -1) && place < length);
  if (!isInOrder || length < 0 || places.length !== batch.kind.length)
    throw new Error('the positions in a part of a batch do not fit its observations');
  return batch;
}

/**
 * Joins parts into whole batches again, for a reader that gets the parts of all partitions. A batch with a missing
 * part is never returned, so the reader sees a gap in the numbers.
 */
export class PartJoiner {
  readonly #awaited = new LRUCache<string, { seen: Set<number>; rows: Map<number, Observation> }>({
    max: maxAwaitedBatches,
  });

  /** Returns the whole batch if this was its last missing part. */
  take(part: ObservationPart): ObservationBatch | undefined {
    const batch = batchIn(part);
    const name = `${batch.incarnation} ${batch.first} ${part.length}`;
    const { seen, rows } = this.#awaited.get(name) ?? {
      seen: new Set<number>(),
      rows: new Map<number, Observation>(),
    };
    unpackBatch(batch).forEach((row, index) => rows.set(part.places[index] ?? 0, row));
    if (seen.add(part.partition).size < part.partitions) {
      this.#awaited.set(name, { seen, rows });
      return undefined;
    }
    this.#awaited.delete(name);
    if (rows.size !== part.length) return undefined;
    return packBatch(
      batch,
      [...rows].sort(([a], [b]) => a - b).map(([, row]) => row),
    );
  }
}
