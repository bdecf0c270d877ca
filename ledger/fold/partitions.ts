import { KeyTable } from '../../base/key-table.js';
import { lruMap } from '../../base/lru.js';
import { NumberList } from '../../base/number-list.js';
import { entryOf } from '../../base/sets.js';
import type { Incarnation } from './incarnation.js';
import { type EarlierSteps, type Segment, segmentOf, summaryOf } from './segments.js';
import type { Shape } from './shapes.js';
import type { SavedLifecycles } from './step-store.js';

/** The steps of a few lifecycles, as plain data. */
export interface Partition extends Pick<SavedLifecycles, 'ints' | 'rarities'> {
  /** For each lifecycle, the index of the step after its last one. */
  ends: Uint32Array;
  /** The different shapes of the steps, as JSON, each with the id of its incarnation. */
  shapes: string[];
  /** For each step, the index of its shape. */
  shapeIndexes: Uint32Array;
  /** For each lifecycle, the way to its older steps as JSON, which is quicker to store than objects. Empty if it has none. */
  earlier: string[];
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
const maxShapes = 1000;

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
  /** Equal shapes are read as one object. Otherwise each return of a lifecycle would add to the copies that are stored. */
  readonly #shapes = lruMap<string, Shape>(maxShapes);
  readonly #storage: PartitionStorage;
  readonly #incarnationOf: (id: string) => Incarnation;

  constructor(storage: PartitionStorage, incarnationOf: (id: string) => Incarnation) {
    this.#storage = storage;
    this.#incarnationOf = incarnationOf;
  }

  /**
   * Stores at most `lifecyclesPerPartition` lifecycles. Their steps replace those that were stored for them before.
   * `earlier` has an entry for each one whose older steps are in segments.
   */
  add(saved: SavedLifecycles, earlier: ReadonlyMap<string, EarlierSteps>): void {
    const { sizes } = saved;
    const partition = this.#write(
      saved,
      sizes.map(([key]) => earlier.get(key)),
    );
    sizes.forEach(([key], index) => this.#move(key, partition * lifecyclesPerPartition + index));
  }

  /** The steps that were last stored for the key, if any were. */
  get(key: string): Segment | undefined {
    const number = this.keys.numberOf(key);
    if (number === undefined) return undefined;
    const address = this.#addresses.get(number) ?? 0;
    const partition = Math.floor(address / lifecyclesPerPartition);
    let open = this.#open.get(partition);
    if (!open) this.#open.set(partition, (open = this.#read(partition)));
    return segmentIn(open, address % lifecyclesPerPartition, key);
  }

  /** Stores older steps of one lifecycle in a partition of their own, and returns the way to them. */
  addSegment(segment: Segment): EarlierSteps {
    return { partition: this.#write(segment, [segment.earlier]), ...summaryOf(segment) };
  }

  getSegment(key: string, { partition }: EarlierSteps): Segment {
    return segmentIn(this.#read(partition), 0, key);
  }

  removeSegment({ partition }: EarlierSteps): void {
    this.#leave(partition);
  }

  #write(
    { sizes, ints, shapes, rarities }: SavedLifecycles,
    earlier: readonly (EarlierSteps | undefined)[],
  ): number {
    const partition = this.#unused.pop() ?? this.#storage.length;
    const indexes = new Map<Shape, number>();
    const shapeIndexes = new Uint32Array(shapes.map((shape) => entryOf(indexes, shape, () => indexes.size)));
    let steps = 0;
    this.#storage.set(partition, {
      ints,
      rarities,
      ends: new Uint32Array(sizes.map(([, size]) => (steps += size))),
      shapes: Array.from(indexes.keys(), (shape) =>
        JSON.stringify({ ...shape, incarnation: shape.incarnation.id }),
      ),
      shapeIndexes,
      earlier: earlier.map((each) => (each ? JSON.stringify(each) : '')),
    });
    this.#inUse.set(partition, sizes.length);
    return partition;
  }

  #read(partition: number): OpenPartition {
    const stored = this.#storage.get(partition);
    return { ...stored, shapes: stored.shapes.map((json) => this.#shapeOf(json)) };
  }

  #shapeOf(json: string): Shape {
    let shape = this.#shapes.get(json);
    if (shape) return shape;
    const stored = JSON.parse(json) as Omit<Shape, 'incarnation'> & { incarnation: string };
    this.#shapes.set(json, (shape = { ...stored, incarnation: this.#incarnationOf(stored.incarnation) }));
    return shape;
  }

  #move(key: string, address: number): void {
    const number = this.keys.add(key);
    const oldAddress = this.#addresses.get(number);
    this.#addresses.set(number, address);
    if (oldAddress !== undefined) this.#leave(Math.floor(oldAddress / lifecyclesPerPartition));
  }

  #leave(partition: number): void {
    const left = (this.#inUse.get(partition) ?? 0) - 1;
    this.#inUse.set(partition, left);
    if (left > 0) return;
    this.#unused.push(partition);
    this.#open.delete(partition);
  }
}

function segmentIn(partition: OpenPartition, index: number, key: string): Segment {
  const [from, to] = [index === 0 ? 0 : (partition.ends[index - 1] ?? 0), partition.ends[index] ?? 0];
  const shapeAt = (step: number): Shape => partition.shapes[partition.shapeIndexes[step] ?? 0] as Shape;
  const earlier = partition.earlier[index];
  return segmentOf(
    key,
    partition,
    shapeAt,
    from,
    to,
    earlier ? (JSON.parse(earlier) as EarlierSteps) : undefined,
  );
}
