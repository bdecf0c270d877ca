import type { Observation } from '../../schemas/observation.js';
import { bundleKey, isBundleKey } from '../../schemas/origin.js';
import { Calls } from './calls.js';
import { Ledger, type LedgerOptions } from './ledger.js';
import { lifecyclesPerPartition, Partitions, type PartitionStorage } from './partitions.js';
import { has, type TrailStep } from './steps.js';

export interface PartitionedLedgerOptions extends Pick<LedgerOptions, 'view'> {
  /** With this many lifecycles in memory, they are all moved to the storage. */
  maxInMemory?: number | undefined;
}

const defaultMaxInMemory = 8192;
const stepsOfLargeLifecycle = 1000;
const stepsOfRetryLoop = 100;

/** A lifecycle's calls stay when its steps leave memory, since the stores are read from all calls together. */
class LastingCalls extends Calls {
  override forget(): void {}
}

/**
 * The ledger of a run, which must keep every lifecycle however many there are. It has the steps of the latest few
 * thousand in memory, and those of the others in *partitions* in a storage. It answers exactly as a `Ledger` would.
 *
 * A partition holds lifecycles that were under way at the same time, and not those with the same hash. So the
 * observations are folded only once, the flow and the topology are learnt from all of them together, and a pass over all
 * lifecycles reads the partitions in turn. A lifecycle that gets a late observation is brought back into memory first,
 * and later stored again in a new partition.
 *
 * It is not for a tracker that closes lifecycles, or saves them: `forget`, `largerThan` and `saveLifecycles` reach only
 * those in memory.
 */
export class PartitionedLedger extends Ledger {
  override readonly calls: Calls = new LastingCalls();
  readonly #partitions: Partitions;
  readonly #maxInMemory: number;
  /** How many of the lifecycles in memory are in a partition as well. */
  #broughtBack = 0;

  constructor(storage: PartitionStorage, options: PartitionedLedgerOptions = {}) {
    const { view, maxInMemory = defaultMaxInMemory } = options;
    // An observation can be merged only into steps that are in memory.
    super({ view: (row) => this.#withStepsInMemory(view ? view(row) : row) });
    this.#partitions = new Partitions(storage, (id) => this.incarnation(id));
    this.#maxInMemory = maxInMemory;
  }

  override get size(): number {
    return this.#partitions.keys.size + super.size - this.#broughtBack;
  }

  override add(...batch: Parameters<Ledger['add']>): Observation[] {
    if (this.#isFull) this.#storeAll();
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

  override stepsOf(key: string): TrailStep[] {
    const borrowed = this.#bringBack(key) ? [key] : [];
    let steps: TrailStep[];
    let known: number;
    // A bundle may lead on to further bundles, which show only once its own steps are in memory.
    do {
      known = borrowed.length;
      steps = super.stepsOf(key);
      for (const step of steps)
        if (has(step, 'bundled') && this.#bringBack(bundleKey(step.id))) borrowed.push(bundleKey(step.id));
    } while (borrowed.length > known);
    for (const each of borrowed) this.forget(each);
    return steps;
  }

  /** A key that every event has would be stored and brought back again and again. So the larger it is, the less often. */
  get #isFull(): boolean {
    const surplus = super.size - this.#maxInMemory;
    if (surplus < 0) return false;
    return surplus >= this.largerThan(stepsOfLargeLifecycle).reduce((sum, [, steps]) => sum + steps, 0);
  }

  /**
   * A partition's room is free only when all its lifecycles have been stored anew. So those that keep coming back are
   * stored apart from the rest, which would hold on to every old copy of them.
   */
  #storeAll(): void {
    const large = this.largerThan(stepsOfRetryLoop).map(([key]) => key);
    this.#store(large.filter((key) => this.#partitions.keys.has(key)));
    this.#store();
    this.#broughtBack = 0;
  }

  #store(keys?: string[]): void {
    for (const saved of this.saveLifecycles(lifecyclesPerPartition, keys)) {
      this.#partitions.add(saved);
      for (const [key] of saved.sizes) this.forget(key);
    }
  }

  #withStepsInMemory(row: Observation): Observation {
    for (const key of row.keys) if (this.#bringBack(key)) this.#broughtBack++;
    return row;
  }

  /** Returns whether the key's steps had to be read from a partition. */
  #bringBack(key: string): boolean {
    const saved = super.has(key) ? undefined : this.#partitions.get(key);
    if (saved) this.restoreLifecycles(saved);
    return saved !== undefined;
  }
}
