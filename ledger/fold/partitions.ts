import { KeyTable } from '../../base/key-table.js';
import { lruMap } from '../../base/lru.js';
import { NumberList } from '../../base/number-list.js';
import { entryOf } from '../../base/sets.js';
import type { Incarnation } from './incarnation.js';
import type { Shape } from './shapes.js';
import type { SavedLifecycles } from './step-store.js';

/** The steps of a few lifecycles, as plain data. */
export interface Partition extends Pick<SavedLifecycles, 'ints' | 'rarities'> {
  /** For each lifecycle, the index of the step after its last one. */
  ends: Uint32Array;
  /** The different shapes of the steps, each with the id of its incarnation. */
  shapes: (Omit<Shape, 'incarnation'> & { incarnation: string })[];
  /** For each step, the index of its shape. */
  shapeIndexes: Uint32Array;
}

/** A numbered list of partitions, such as a `ScratchFile`. */
export interface PartitionStorage {
  readonly length: number;
  get(index: number): Partition;
  set(index: number, partition: Partition): void;
}

type OpenPartition = Omit<Partition, 'shapes'> & { shapes: Shape[] };

/** A partition is read whole, so it is small. Otherwise events that come in a random order would be slow to find. */
export const lifecyclesPerPartition = 128;
/** Each queue with a backlog works through the partitions at a place of its own, so several are kept open. */
const maxOpenPartitions = 64;

/** Stores the steps of lifecycles in partitions, and finds them again by their keys. Only the keys stay in memory. */
export class Partitions {
  /** In the order in which they were first stored. */
  readonly keys = new KeyTable();
  /** For each key, the number of its partition times `lifecyclesPerPartition`, plus its index there. */
  readonly #addresses = new NumberList();
  /** For each partition, how many of its lifecycles have not been stored again since. */
  readonly #inUse = new NumberList();
  /** The partitions that have no such lifecycle left. New ones replace them, or each retry would leave a copy behind. */
  readonly #unused: number[] = [];
  readonly #open = lruMap<number, OpenPartition>(maxOpenPartitions);
  readonly #storage: PartitionStorage;
  readonly #incarnationOf: (id: string) => Incarnation;

  constructor(storage: PartitionStorage, incarnationOf: (id: string) => Incarnation) {
    this.#storage = storage;
    this.#incarnationOf = incarnationOf;
  }

  /** Stores at most `lifecyclesPerPartition` lifecycles. Their steps replace those that were stored for them before. */
  add({ sizes, ints, shapes, rarities }: SavedLifecycles): void {
    const partition = this.#unused.pop() ?? this.#storage.length;
    const indexes = new Map<Shape, number>();
    const shapeIndexes = new Uint32Array(shapes.map((shape) => entryOf(indexes, shape, () => indexes.size)));
    let steps = 0;
    this.#storage.set(partition, {
      ints,
      rarities,
      ends: new Uint32Array(sizes.map(([, size]) => (steps += size))),
      shapes: Array.from(indexes.keys(), (shape) => ({ ...shape, incarnation: shape.incarnation.id })),
      shapeIndexes,
    });
    this.#inUse.set(partition, sizes.length);
    sizes.forEach(([key], index) => this.#move(key, partition * lifecyclesPerPartition + index));
  }

  /** The steps that were last stored for the key, if any were. */
  get(key: string): SavedLifecycles | undefined {
    const number = this.keys.numberOf(key);
    if (number === undefined) return undefined;
    const address = this.#addresses.get(number) ?? 0;
    const partition = this.#opened(Math.floor(address / lifecyclesPerPartition));
    const index = address % lifecyclesPerPartition;
    const [from, to] = [index === 0 ? 0 : (partition.ends[index - 1] ?? 0), partition.ends[index] ?? 0];
    const intsEach = partition.ints.length / partition.shapeIndexes.length;
    const saved: SavedLifecycles = {
      sizes: [[key, to - from]],
      ints: partition.ints.subarray(from * intsEach, to * intsEach),
      shapes: [],
      rarities: new Map(),
    };
    for (let step = from; step < to; step++) {
      saved.shapes.push(partition.shapes[partition.shapeIndexes[step] ?? 0] as Shape);
      const rare = partition.rarities.get(step);
      if (rare) saved.rarities.set(step - from, rare);
    }
    return saved;
  }

  #move(key: string, address: number): void {
    const number = this.keys.add(key);
    const oldAddress = this.#addresses.get(number);
    this.#addresses.set(number, address);
    if (oldAddress === undefined) return;
    const partition = Math.floor(oldAddress / lifecyclesPerPartition);
    const left = (this.#inUse.get(partition) ?? 0) - 1;
    this.#inUse.set(partition, left);
    if (left > 0) return;
    this.#unused.push(partition);
    this.#open.delete(partition);
  }

  #opened(number: number): OpenPartition {
    let partition = this.#open.get(number);
    if (partition) return partition;
    const stored = this.#storage.get(number);
    const shapes = stored.shapes.map((shape) => ({
      ...shape,
      incarnation: this.#incarnationOf(shape.incarnation),
    }));
    this.#open.set(number, (partition = { ...stored, shapes }));
    return partition;
  }
}
