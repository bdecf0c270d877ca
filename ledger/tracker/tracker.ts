import { EventEmitter } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import type { Observation } from '../../schemas/observation.js';
import { isBundleKey } from '../../schemas/origin.js';
import { sampleOneInOf, unsplit } from '../../schemas/partition.js';
import { assumeAnswered, type LifecycleRules } from '../context/judging-context.js';
import type { Ledger } from '../fold/ledger.js';
import { Judge, type Judgement } from '../judge/judge.js';
import { asDoubt, count, doubts, type Outcome, type Tally } from '../outcome.js';
import { type LearntNorms, noNorms } from '../parts/norms.js';
import { ClosedLifecycles, maxStepsOfOne, type SavedClosed } from './closed-lifecycles.js';
import { type LifecycleCounts, liveCountsOf } from './counts.js';
import { receiptsOf } from './early-acks.js';
import { HeldKeys, type SavedKeys, type TrackerLimits } from './held-keys.js';
import { type JudgedScope, LiveJudge, type LiveState } from './live-judge.js';
import { maxTransitMs, ObservationWatermarks, type SavedWatermarks } from './observation-watermarks.js';
import {
  type Emit,
  isFinding,
  type OpenLifecycle,
  OpenLifecycles,
  type TrackerEvents,
} from './open-lifecycles.js';
import { Rechecks } from './rechecks.js';

/** The Tool stores this, so the names of the fields must stay. */
export interface SavedTracker extends SavedClosed {
  keys: SavedKeys & SavedWatermarks;
  norms?: LearntNorms;
}

/** The norms are learnt from the first lifecycles that close, and after that from a few, since it takes time. */
const sample = { first: 200, thenEvery: 100 };
/** Only a lifecycle that was seen in full teaches the norms. If few are, the wait for them ends after this many. */
const maxClosedWhileLearning = 1000;
/** The most steps that the open lifecycles with over `maxStepsOfOne` may have together. */
const maxStepsOfLarge = 500_000;

/** Why a lifecycle is closed: it has been silent, there are too many, or it has too many steps. */
type Reason = 'silent' | 'crowded' | 'large';

const isFullySeen = ({ outcome, trail }: Judgement): boolean =>
  !('loss' in outcome && outcome.loss.cause === doubts.blind) &&
  trail.deliveries.every((delivery) => delivery.from === '' || trail.causesOf(delivery).length > 0);

/** A lifecycle that is closed before it has fallen silent may go on, so it is neither lost nor, if large, complete. */
function closingOutcome({ outcome, source }: Judgement, reason: Reason): Outcome {
  if (reason !== 'large') return reason === 'silent' ? outcome : asDoubt(outcome);
  const { from, to } = 'loss' in outcome ? outcome.loss : { from: source.component, to: source.component };
  const detail = `It never fell silent, and had more than ${maxStepsOfOne} steps. Those are not kept.`;
  return { class: 'unknown', loss: { from, to, cause: doubts.sprawling, detail } };
}

/**
 * Follows the lifecycles of a system while it runs, and counts how they stand. A run, the Tool and the console all
 * take their live figures from it. A run's verdict does not: that comes from a second pass over the recording.
 *
 * A lifecycle that has not succeeded is *open*. It may look lost while it only waits for a join, a retry or a late
 * batch, so it is called lost or unknown only when it is *overdue*, which means silent for `within`. That is withdrawn
 * if it moves again. After long enough a silence any lifecycle is *closed* and counted. The latest closed ones are
 * *kept*, so that they can be looked up and can open again. The tracker has no clock. Its owner passes the instant to
 * each method, and calls them from a timer.
 *
 * For example, with a `within` of 10 s, two events are sent at 0 s and a fault drops one. At 5 s the counts are one
 * succeeded and one open. From 10 s on, the open one is also overdue and lost. Closing them at 30 s changes no count.
 */
export class LifecycleTracker extends EventEmitter<TrackerEvents> {
  readonly closed: ClosedLifecycles;
  readonly watermarks = new ObservationWatermarks();
  readonly #ledger: Ledger;
  readonly #limits: TrackerLimits;
  readonly #isSampling: boolean;
  readonly #held: HeldKeys;
  readonly #open: OpenLifecycles;
  readonly #rechecks: Rechecks;
  /** Since when each open lifecycle has had more than `maxStepsOfOne` steps. */
  #largeSinceMs = new Map<string, number>();
  #norms = noNorms();
  #rules: LifecycleRules;

