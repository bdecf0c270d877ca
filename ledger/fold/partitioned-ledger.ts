import type { Observation } from '../../schemas/observation.js';
import { isBundleKey } from '../../schemas/origin.js';
import type { Incarnation } from './incarnation.js';
import { Ledger, type LedgerOptions } from './ledger.js';
import { lifecyclesPerPartition, Partitions, type PartitionStorage } from './partitions.js';
import { bearsOn, type EarlierSteps, type Segment, splitSegment } from './segments.js';
import { StepStore } from './step-store.js';
import type { TrailStep } from './steps.js';

export interface PartitionedLedgerOptions extends Pick<LedgerOptions, 'view'> {
  /** With this many lifecycles in memory, they are all moved to the storage. */
  maxInMemory?: number | undefined;
}

const defaultMaxInMemory = 8192;
/** A lifecycle that is stored again with this many steps leaves the older ones in a segment. */
const stepsOfLongLifecycle = 16;
const shareInSegment = 0.75;

/**
 * The ledger of a run, which must keep every lifecycle however many there are. It has the steps of the latest few
 * thousand in memory, and those of the others in *partitions* in a storage. It answers exactly as a `Ledger` would.
 *
 * A partition holds lifecycles that were under way at the same time, and not those with the same hash. So the
 * observations are folded only once, the flow and the topology are learnt from all of them together, and a pass over all
 * lifecycles reads the partitions in turn. A lifecycle that gets a late observation is brought back into memory first,
 * and later stored again in a new partition. One that is retried comes back in every round, so it leaves its older steps
 * behind in *segments*, which are brought back only for an observation that they bear on.
 *
 * It is not for a tracker that closes lifecycles, or saves them: `forget`, `largerThan` and `saveLifecycles` reach only
 * those in memory.
 */
export class PartitionedLedger extends Ledger {
  readonly #partitions: Partitions;
  readonly #maxInMemory: number;
  /** For each lifecycle in memory that has segments, the way to the newest one. */
  readonly #earlier = new Map<string, EarlierSteps>();
  /** Holds a stored lifecycle while it is being read. */
  readonly #borrowed = new StepStore();
  /** How many of the lifecycles in memory are in a partition as well. */
  #broughtBack = 0;

  constructor(storage: PartitionStorage, options: PartitionedLedgerOptions = {}) {
    const { view, maxInMemory = defaultMaxInMemory } = options;
    super({ view });
    this.#partitions = new Partitions(storage, (id) => this.incarnation(id));
    this.#maxInMemory = maxInMemory;
  }

  override get size(): number {
    return this.#partitions.keys.size + super.size - this.#broughtBack;
  }

  override add(...batch: Parameters<Ledger['add']>): Observation[] {
    if (super.size >= this.#maxInMemory) this.#storeAll();
    return super.add(...batch);
  }

  override *keys(): Generator<string> {
    const stored = this.#partitions.keys;
    for (const key of stored) if (!isBundleKey(key)) yield key;
    for (const key of super.keys()) if (!stored.has(key)) yield key;
  }

  override has(key: string): boolean {
    return super.has(key) || this.#partitions.keys.has(key);
  }

  protected override ownStepsOf(key: string): TrailStep[] {
    const latest = super.has(key) ? undefined : this.#partitions.get(key);
    const stored = latest ? [latest] : [];
    for (let earlier = latest?.earlier ?? this.#earlier.get(key); earlier; earlier = stored.at(-1)?.earlier)
      stored.push(this.#partitions.getSegment(key, earlier));
    if (stored.length === 0) return super.ownStepsOf(key);
    for (const segment of stored.reverse()) this.#borrowed.restore(segment);
    const steps = this.#borrowed.stepsOf(key);
    this.#borrowed.forget(key);
    return latest ? steps : steps.concat(super.ownStepsOf(key));
  }

  /** An observation can be merged only into steps that are in memory. */
  protected override addTo(key: string, row: Observation, number: number, incarnation: Incarnation): void {
    if (!super.has(key)) this.#bringBack(key);
    if (this.#earlier.size > 0) this.#bringBackSegments(key, row, incarnation);
    super.addTo(key, row, number, incarnation);
  }

  #bringBack(key: string): void {
    const latest = this.#partitions.get(key);
    if (!latest) return;
    this.#putInMemory(key, [latest]);
    this.#broughtBack++;
  }

  #bringBackSegments(key: string, row: Observation, incarnation: Incarnation): void {
    const needed: Segment[] = [];
    let earlier = this.#earlier.get(key);
    while (earlier && bearsOn(earlier, row, incarnation, this.flow)) {
      const segment = this.#partitions.getSegment(key, earlier);
      this.#partitions.removeSegment(earlier);
      needed.push(segment);
      earlier = segment.earlier;
    }
    if (needed.length > 0) this.#putInMemory(key, [...needed.reverse(), this.#savedOf(key)]);
  }

  /** Replaces the lifecycle's steps in memory with these, which are given oldest first. */
  #putInMemory(key: string, segments: readonly Segment[]): void {
    this.steps.forget(key);
    for (const segment of segments) this.steps.restore(segment);
    const earlier = segments[0]?.earlier;
    if (earlier) this.#earlier.set(key, earlier);
    else this.#earlier.delete(key);
  }

  #savedOf(key: string): Segment {
    return { ...this.steps.save([key]), earlier: this.#earlier.get(key) };
  }

  #storeAll(): void {
    for (const saved of this.saveLifecycles(lifecyclesPerPartition)) {
      const keys = saved.sizes.map(([key]) => key);
      const long = saved.sizes.filter(
        ([key, steps]) => steps >= stepsOfLongLifecycle && this.#partitions.keys.has(key),
      );
      for (const [key] of long) this.#storeOlderSteps(key);
      this.#partitions.add(long.length > 0 ? this.steps.save(keys) : saved, this.#earlier);
      for (const key of keys) this.steps.forget(key);
    }
    this.#earlier.clear();
    this.#broughtBack = 0;
  }

  /** The newer a segment is, the smaller. So an observation that is only a little late brings back only a few steps. */
  #storeOlderSteps(key: string): void {
    let rest = this.#savedOf(key);
    while (rest.shapes.length >= stepsOfLongLifecycle) {
      const [older, newer] = splitSegment(key, rest, Math.floor(rest.shapes.length * shareInSegment));
      rest = { ...newer, earlier: this.#partitions.addSegment(older) };
    }
    this.#putInMemory(key, [rest]);
  }
}
