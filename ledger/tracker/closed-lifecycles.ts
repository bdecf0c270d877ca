import { bundleKey } from '../../schemas/origin.js';
import type { Ledger } from '../fold/ledger.js';
import { has, type TrailStep } from '../fold/steps.js';
import { doubts, type Outcome } from '../outcome.js';
import { ClosedCounts, type SavedCounts } from './closed-counts.js';
import { type Cohort, EarlyAcks, type Receipt } from './early-acks.js';
import type { HeldKeys, TrackerLimits } from './held-keys.js';
import { groupOf, groups, type KeptLifecycle, KeptLifecycles } from './kept-lifecycles.js';
import type { Arrival } from './precedents.js';

/** The Tool stores this, so the names of the fields must stay. */
export interface SavedClosed extends SavedCounts {
  ordinal?: number;
  cohorts?: Map<string, Cohort>;
}

/** An outcome, with the early acks on which it rests. */
interface Result {
  outcome: Outcome;
  receipts: readonly Receipt[];
}

export const maxStepsOfOne = 1000;
/** These would open again with each further round, and their steps would pile up. */
const finalCauses: ReadonlySet<string> = new Set([doubts.cycling, doubts.repeated, doubts.sprawling]);
const noBundles: readonly string[] = [];

/** Whether its count can no longer change, though it is kept. */
export const isFinal = ({ outcome, stepCount }: KeptLifecycle): boolean =>
  stepCount === 0 || ('loss' in outcome && finalCauses.has(outcome.loss.cause));

const bundlesIn = (steps: readonly TrailStep[]): readonly string[] =>
  steps.some((step) => has(step, 'bundled'))
    ? steps.filter((step) => has(step, 'bundled')).map(({ id }) => bundleKey(id))
    : noBundles;

/**
 * Counts the lifecycles that the tracker closes, and keeps the latest by name. The count of a kept lifecycle can still
 * change: it is withdrawn if the lifecycle moves again, and `Rechecks` revises it in the light of what has been learnt
 * since. Once a lifecycle is no longer kept, the ledger forgets it, and only `EarlyAcks` can change its count.
 */
export class ClosedLifecycles {
  readonly counts = new ClosedCounts();
  readonly earlyAcks = new EarlyAcks(this.counts);
  readonly kept = new KeptLifecycles();
  /** Called when a lifecycle that is not `ordinary` has come to be kept, has changed, or is no longer kept. */
  onChange: (key: string) => void = () => {};
  readonly #ledger: Ledger;
  readonly #held: HeldKeys;
  readonly #limits: TrackerLimits;
  #ordinal = 0;
  #latestMs = -Infinity;

  constructor(ledger: Ledger, held: HeldKeys, limits: TrackerLimits) {
    this.#ledger = ledger;
    this.#held = held;
    this.#limits = limits;
  }

  close(key: string, result: Result, steps: readonly TrailStep[], nowMs: number, overdueAtMs: number): void {
    const isTooLarge = steps.length > maxStepsOfOne;
    const [stepCount, bundles] = isTooLarge ? [0, noBundles] : [steps.length, bundlesIn(steps)];
    if (isTooLarge) this.#ledger.forget(key);
    this.#count(key, result, nowMs, { overdueAtMs, stepCount, bundles });
  }

  closeArrived(key: string, arrival: Arrival, nowMs: number, overdueAtMs: number): void {
    this.#count(key, arrival, nowMs, { overdueAtMs, stepCount: arrival.stepCount, bundles: noBundles });
  }

  /**
   * Takes in that the lifecycle has moved. Returns the outcome that is no longer counted, if there is one, or `final` if
   * its count stays. Its steps are then forgotten, so that they don't pile up.
   */
  reopen(key: string, nowMs: number): Outcome | 'final' | undefined {
    const closed = this.kept.get(key);
    if (closed ? isFinal(closed) : this.#held.wasClosed(key)) {
      if (closed) this.kept.set(key, { ...closed, stepCount: 0 });
      this.#ledger.forget(key);
      return 'final';
    }
    if (!closed) return undefined;
    this.#withdraw(key, closed);
    for (const bundle of closed.bundles) this.#held.hear(bundle, nowMs);
    return closed.outcome;
  }

