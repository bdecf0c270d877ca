import { isDeepStrictEqual } from 'node:util';
import { bundleKey } from '../../schemas/origin.js';
import type { Ledger } from '../fold/ledger.js';
import { has, type TrailStep } from '../fold/steps.js';
import { doubts, type Outcome } from '../outcome.js';
import { ClosedCounts, type SavedCounts } from './closed-counts.js';
import type { HeldKeys, TrackerLimits } from './held-keys.js';
import { groupOf, groups, type KeptLifecycle, KeptLifecycles } from './kept-lifecycles.js';
import type { LiveJudge } from './live-judge.js';

/** The Tool stores this, so the names of the fields must stay. */
export interface SavedClosed extends SavedCounts {
  ordinal?: number;
}

export const maxStepsOfOne = 1000;
/** These would open again with each further round, and their steps would pile up. */
const finalCauses: ReadonlySet<string> = new Set([doubts.cycling, doubts.repeated, doubts.sprawling]);
/**
 * Doubts take turns at being judged again, so that a large number of them cannot stall the process. The more
 * lifecycles there are to close, the fewer get a turn.
 */
const recheck = {
  everyMs: 1000,
  maxLifecycles: 1000,
  leastLifecycles: 50,
  roundsForAll: 10,
  newForMs: 15_000,
};
const noBundles: readonly string[] = [];

const isFinal = ({ outcome, stepCount }: KeptLifecycle): boolean =>
  stepCount === 0 || ('loss' in outcome && finalCauses.has(outcome.loss.cause));

const bundlesIn = (steps: readonly TrailStep[]): readonly string[] =>
  steps.some((step) => has(step, 'bundled'))
    ? steps.filter((step) => has(step, 'bundled')).map(({ id }) => bundleKey(id))
    : noBundles;

/**
 * Counts the lifecycles that the tracker closes, and keeps the latest by name. The count of a kept lifecycle can still
 * change: it is withdrawn if the lifecycle moves again, and a doubt is judged again in the light of what has been learnt
 * since. Once a lifecycle is no longer kept, its count is final and the ledger forgets it.
 */
export class ClosedLifecycles {
  readonly counts = new ClosedCounts();
  readonly kept = new KeptLifecycles();
  /** Called when a lifecycle that is not `ordinary` has come to be kept, has changed, or is no longer kept. */
  onChange: (key: string) => void = () => {};
  readonly #ledger: Ledger;
  readonly #held: HeldKeys;
  readonly #limits: TrackerLimits;
  #ordinal = 0;
  #latestMs = -Infinity;
  #recheckedAtMs = -Infinity;
  #closedSinceRecheck = 0;
  /** The doubts that were closed lately, which are judged again before their turn. */
  #newDoubts: string[] = [];
  readonly #suspects = new Set<string>();
  #turns: Iterator<string> = [].values();

  constructor(ledger: Ledger, held: HeldKeys, limits: TrackerLimits) {
    this.#ledger = ledger;
    this.#held = held;
    this.#limits = limits;
  }

