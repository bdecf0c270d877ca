import { isDeepStrictEqual } from 'node:util';
import { isBundleKey } from '../../schemas/origin.js';
import type { JudgingContext, LifecycleRules } from '../context/judging-context.js';
import type { Judge, Judgement } from '../judge/judge.js';
import { doubts, elapsedMsOf, isAtGuessedEnd, isLost, type Outcome } from '../outcome.js';
import type { HeldKeys } from './held-keys.js';
import type { LiveJudge } from './live-judge.js';

export interface TrackerEvents {
  /** A lifecycle was found to have got to its end, and took this long. */
  ended: [elapsedMs: number, nowMs: number];
  /** An overdue or closed lifecycle was found to be lost or in doubt. */
  found: [key: string, judgement: Judgement, context: JudgingContext];
  /** An outcome that `found` reported no longer holds. */
  withdrawn: [key: string, outcome: Outcome];
}

export type Emit = <Name extends keyof TrackerEvents>(name: Name, ...details: TrackerEvents[Name]) => void;

export interface OpenLifecycle {
  movedAtMs: number;
  /** Its message goes round in a cycle. Further observations are ignored, or it would never fall silent. */
  isCycling: boolean;
  /** What it was judged to be once it was overdue. Undefined while it is under way. */
  outcome?: Outcome | undefined;
}

/** Doubts take turns at being judged again, so that a large number of them cannot stall the process. */
const recheck = { everyMs: 1000, maxLifecycles: 2000 };

/** Whether the outcome is one that `found` reports. */
export const isFinding = (outcome: Outcome | undefined): boolean =>
  outcome !== undefined && 'loss' in outcome && !isAtGuessedEnd(outcome);

function staysOpen(outcome: Outcome, { mayEndAt }: LifecycleRules): boolean {
  if (outcome.class !== 'succeeded') return isFinding(outcome);
  // If `mayEndAt` lets any event stop at a component, this one could also be waiting there for its batch to fill.
  return outcome.filtered && mayEndAt.some((place) => place.where === null);
}

/**
 * Sorts the lifecycles that the tracker has not closed yet into those that have got to their end and those that are
 * open, and judges the open ones when they are overdue. This judges a lifecycle each time that it moves, so it is done
 * only for an owner that needs figures of the moment.
 */
export class OpenLifecycles {
  /** The keys that had got to their end at the last refresh. */
  readonly ended = new Set<string>();
  /** The keys that were open at the last refresh. */
  readonly open = new Map<string, OpenLifecycle>();
  readonly #held: HeldKeys;
  readonly #emit: Emit;
  /** The keys that have had observations since the last refresh. */
  readonly #touched = new Set<string>();
  /** The ends that the last refresh judged by. While it is undefined, the next refresh judges every lifecycle. */
  #ends: JudgingContext['ends'] | undefined;
  #recheckedAtMs = -Infinity;

  constructor(held: HeldKeys, emit: Emit) {
    this.#held = held;
    this.#emit = emit;
  }

  get isFresh(): boolean {
    return this.#ends !== undefined && this.#touched.size === 0;
  }

  /** Has the next refresh judge every lifecycle. */
  invalidate(): void {
    this.#ends = undefined;
  }

