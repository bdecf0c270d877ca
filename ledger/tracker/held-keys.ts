import { bundleKey, isBundleKey } from '../../schemas/origin.js';
import { has } from '../fold/steps.js';
import type { Trail } from '../fold/trail.js';
import type { HistoryLimits } from './kept-lifecycles.js';

export interface TrackerLimits {
  /** A lifecycle is followed until it has been silent for this long, or for `within` if that is longer. */
  retentionMs: number;
  /** If this is given, a lifecycle is closed after `within` already, but not before it has been silent for this long. */
  leastSilenceMs?: number;
  /** At most this many lifecycles are open. Beyond that, the oldest are closed early. */
  maxOpen: number;
  /** After about this many judgements, `closeSilent` leaves the other silent lifecycles to its next call. */
  maxJudgedAtOnce?: number;
  history: HistoryLimits;
}

/** The Tool stores this, so the names of the fields must stay. */
export type SavedKeys = {
  /** When each lifecycle or bundle was last heard of. */
  open: Map<string, number>;
  /** The keys of the lifecycles whose count is final, oldest first. */
  counted: Set<string>;
};

/** Remembers when each lifecycle in the ledger was last heard of, and which lifecycles were closed lately. */
export class HeldKeys {
  readonly #maxKeys: number;
  /** Both maps have the key that has been silent for longest first. */
  readonly #lifecycles = new Map<string, number>();
  readonly #bundles = new Map<string, number>();
  /** It is a plain set, so that a checkpoint needs no copy of it. */
  readonly #closed = new Set<string>();
  /** A new iterator would first walk over the places of all the keys that have been deleted, so this one is kept. */
  #oldestClosed: Iterator<string, undefined> | undefined;

  constructor(maxKeys: number) {
    this.#maxKeys = maxKeys;
  }

  get lifecycles(): ReadonlyMap<string, number> {
    return this.#lifecycles;
  }

  wasClosed(key: string): boolean {
    return this.#closed.has(key);
  }

  hear(key: string, nowMs: number): void {
    const times = isBundleKey(key) ? this.#bundles : this.#lifecycles;
    const heardAtMs = times.get(key);
    if (heardAtMs === nowMs) return;
    if (heardAtMs !== undefined) times.delete(key);
    times.set(key, nowMs);
  }

  /** When the lifecycle was last heard of, under its own key or that of a bundle in which it travels. */
  movedAtMs(key: string, { steps }: Trail): number {
    let latestMs = this.#lifecycles.get(key) ?? -Infinity;
    for (const step of steps)
      if (has(step, 'bundled'))
        latestMs = Math.max(latestMs, this.#bundles.get(bundleKey(step.id)) ?? latestMs);
    return latestMs;
  }

  /** Removes the lifecycles that have been silent for `retentionMs`, and then the oldest ones beyond the limit. */
  removeLifecycles(nowMs: number, retentionMs: number): Generator<{ key: string; isEarly: boolean }> {
    return this.#removeFrom(this.#lifecycles, nowMs - retentionMs);
  }

  /** A bundle holds steps of its lifecycles, whose own last observations may come later. So it is kept twice as long. */
  *removeBundles(nowMs: number, retentionMs: number): Generator<string> {
    for (const { key } of this.#removeFrom(this.#bundles, nowMs - 2 * retentionMs)) yield key;
  }

  remove(key: string): void {
    this.#lifecycles.delete(key);
  }

  noteClosed(key: string): void {
    if (this.#closed.add(key).size <= this.#maxKeys) return;
    const { value: oldest = key } = (this.#oldestClosed ??= this.#closed.values()).next();
    this.#closed.delete(oldest);
  }

  discountOutage(nowMs: number, outageMs: number): void {
    for (const times of [this.#lifecycles, this.#bundles])
      for (const [key, atMs] of times) times.set(key, Math.min(nowMs, atMs + outageMs));
  }

  /** The result shares a set with this object, so serialize it at once. */
  save(): SavedKeys {
    return { open: new Map([...this.#lifecycles, ...this.#bundles]), counted: this.#closed };
  }

  restore({ open, counted }: SavedKeys): void {
    for (const [key, atMs] of open) this.hear(key, atMs);
    for (const key of counted) this.noteClosed(key);
  }

  *#removeFrom(times: Map<string, number>, untilMs: number): Generator<{ key: string; isEarly: boolean }> {
    for (const [key, heardAtMs] of times) {
      const isEarly = heardAtMs > untilMs;
      if (isEarly && times.size <= this.#maxKeys) return;
      times.delete(key);
      yield { key, isEarly };
    }
  }
}