  /** Gives a kept lifecycle another outcome. A doubt that only changes its hop or cause keeps its place and its age. */
  revise(key: string, closed: KeptLifecycle, result: Result, nowMs: number): void {
    const { outcome } = result;
    if (groupOf(closed.outcome) !== 'unknown' || groupOf(outcome) !== 'unknown') {
      this.#withdraw(key, closed);
      return this.#count(key, result, nowMs, closed);
    }
    this.counts.move(closed.outcome, outcome);
    this.kept.set(key, { ...closed, outcome });
    this.onChange(key);
  }

  /** Makes final the lifecycles that are too old or too many. One that was closed less than `graceMs` ago is spared. */
  trim(nowMs: number, graceMs: number): void {
    const { history, maxOpen } = this.#limits;
    const isYoungerThan = (ageMs: number) => (oldest: KeptLifecycle) => nowMs - oldest.closedAtMs < ageMs;
    for (const group of groups) {
      const isOrdinary = group === 'ordinary';
      const removals = [
        this.kept.trim(group, 0, isYoungerThan(history.ageMs)),
        this.kept.trim(group, isOrdinary ? maxOpen : history.lifecycles),
        isOrdinary ? this.kept.trim(group, history.ordinary, isYoungerThan(graceMs)) : [],
      ];
      for (const removed of removals) for (const [key, closed] of removed) this.#makeFinal(key, closed);
    }
  }

  /** Forgets the bundles whose time is up, except those that hold steps of a lifecycle which may yet open again. */
  closeBundles(nowMs: number, retentionMs: number): void {
    for (const key of Array.from(this.#held.removeBundles(nowMs, retentionMs))) {
      if (this.kept.membersOf(key).length > 0) this.#held.hear(key, nowMs);
      else this.#ledger.forget(key);
    }
  }

  /** The kept lifecycles are too many for this, and are saved in pieces. */
  save(): SavedClosed {
    return { ...this.counts.save(), ordinal: this.#ordinal, cohorts: this.earlyAcks.save() };
  }

  restore(saved: SavedClosed): void {
    this.counts.restore(saved);
    this.#ordinal = saved.ordinal ?? 0;
    this.earlyAcks.restore(saved.cohorts);
  }

  restoreKept(lifecycles: Iterable<[key: string, lifecycle: KeptLifecycle]>): void {
    for (const [key, lifecycle] of lifecycles) {
      this.kept.set(key, lifecycle);
      this.#latestMs = Math.max(this.#latestMs, lifecycle.closedAtMs);
    }
  }

  #count(
    key: string,
    { outcome, receipts }: Result,
    nowMs: number,
    { overdueAtMs, stepCount, bundles }: Pick<KeptLifecycle, 'overdueAtMs' | 'stepCount' | 'bundles'>,
  ): void {
    // Pages follow this time, so it must not go back when a Tool with a slower clock takes over.
    const closedAtMs = (this.#latestMs = Math.max(this.#latestMs, nowMs));
    this.counts.add(outcome, closedAtMs);
    const [ordinal, cohort] = [++this.#ordinal, this.earlyAcks.add(outcome, receipts)];
    this.kept.set(key, { outcome, closedAtMs, overdueAtMs, ordinal, stepCount, bundles, cohort });
    if (groupOf(outcome) !== 'ordinary') this.onChange(key);
  }

  #withdraw(key: string, closed: KeptLifecycle): void {
    this.kept.delete(key, closed);
    this.earlyAcks.remove(closed.cohort, false);
    this.counts.withdraw(closed.outcome, closed.closedAtMs);
    if (groupOf(closed.outcome) !== 'ordinary') this.onChange(key);
  }

  #makeFinal(key: string, { outcome, cohort }: KeptLifecycle): void {
    this.earlyAcks.remove(cohort, true);
    this.#held.noteClosed(key);
    this.#ledger.forget(key);
    if (groupOf(outcome) !== 'ordinary') this.onChange(key);
  }
}
