import { EventEmitter } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import type { Observation } from '../../schemas/observation.js';
import { isBundleKey } from '../../schemas/origin.js';
import { assumeAnswered, type JudgingContext, type LifecycleRules } from '../context/judging-context.js';
import type { Ledger } from '../fold/ledger.js';
import { Judge, type Judgement } from '../judge/judge.js';
import { count, doubts, isLost, type Outcome, type Tally } from '../outcome.js';
import type { ClosedCounts } from './closed-counts.js';
import { ClosedLifecycles, type SavedClosed } from './closed-lifecycles.js';
import { type LifecycleCounts, liveCountsOf } from './counts.js';
import { HeldKeys, type SavedKeys, type TrackerLimits } from './held-keys.js';
import { asDoubt, type JudgedScope, LiveJudge, type LiveState } from './live-judge.js';
import { ObservationWatermarks, type SavedWatermarks } from './observation-watermarks.js';

export interface TrackerEvents {
  /** A lifecycle was found to have succeeded, and took this long from end to end. */
  succeeded: [elapsedMs: number, nowMs: number];
  /** An overdue or closed lifecycle was found to be lost or in doubt. */
  found: [key: string, judgement: Judgement, context: JudgingContext];
  /** An outcome that `found` reported no longer holds. */
  withdrawn: [key: string, outcome: Outcome];
}

/** The Tool stores this, so the names of the fields must stay. */
export interface SavedTracker extends SavedClosed {
  keys: SavedKeys & SavedWatermarks;
}

interface OpenLifecycle {
  movedAtMs: number;
  /** Its message goes round in a cycle. Further observations are ignored, or it would never fall silent. */
  isCycling: boolean;
  /** What it was judged to be once it was overdue. Undefined while it is under way. */
  outcome?: Outcome | undefined;
}

const maxTransitMs = 1000;
/** Doubts take turns at being judged again, so that a large number of them cannot stall the process. */
const recheck = { everyMs: 1000, maxLifecycles: 2000 };

/**
 * Follows the lifecycles of a system while it runs, and counts how they stand. A run, the Tool and the console all
 * take their live figures from it. A run's verdict does not: that comes from a second pass over the recording.
 *
 * A lifecycle that has not succeeded is *open*. It may look lost while it only waits for a join, a retry or a late
 * batch, so it is called lost or unknown only when it is *overdue*, which means silent for `within`. That is withdrawn
 * if it moves again. After `retentionMs` of silence any lifecycle is *closed*, and the ledger forgets it. Only the
 * latest losses and doubts are kept beyond that, so that they too can open again. The tracker has no clock. Its owner
 * passes the instant to each method, and calls them from a timer.
 *
 * For example, with a `within` of 10 s, two events are sent at 0 s and a fault drops one. At 5 s the counts are one
 * succeeded and one open. From 10 s on, the open one is also overdue and lost. Closing them at 30 s changes no count.
 */
export class LifecycleTracker extends EventEmitter<TrackerEvents> {
  readonly #ledger: Ledger;
  readonly #limits: TrackerLimits;
  readonly #held: HeldKeys;
  readonly #watermarks = new ObservationWatermarks();
  readonly #succeeded = new Set<string>();
  readonly #open = new Map<string, OpenLifecycle>();
  readonly #closed: ClosedLifecycles;
  /** The keys that have had observations since the last refresh. */
  readonly #touched = new Set<string>();
  #rules: LifecycleRules;
  /** The ends that the last refresh judged by. While it is undefined, the next refresh judges every lifecycle. */
  #ends: JudgingContext['ends'] | undefined;
  #recheckedAtMs = -Infinity;

  constructor(ledger: Ledger, rules: LifecycleRules, limits: TrackerLimits) {
    super();
    this.#ledger = ledger;
    this.#rules = rules;
    this.#limits = limits;
    this.#held = new HeldKeys(limits.maxOpen);
    this.#closed = new ClosedLifecycles(ledger, this.#held);
  }

  get rules(): LifecycleRules {
    return this.#rules;
  }