  /** Takes in that the lifecycle has had an observation. */
  touch(key: string): void {
    this.#withdraw(key);
    if (this.#ends) this.#touched.add(key);
  }

  /** Sorts the lifecycles that have had observations. Returns whether there was any. */
  refresh(nowMs: number, judge: Judge): boolean {
    let hasJudged = false;
    for (const key of this.#takeStaleKeys(judge.context)) {
      const judgement = judge.judgementOf(key);
      this.#sort(key, judgement, judge.context.rules, nowMs);
      hasJudged ||= judgement !== undefined;
    }
    return hasJudged;
  }

  /**
   * Judges the open lifecycles that have become overdue. A loss then stands until its lifecycle moves again. A doubt is
   * judged again, because other observations can settle it, as when the journal of a dead process comes in.
   */
  review(nowMs: number, judge: LiveJudge): void {
    const { context } = judge;
    let rechecksLeft = nowMs - this.#recheckedAtMs >= recheck.everyMs ? recheck.maxLifecycles : 0;
    if (rechecksLeft > 0) this.#recheckedAtMs = nowMs;
    const isDue = ({ outcome, movedAtMs, isCycling }: OpenLifecycle): boolean =>
      outcome
        ? outcome.class === 'unknown' && !isCycling && rechecksLeft-- > 0
        : nowMs - movedAtMs >= context.rules.withinMs;
    const due: [string, OpenLifecycle][] = [];
    this.open.forEach((open, key) => isDue(open) && due.push([key, open]));
    for (const [key, open] of due) {
      const judgement = judge.judgementOf(key);
      this.#sort(key, judgement, context.rules, nowMs);
      if (!judgement || !this.open.delete(key)) continue;
      this.open.set(key, open);
      this.#report(key, open.outcome, judgement, context);
      open.outcome = judgement.outcome;
    }
  }

  standingLossOf(key: string): Outcome | undefined {
    const outcome = this.open.get(key)?.outcome;
    return outcome && isLost(outcome) ? outcome : undefined;
  }

  /** Takes out a lifecycle that is being closed with this judgement. */
  close(key: string, judgement: Judgement | undefined, context: JudgingContext, nowMs: number): void {
    this.#report(key, this.open.get(key)?.outcome, judgement, context);
    this.open.delete(key);
    this.closeUnreported(key, judgement?.outcome, nowMs);
  }

  /** Takes out a lifecycle that is not open, and is being closed with an outcome that is no finding. */
  closeUnreported(key: string, outcome: Outcome | undefined, nowMs: number): void {
    if (!this.ended.delete(key) && outcome) this.#noteLatency(outcome, nowMs);
    this.#touched.delete(key);
  }

  /** Returns the lifecycles whose last judgement may be out of date. */
  #takeStaleKeys({ ends }: JudgingContext): Iterable<string> {
    const touched = [...this.#touched];
    this.#touched.clear();
    // With no `endsAt` the ends are guessed from the traffic, and a component stops being one when it first publishes.
    if (!isDeepStrictEqual(ends, this.#ends)) {
      this.#ends = ends;
      for (const key of this.open.keys()) this.#withdraw(key);
      return this.#held.lifecycles.keys();
    }
    // A bundle's key does not say which lifecycles travel in it.
    const own = touched.filter((key) => !isBundleKey(key));
    return own.length < touched.length ? new Set([...own, ...this.open.keys()]) : own;
  }

  /** Files the lifecycle under ended or open, or under neither if it was refused or is not to be judged. */
  #sort(key: string, judgement: Judgement | undefined, rules: LifecycleRules, nowMs: number): void {
    const hadEnded = this.ended.delete(key);
    if (!judgement || !staysOpen(judgement.outcome, rules)) {
      this.#withdraw(key);
      this.open.delete(key);
      if (!judgement || judgement.outcome.class === 'refused') return;
      this.ended.add(key);
      if (!hadEnded) this.#noteLatency(judgement.outcome, nowMs);
      return;
    }
    const { outcome, trail } = judgement;
    const movedAtMs = this.#held.movedAtMs(key, trail);
    const open = this.open.get(key) ?? { movedAtMs, isCycling: false };
    if (movedAtMs > open.movedAtMs) this.#withdraw(key);
    open.movedAtMs = movedAtMs;
    open.isCycling = outcome.class === 'unknown' && outcome.loss.cause === doubts.cycling;
    this.open.set(key, open);
  }

  #withdraw(key: string): void {
    const open = this.open.get(key);
    if (!open?.outcome) return;
    if (isFinding(open.outcome)) this.#emit('withdrawn', key, open.outcome);
    open.outcome = undefined;
  }

  #report(
    key: string,
    before: Outcome | undefined,
    after: Judgement | undefined,
    context: JudgingContext,
  ): void {
    if (before && isDeepStrictEqual(before, after?.outcome)) return;
    if (before && isFinding(before)) this.#emit('withdrawn', key, before);
    if (after && isFinding(after.outcome)) this.#emit('found', key, after, context);
  }

  #noteLatency(outcome: Outcome, nowMs: number): void {
    const elapsedMs = elapsedMsOf(outcome);
    if (elapsedMs !== undefined) this.#emit('ended', elapsedMs, nowMs);
  }
}
