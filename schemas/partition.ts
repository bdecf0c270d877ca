import { crc32 } from 'node:zlib';
import { LRUCache } from 'lru-cache';
import { packBatch, unpackBatch } from './batch.js';
import { decode, encode } from './codec.js';
import type { ObservationBatch, ObservationPart } from './generated.js';
import type { BatchHeader, Observation } from './observation.js';
import { isBundleKey } from './origin.js';

/** One of so many, counted from 1. */
export interface Partition {
  partition: number;
  partitions: number;
}

/** Where the rows of a part stand in their whole batch. */
export type Placing = Pick<ObservationPart, 'length' | 'places'>;

export const maxPartitions = 256;
const maxRoutesShown = 64;
const maxAwaitedBatches = 256;

const partitionOf = (key: string, partitions: number): number => (crc32(key) % partitions) + 1;

/** A bundle's key stands for lifecycles of any partition. */
export const owns = ({ partition, partitions }: Partition, key: string): boolean =>
  partitions === 1 || isBundleKey(key) || partitionOf(key, partitions) === partition;

/** The one partition that counts this row, though several may get it. */
export function homeOf({ keys: [key] }: Observation, partitions: number): number {
  return key === undefined || partitions === 1 || isBundleKey(key) ? 1 : partitionOf(key, partitions);
}

/** A row goes to the partitions of its keys. All get what is no step of a message, and the first message on each route. */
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
        : [homeOf(row, partitions)];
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
    batch: encode(
      'ObservationBatch',
      packBatch(
        header,
        places.flatMap((place) => rows[place] ?? []),
      ),
    ),
  }));
}

/** Throws if it is valid Avro but not a valid part. */
export function batchIn({ batch: bytes, places, length }: ObservationPart): ObservationBatch {
  const batch = decode('ObservationBatch', bytes);
  const isInOrder = places.every((place, index) => place > (places[index - 1] ?? -1) && place < length);
  if (!isInOrder || length < 0 || places.length !== batch.kind.length)
    throw new Error('the places of a part do not fit its rows');
  return batch;
}

/** Makes batches whole again, for a reader of all partitions. One that lacks a part stays a gap. */
export class PartJoiner {
  readonly #awaited = new LRUCache<string, { seen: Set<number>; rows: Map<number, Observation> }>({
    max: maxAwaitedBatches,
  });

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