  close(
    key: string,
    outcome: Outcome,
    steps: readonly TrailStep[],
    nowMs: number,
    overdueAtMs: number,
  ): void {
    this.#closedSinceRecheck++;
    const isTooLarge = steps.length > maxStepsOfOne;
    const [stepCount, bundles] = isTooLarge ? [0, noBundles] : [steps.length, bundlesIn(steps)];
    if (isTooLarge) this.#ledger.forget(key);
    this.#count(key, outcome, nowMs, { overdueAtMs, stepCount, bundles });
    if (groupOf(outcome) === 'unknown' && this.#newDoubts.length < recheck.maxLifecycles)
      this.#newDoubts.push(key);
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

  /** Judges some of the doubts again. The queues may have been read since, or a silent process given up. */
  recheck(nowMs: number, judge: LiveJudge): void {
    if (nowMs - this.#recheckedAtMs < recheck.everyMs) return;
    const all = this.kept.in('unknown');
    const turns = Math.max(recheck.leastLifecycles, recheck.maxLifecycles - this.#closedSinceRecheck);
    [this.#recheckedAtMs, this.#closedSinceRecheck] = [nowMs, 0];
    this.#newDoubts = this.#newDoubts.filter(
      (key) => nowMs - (all.get(key)?.closedAtMs ?? -Infinity) < recheck.newForMs,
    );
    const share = Math.max(recheck.leastLifecycles, all.size / recheck.roundsForAll);
    for (const key of new Set([
      ...this.#newDoubts.slice(0, turns),
      ...this.#nextInTurn(Math.min(turns, share)),
    ])) {
      const closed = all.get(key);
      if (!closed || isFinal(closed) || nowMs < closed.overdueAtMs) continue;
      const outcome = judge.judgementOf(key, closed.overdueAtMs)?.outcome;
      if (outcome && !isDeepStrictEqual(outcome, closed.outcome)) this.#revise(key, closed, outcome, nowMs);
    }
  }

  /**
   * A worker that acks before its work has gone. What it took since that time has been counted as succeeded, and may
   * have been lost with it.
   */
  suspectSuccesses(sinceMs: number): void {
    for (const group of ['ordinary', 'lateOrDuplicated'] as const)
      for (const [key, { closedAtMs }] of this.kept.in(group))
        if (closedAtMs >= sinceMs) this.#suspects.add(key);
  }

  /** Judges some of those successes again. */
  recheckSuspects(nowMs: number, judge: LiveJudge): void {
    let left = recheck.maxLifecycles;
    for (const key of this.#suspects) {
      if (left-- === 0) return;
      this.#suspects.delete(key);
      const closed = this.kept.get(key);
      const outcome =
        closed?.outcome.class === 'succeeded' && !isFinal(closed) && judge.judgementOf(key)?.outcome;
      if (!closed || !outcome || outcome.class !== 'unknown' || outcome.loss.cause !== doubts.unproven)
        continue;
      this.#withdraw(key, closed);
      this.#count(key, outcome, nowMs, closed);
    }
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
      for (const keys of removals) for (const key of keys) this.#makeFinal(key, isOrdinary);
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
    return { ...this.counts.save(), ordinal: this.#ordinal };
  }

  restore(saved: SavedClosed): void {
    this.counts.restore(saved);
    this.#ordinal = saved.ordinal ?? 0;
  }

  restoreKept(lifecycles: Iterable<[key: string, lifecycle: KeptLifecycle]>): void {
    for (const [key, lifecycle] of lifecycles) {
      this.kept.set(key, lifecycle);
      this.#latestMs = Math.max(this.#latestMs, lifecycle.closedAtMs);
    }
  }

  #nextInTurn(count: number): string[] {
    const keys: string[] = [];
    while (keys.length < count) {
      const next = this.#turns.next();
      if (next.done) {
        this.#turns = this.kept.in('unknown').keys();
        break;
      }
      keys.push(next.value);
    }
    return keys;
  }

  #revise(key: string, closed: KeptLifecycle, outcome: Outcome, nowMs: number): void {
    if (groupOf(outcome) !== 'unknown') {
      this.#withdraw(key, closed);
      return this.#count(key, outcome, nowMs, closed);
    }
    this.counts.move(closed.outcome, outcome);
    this.kept.set(key, { ...closed, outcome });
    this.onChange(key);
  }

  #count(
    key: string,
    outcome: Outcome,
    nowMs: number,
    { overdueAtMs, stepCount, bundles }: Pick<KeptLifecycle, 'overdueAtMs' | 'stepCount' | 'bundles'>,
  ): void {
    // Pages follow this time, so it must not go back when a Tool with a slower clock takes over.
    const closedAtMs = (this.#latestMs = Math.max(this.#latestMs, nowMs));
    this.counts.add(outcome, closedAtMs);
    this.kept.set(key, { outcome, closedAtMs, overdueAtMs, ordinal: ++this.#ordinal, stepCount, bundles });
    if (groupOf(outcome) !== 'ordinary') this.onChange(key);
  }

  #withdraw(key: string, closed: KeptLifecycle): void {
    this.kept.delete(key, closed);
    this.counts.withdraw(closed.outcome, closed.closedAtMs);
    if (groupOf(closed.outcome) !== 'ordinary') this.onChange(key);
  }

  #makeFinal(key: string, isOrdinary: boolean): void {
    this.#suspects.delete(key);
    this.#held.noteClosed(key);
    this.#ledger.forget(key);
    if (!isOrdinary) this.onChange(key);
  }
}
