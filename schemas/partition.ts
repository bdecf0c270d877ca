import { crc32 } from 'node:zlib';
import { LRUCache } from 'lru-cache';
import { packBatch, unpackBatch } from './batch.js';
import { encodeBatch } from './batch-writer.js';
import { decode } from './codec.js';
import type { ObservationBatch, ObservationPart } from './generated.js';
import type { BatchHeader, Observation } from './observation.js';
import { isBundleKey } from './origin.js';

/** A system's lifecycles can be split by key among several Tools. This says which of them one is, counted from 1. */
export interface Partition {
  partition: number;
  partitions: number;
}

/** The positions that the observations of a part have in their whole batch. */
export type PartPositions = Pick<ObservationPart, 'length' | 'places'>;

export const maxPartitions = 256;
const maxRoutesShown = 64;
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
export function countingPartitionOf({ keys: [key] }: Observation, partitions: number): number {
  return key === undefined || partitions === 1 || isBundleKey(key) ? 1 : partitionOf(key, partitions);
}

/**
 * Splits a batch into one part for each partition. An observation goes to the partitions that own its keys. Some go
 * to all, so that each can learn the topology: those that are not about a message, and the batch's first publish or
 * delivery on each route.
 */
export function splitBatch(
  header: BatchHeader,
  rows: readonly Observation[],
  partitions: number,
): ObservationPart[] {
  const { system, systemVersion, run } = header;
  const placings = Array.from({ length: partitions }, (): number[] => []);
  const routes = new Set<string>();
  const isForAll = ({ kind, keys, component, peer, queue, exchange, routingKey }: Observation): boolean => {
    if (keys.some(isBundleKey)) return true;
    if (kind !== 'sent' && kind !== 'received') return keys.length === 0;
    const known = routes.size;
    return (
      known < maxRoutesShown &&
      routes.add([component, peer, queue, exchange, routingKey].join('\0')).size > known
    );
  };
  rows.forEach((row, place) => {
    const owners =
      row.keys.length > 1
        ? new Set(row.keys.map((key) => partitionOf(key, partitions)))
        : [countingPartitionOf(row, partitions)];
    if (isForAll(row)) for (const places of placings) places.push(place);
    else for (const owner of owners) placings[owner - 1]?.push(place);
  });
  return placings.map((places, index) => ({
    system,
    systemVersion,
    run,
    partition: index + 1,
    partitions,
    length: rows.length,
    places,
    batch: encodeBatch(
      header,
      places.flatMap((place) => rows[place] ?? []),
    ),
  }));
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