  /** `split` says whether the ledger has only a sample of the system's keys. */
  constructor(ledger: Ledger, rules: LifecycleRules, limits: TrackerLimits, split = unsplit) {
    super();
    this.#ledger = ledger;
    this.#rules = rules;
    this.#limits = limits;
    this.#isSampling = sampleOneInOf(split) > 1;
    this.#held = new HeldKeys(limits.maxOpen);
    this.#open = new OpenLifecycles(this.#held, this.emit.bind(this) as Emit);
    this.closed = new ClosedLifecycles(ledger, this.#held, limits);
    this.#rechecks = new Rechecks(this.closed);
  }

  get rules(): LifecycleRules {
    return this.#rules;
  }

  set rules(rules: LifecycleRules) {
    if (isDeepStrictEqual(rules, this.#rules)) return;
    this.#rules = rules;
    this.#open.invalidate();
  }

  get retentionMs(): number {
    const { withinMs } = this.#rules;
    return Math.max(this.#limits.retentionMs, Number.isFinite(withinMs) ? withinMs : 0);
  }

  /** How many lifecycles have not been closed yet, whether or not they have succeeded. */
  get heldCount(): number {
    return this.#held.lifecycles.size;
  }

  /** The keys that had got to their end at the last refresh, and are not closed. */
  get ended(): ReadonlySet<string> {
    return this.#open.ended;
  }

  /** The keys that were open at the last refresh, and are not closed. */
  get open(): ReadonlyMap<string, Readonly<OpenLifecycle>> {
    return this.#open.open;
  }

  /** The counts as of the last refresh and review. They include the closed lifecycles. */
  get counts(): LifecycleCounts {
    const outcomes = Array.from(this.#open.open.values(), ({ outcome }) => outcome);
    const ended = { count: this.ended.size, isGuess: this.#rules.endsAt.length === 0 };
    return liveCountsOf(this.closed.counts, ended, outcomes);
  }

  /** Whether the lifecycle was counted, and is among the latest of those that are no longer kept. */
  wasForgotten(key: string): boolean {
    return this.#held.wasClosed(key);
  }

  /** Notes the new observations that `Ledger.add` returned. It judges nothing, and so is cheap. */
  take(rows: readonly Observation[], nowMs: number): void {
    const heard = new Set<string>();
    let last: readonly string[] | undefined;
    for (const { keys } of rows) if (keys !== last) for (const key of (last = keys)) heard.add(key);
    for (const key of heard) if (this.#ledger.owns(key)) this.#hear(key, nowMs);
  }

  /** Sorts the lifecycles that have had observations into ended and open. Returns whether there was any. */
  refresh(nowMs: number, scope: JudgedScope = {}): boolean {
    if (this.#open.isFresh) return false;
    // This judgement only looks for successes, so a process whose first heartbeat has yet to come counts as alive.
    const answers = assumeAnswered(this.#ledger.incarnations.keys());
    return this.#open.refresh(nowMs, new Judge(this.#ledger, this.#rules, { ...scope, answers }));
  }

  /** Judges the open lifecycles that have become overdue. */
  review(nowMs: number, state: LiveState): void {
    this.#open.review(nowMs, this.#judgeAt(nowMs, state));
  }

  /**
   * Closes the lifecycles that have been silent for long enough, and those for which there is no room. Returns false if
   * it stopped at `maxJudgedAtOnce`.
   */
  closeSilent(nowMs: number, state: LiveState): boolean {
    const judge = this.#judgeAt(nowMs, state);
    const { retentionMs } = this;
    const { leastSilenceMs = Infinity, maxJudgedAtOnce = Infinity, maxOpen } = this.#limits;
    const silenceMs = Math.min(retentionMs, Math.max(this.#rules.withinMs, leastSilenceMs));
    const samplesBefore = this.#norms.samples;
    let isCutShort = false;
    for (const { key, isEarly } of this.#held.removeLifecycles(nowMs, silenceMs)) {
      this.#close(key, judge, isEarly ? 'crowded' : 'silent', nowMs);
      isCutShort = judge.work >= maxJudgedAtOnce && this.heldCount <= maxOpen;
      if (isCutShort) break;
    }
    for (const key of this.#tooLarge(nowMs)) {
      this.#held.remove(key);
      this.#close(key, judge, 'large', nowMs);
    }
    if (state.evidence) {
      if (samplesBefore < sample.first && this.#norms.samples > samplesBefore) {
        const withoutNorms = new LiveJudge(this.#ledger, this.#rules, state, this.watermarks, noNorms());
        this.#rechecks.applyNorms(nowMs, maxClosedWhileLearning, judge, withoutNorms);
      }
      this.#rechecks.run(nowMs, judge);
    }
    this.closed.trim(nowMs, retentionMs - silenceMs);
    // A lifecycle that waits to be closed may have steps in a bundle of any age.
    if (!isCutShort) this.closed.closeBundles(nowMs, retentionMs);
    return !isCutShort;
  }

  /** Gives up on a process that has long been silent. It was last heard of at `heardAtMs`. */
  forgetIncarnation(id: string, heardAtMs: number): void {
    this.watermarks.forget(this.#ledger.incarnation(id), heardAtMs);
    this.#ledger.retire(id);
  }

  /** Judges every lifecycle afresh, and changes nothing. One that looks lost and is not yet overdue is `unknown`. */
  tally(nowMs: number, state: LiveState): Tally {
    const [tally, judge] = [{ ...this.closed.counts.standing }, this.judge(state)];
    for (const key of this.#held.lifecycles.keys()) {
      const loss = this.#open.standingLossOf(key);
      const judgement = loss ? undefined : judge.judgementOf(key);
      if (loss) count(tally, loss);
      if (!judgement) continue;
      const isOverdue = nowMs - this.#held.movedAtMs(key, judgement.trail) >= this.#rules.withinMs;
      count(tally, isOverdue ? judgement.outcome : asDoubt(judgement.outcome));
    }
    return tally;
  }

  judge(state: LiveState): LiveJudge {
    const isLearning = (): boolean =>
      this.#norms.samples < sample.first && this.closed.counts.standing.emitted < maxClosedWhileLearning;
    const mayLackNorms = this.#isSampling ? isLearning : undefined;
    return new LiveJudge(this.#ledger, this.#rules, state, this.watermarks, this.#norms, mayLackNorms);
  }

  /** Takes an outage of the tracker's owner off each lifecycle's silence, since its observations were kept waiting. */
  discountOutage(nowMs: number, outageMs: number): void {
    this.#held.discountOutage(nowMs, outageMs);
    for (const open of this.#open.open.values()) open.movedAtMs = Math.min(nowMs, open.movedAtMs + outageMs);
  }

  /** What a refresh and a review have found is not saved. They find it again in the restored ledger. */
  save(): SavedTracker {
    const keys = { ...this.#held.save(), ...this.watermarks.save() };
    return { ...this.closed.save(), keys, norms: this.#norms };
  }

  restore(saved: SavedTracker): void {
    this.closed.restore(saved);
    this.#held.restore(saved.keys);
    this.watermarks.restore(saved.keys);
    this.#norms = saved.norms ?? noNorms();
    this.#open.invalidate();
  }

  #hear(key: string, nowMs: number): void {
    if (this.#open.open.get(key)?.isCycling) return;
    if (isBundleKey(key)) for (const each of this.closed.kept.membersOf(key)) this.#hear(each, nowMs);
    const counted = this.#held.lifecycles.has(key) ? undefined : this.closed.reopen(key, nowMs);
    // A late observation of a lifecycle whose count is final must not start it again.
    if (counted === 'final') return;
    if (counted && isFinding(counted)) this.emit('withdrawn', key, counted);
    this.#held.hear(key, nowMs);
    this.#open.touch(key);
  }

  #close(key: string, judge: LiveJudge, reason: Reason, nowMs: number): void {
    const isSampled =
      this.#norms.samples < sample.first || this.closed.counts.standing.emitted % sample.thenEvery === 0;
    const overdueAtMs = reason === 'silent' ? nowMs : nowMs + this.retentionMs;
    const arrival = isSampled || this.#open.open.has(key) ? undefined : judge.arrivalOf(key);
    if (arrival) {
      this.#open.closeUnreported(key, arrival.outcome, nowMs);
      this.closed.closeArrived(key, arrival, nowMs, overdueAtMs);
      return this.#rechecks.noteClosed(key, arrival.outcome);
    }
    let found = judge.judgementOf(key);
    if (found && isSampled && reason === 'silent' && isFullySeen(found)) {
      judge.learnFrom(key, found);
      found = judge.judgementOf(key);
    }
    const outcome = this.#open.standingLossOf(key) ?? (found && closingOutcome(found, reason));
    const judgement = found && outcome && outcome !== found.outcome ? { ...found, outcome } : found;
    this.#open.close(key, judgement, judge.context, nowMs);
    // A lifecycle with no outcome is not ours to judge, and is only forgotten.
    if (!outcome) return this.#ledger.forget(key);
    const receipts = judgement ? receiptsOf(judgement, judge.context) : [];
    this.closed.close(key, { outcome, receipts }, found?.trail.steps ?? [], nowMs, overdueAtMs);
    this.#rechecks.noteClosed(key, outcome);
  }

  /** A message that is requeued for ever, or a key that every event has, never falls silent, and its steps pile up. */
  #tooLarge(nowMs: number): string[] {
    const large = this.#ledger.largerThan(maxStepsOfOne).filter(([key]) => this.#held.lifecycles.has(key));
    const sinceMs = new Map(large.map(([key]) => [key, this.#largeSinceMs.get(key) ?? nowMs]));
    const isFull = large.reduce((sum, [, steps]) => sum + steps, 0) > maxStepsOfLarge;
    this.#largeSinceMs = sinceMs;
    return [...sinceMs].flatMap(([key, atMs]) =>
      isFull || nowMs - atMs > 2 * this.retentionMs ? [key] : [],
    );
  }

  #judgeAt(nowMs: number, state: LiveState): LiveJudge {
    this.watermarks.advance(nowMs, Math.min(maxTransitMs, this.retentionMs / 4), this.#ledger.incarnations);
    return this.judge(state);
  }
}