  set rules(rules: LifecycleRules) {
    if (!isDeepStrictEqual(rules, this.#rules)) [this.#rules, this.#ends] = [rules, undefined];
  }

  get retentionMs(): number {
    const { withinMs } = this.#rules;
    return Math.max(this.#limits.retentionMs, Number.isFinite(withinMs) ? withinMs : 0);
  }

  /** How many lifecycles have not been closed yet, whether or not they have succeeded. */
  get heldCount(): number {
    return this.#held.lifecycles.size;
  }

  /** The keys that had succeeded at the last refresh, and are not closed. */
  get succeeded(): ReadonlySet<string> {
    return this.#succeeded;
  }

  /** The keys that were open at the last refresh, and are not closed. */
  get open(): ReadonlyMap<string, unknown> {
    return this.#open;
  }

  get closed(): Pick<ClosedCounts, 'standing' | 'withdrawn' | 'standingLossesAt'> {
    return this.#closed.counts;
  }

  /** The counts as of the last refresh and review. They include the closed lifecycles. */
  get counts(): LifecycleCounts {
    const outcomes = Array.from(this.#open.values(), ({ outcome }) => outcome);
    return liveCountsOf(this.closed.standing, this.#succeeded.size, outcomes);
  }

  /** Notes the new observations that `Ledger.add` returned. It judges nothing, and so is cheap. */
  take(rows: readonly Observation[], nowMs: number): void {
    let lastKey = '';
    for (const { keys } of rows) {
      for (const key of keys) {
        if (key !== lastKey && this.#ledger.owns(key)) this.#hear(key, nowMs);
        lastKey = key;
      }
    }
  }

  /** Sorts the lifecycles that have had observations into succeeded and open. Returns whether there was any. */
  refresh(nowMs: number, scope: JudgedScope = {}): boolean {
    if (this.#ends && this.#touched.size === 0) return false;
    // This judgement only looks for successes, so a process whose first heartbeat has yet to come counts as alive.
    const answers = assumeAnswered(this.#ledger.incarnations.keys());
    const judge = new Judge(this.#ledger, this.#rules, { ...scope, answers });
    let hasJudged = false;
    for (const key of this.#takeStaleKeys(judge.context)) {
      const judgement = judge.judgementOf(key);
      this.#sort(key, judgement, nowMs);
      hasJudged ||= judgement !== undefined;
    }
    return hasJudged;
  }

  /**
   * Judges the open lifecycles that have become overdue. A loss then stands until its lifecycle moves again. A doubt is
   * judged again, because other observations can settle it, as when the journal of a dead process comes in.
   */
  review(nowMs: number, state: LiveState): void {
    const judge = this.#judgeAt(nowMs, state);
    let rechecksLeft = nowMs - this.#recheckedAtMs >= recheck.everyMs ? recheck.maxLifecycles : 0;
    if (rechecksLeft > 0) this.#recheckedAtMs = nowMs;
    const isDue = ({ outcome, movedAtMs, isCycling }: OpenLifecycle): boolean =>
      outcome
        ? outcome.class === 'unknown' && !isCycling && rechecksLeft-- > 0
        : this.#isOverdue(movedAtMs, nowMs);
    for (const [key, open] of [...this.#open].filter(([, each]) => isDue(each))) {
      const judgement = judge.judgementOf(key);
      this.#sort(key, judgement, nowMs);
      if (!judgement || !this.#open.delete(key)) continue;
      this.#open.set(key, open);
      this.#report(key, open.outcome, judgement, judge.context);
      open.outcome = judgement.outcome;
    }
  }

  /** Closes the lifecycles whose retention is over. One that is closed early, to make room, is never counted as lost. */
  closeSilent(nowMs: number, state: LiveState): void {
    const judge = this.#judgeAt(nowMs, state);
    for (const { key, isEarly } of this.#held.removeLifecycles(nowMs, this.retentionMs)) {
      const outcome = this.#finalOutcomeOf(key, judge, isEarly);
      if (outcome && !this.#succeeded.has(key)) this.#noteLatency(outcome, nowMs);
      this.#succeeded.delete(key);
      this.#open.delete(key);
      this.#touched.delete(key);
      this.#closed.close(key, outcome, nowMs);
    }
    this.#closed.closeBundles(nowMs, this.retentionMs);
  }

  /** Has the ledger forget a process that has long been silent. It was last heard of at `heardAtMs`. */
  forgetIncarnation(id: string, heardAtMs: number): void {
    this.#watermarks.forget(this.#ledger.incarnation(id), heardAtMs);
    this.#closed.forgetIncarnation(id);
  }

  /** Judges every lifecycle afresh, and changes nothing. One that looks lost and is not yet overdue is `unknown`. */
  tally(nowMs: number, state: LiveState): Tally {
    const [tally, judge] = [{ ...this.closed.standing }, this.judge(state)];
    for (const key of this.#held.lifecycles.keys()) {
      const loss = this.#standingLossOf(key);
      const judgement = loss ? undefined : judge.judgementOf(key);
      if (loss) count(tally, loss);
      if (!judgement) continue;
      const isOverdue = this.#isOverdue(this.#held.movedAtMs(key, judgement.trail), nowMs);
      count(tally, isOverdue ? judgement.outcome : asDoubt(judgement.outcome));
    }
    return tally;
  }

  judge(state: LiveState): LiveJudge {
    return new LiveJudge(this.#ledger, this.#rules, state, this.#watermarks);
  }

  /** Takes an outage of the tracker's owner off each lifecycle's silence, since its observations were kept waiting. */
  discountOutage(nowMs: number, outageMs: number): void {
    this.#held.discountOutage(nowMs, outageMs);
    for (const open of this.#open.values()) open.movedAtMs = Math.min(nowMs, open.movedAtMs + outageMs);
  }

  /** What a refresh and a review have found is not saved. They find it again in the restored ledger. */
  save(): SavedTracker {
    return { ...this.#closed.save(), keys: { ...this.#held.save(), ...this.#watermarks.save() } };
  }

  restore(saved: SavedTracker): void {
    this.#closed.restore(saved);
    this.#held.restore(saved.keys);
    this.#watermarks.restore(saved.keys);
    this.#ends = undefined;
  }

  #hear(key: string, nowMs: number): void {
    // A late observation of a lifecycle whose count is final must not start it again.
    if (this.#held.wasClosed(key)) return this.#ledger.forget(key);
    if (this.#open.get(key)?.isCycling) return;
    if (isBundleKey(key)) for (const each of this.#closed.revocable.membersOf(key)) this.#hear(each, nowMs);
    const counted = this.#closed.reopen(key, nowMs);
    if (counted) this.emit('withdrawn', key, counted);
    this.#held.hear(key, nowMs);
    this.#withdraw(key);
    if (this.#ends) this.#touched.add(key);
  }

  /** Returns the lifecycles whose last judgement may be out of date. */
  #takeStaleKeys({ ends }: JudgingContext): Iterable<string> {
    const touched = [...this.#touched];
    this.#touched.clear();
    // With no `endsAt` the ends are learnt from the traffic, and a component stops being one when it first publishes.
    if (!isDeepStrictEqual(ends, this.#ends)) {
      this.#ends = ends;
      for (const key of this.#open.keys()) this.#withdraw(key);
      return this.#held.lifecycles.keys();
    }
    // A bundle's key does not say which lifecycles travel in it.
    const own = touched.filter((key) => !isBundleKey(key));
    return own.length < touched.length ? new Set([...own, ...this.#open.keys()]) : own;
  }

  /** Files the lifecycle under succeeded or open, or under neither if it was refused or is not to be judged. */
  #sort(key: string, judgement: Judgement | undefined, nowMs: number): void {
    const hadSucceeded = this.#succeeded.delete(key);
    if (!judgement || !this.#staysOpen(judgement.outcome)) {
      this.#withdraw(key);
      this.#open.delete(key);
      if (judgement?.outcome.class !== 'succeeded') return;
      this.#succeeded.add(key);
      if (!hadSucceeded) this.#noteLatency(judgement.outcome, nowMs);
      return;
    }
    const { outcome, trail } = judgement;
    const movedAtMs = this.#held.movedAtMs(key, trail);
    const open = this.#open.get(key) ?? { movedAtMs, isCycling: false };
    if (movedAtMs > open.movedAtMs) this.#withdraw(key);
    open.movedAtMs = movedAtMs;
    open.isCycling = outcome.class === 'unknown' && outcome.loss.cause === doubts.cycling;
    this.#open.set(key, open);
  }

  #staysOpen(outcome: Outcome): boolean {
    if (outcome.class !== 'succeeded') return outcome.class !== 'refused';
    // If `mayEndAt` lets any event stop at a component, this one could also be waiting there for its batch to fill.
    return outcome.filtered && this.#rules.mayEndAt.some((place) => place.where === null);
  }

  #finalOutcomeOf(key: string, judge: LiveJudge, isEarly: boolean): Outcome | undefined {
    const loss = this.#standingLossOf(key);
    if (loss) return loss;
    let judgement = judge.judgementOf(key);
    if (judgement && isEarly) judgement = { ...judgement, outcome: asDoubt(judgement.outcome) };
    this.#report(key, this.#open.get(key)?.outcome, judgement, judge.context);
    return judgement?.outcome;
  }

  #standingLossOf(key: string): Outcome | undefined {
    const outcome = this.#open.get(key)?.outcome;
    return outcome && isLost(outcome) ? outcome : undefined;
  }

  #withdraw(key: string): void {
    const open = this.#open.get(key);
    if (!open?.outcome) return;
    if ('loss' in open.outcome) this.emit('withdrawn', key, open.outcome);
    open.outcome = undefined;
  }

  #report(
    key: string,
    before: Outcome | undefined,
    after: Judgement | undefined,
    context: JudgingContext,
  ): void {
    if (before && isDeepStrictEqual(before, after?.outcome)) return;
    if (before && 'loss' in before) this.emit('withdrawn', key, before);
    if (after && 'loss' in after.outcome) this.emit('found', key, after, context);
  }

  #noteLatency(outcome: Outcome, nowMs: number): void {
    if (outcome.class === 'succeeded' && outcome.elapsedMs !== undefined)
      this.emit('succeeded', outcome.elapsedMs, nowMs);
  }

  #isOverdue(movedAtMs: number, nowMs: number): boolean {
    return nowMs - movedAtMs >= this.#rules.withinMs;
  }

  #judgeAt(nowMs: number, state: LiveState): LiveJudge {
    this.#watermarks.advance(nowMs, Math.min(maxTransitMs, this.retentionMs / 4), this.#ledger.incarnations);
    return this.judge(state);
  }
}
