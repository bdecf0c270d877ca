import { isDeepStrictEqual } from 'node:util';
import { doubts, type Outcome } from '../outcome.js';
import { type ClosedLifecycles, isFinal } from './closed-lifecycles.js';
import { receiptsOf } from './early-acks.js';
import { groupOf, type KeptLifecycle } from './kept-lifecycles.js';
import type { LiveJudge } from './live-judge.js';

/**
 * Doubts take turns at being judged again, so that a large number of them cannot stall the process. The more
 * lifecycles there are to close, the fewer get a turn.
 */
const turns = { everyMs: 1000, most: 1000, least: 50, roundsForAll: 10, newForMs: 15_000 };

const successGroups = ['ordinary', 'lateOrDuplicated'] as const;

const isUnproven = (outcome: Outcome): boolean =>
  outcome.class === 'unknown' && outcome.loss.cause === doubts.unproven;

/**
 * Decides which closed lifecycles are judged again, and when. A doubt may be settled by a later reading of the queues. A
 * success comes into doubt if it rests on the early ack of a process that has since been interrupted. One of
 * the first successes does so if the later events show that it had too few parts.
 */
export class Rechecks {
  readonly #closed: ClosedLifecycles;
  #lastRoundAtMs = -Infinity;
  #closedSinceRound = 0;
  /** The doubts that were closed lately, which are judged again before their turn. */
  #newDoubts: string[] = [];
  #doubtsInTurn: Iterator<string> = [].values();
  /** The kept successes whose end has been interrupted, and that have yet to be judged again. */
  readonly #dueSuccesses = new Set<string>();

  constructor(closed: ClosedLifecycles) {
    this.#closed = closed;
  }

  noteClosed(key: string, outcome: Outcome): void {
    this.#closedSinceRound++;
    if (groupOf(outcome) === 'unknown' && this.#newDoubts.length < turns.most) this.#newDoubts.push(key);
  }

  run(nowMs: number, judge: LiveJudge): void {
    if (nowMs - this.#lastRoundAtMs >= turns.everyMs) this.#recheckDoubts(nowMs, judge);
    this.#queueSuccessesOf(this.#closed.earlyAcks.review(judge.context, nowMs));
    this.#recheckSuccesses(nowMs, judge);
  }

  /**
   * Judges again the successes among the first `count` lifecycles, by the norms that have been learnt since. A success is
   * withdrawn only if the judge `withoutNorms` still finds it, since otherwise it is the rules or the evidence that changed.
   */
  applyNorms(nowMs: number, count: number, judge: LiveJudge, withoutNorms: LiveJudge): void {
    for (const group of successGroups)
      for (const [key, kept] of this.#closed.kept.in(group)) {
        if (kept.ordinal > count) break;
        if (kept.outcome.class !== 'succeeded' || judge.arrivalOf(key)?.outcome.class === 'succeeded')
          continue;
        const isAgainstNorms = (outcome: Outcome): boolean =>
          outcome.class !== 'succeeded' &&
          withoutNorms.judgementOf(key, kept.overdueAtMs)?.outcome.class === 'succeeded';
        this.#rejudge(key, kept, judge, nowMs, isAgainstNorms);
      }
  }

  #recheckDoubts(nowMs: number, judge: LiveJudge): void {
    const all = this.#closed.kept.in('unknown');
    const room = Math.max(turns.least, turns.most - this.#closedSinceRound);
    [this.#lastRoundAtMs, this.#closedSinceRound] = [nowMs, 0];
    this.#newDoubts = this.#newDoubts.filter(
      (key) => nowMs - (all.get(key)?.closedAtMs ?? -Infinity) < turns.newForMs,
    );
    const share = Math.max(turns.least, all.size / turns.roundsForAll);
    for (const key of new Set([
      ...this.#newDoubts.slice(0, room),
      ...this.#nextInTurn(Math.min(room, share)),
    ])) {
      const kept = all.get(key);
      if (kept && nowMs >= kept.overdueAtMs)
        this.#rejudge(key, kept, judge, nowMs, (outcome) => !isDeepStrictEqual(outcome, kept.outcome));
    }
  }

  #nextInTurn(count: number): string[] {
    const keys: string[] = [];
    while (keys.length < count) {
      const next = this.#doubtsInTurn.next();
      if (next.done) {
        this.#doubtsInTurn = this.#closed.kept.in('unknown').keys();
        break;
      }
      keys.push(next.value);
    }
    return keys;
  }

  #queueSuccessesOf(cohorts: ReadonlySet<string>): void {
    if (cohorts.size === 0) return;
    for (const group of successGroups)
      for (const [key, { cohort }] of this.#closed.kept.in(group))
        if (cohort !== undefined && cohorts.has(cohort)) this.#dueSuccesses.add(key);
  }

  #recheckSuccesses(nowMs: number, judge: LiveJudge): void {
    let left = turns.most;
    for (const key of this.#dueSuccesses) {
      this.#dueSuccesses.delete(key);
      const kept = this.#closed.kept.get(key);
      if (kept?.outcome.class !== 'succeeded') continue;
      this.#rejudge(key, kept, judge, nowMs, isUnproven);
      if (--left === 0) return;
    }
  }

  /** Gives the lifecycle its new outcome, if `replaces` accepts that. */
  #rejudge(
    key: string,
    kept: KeptLifecycle,
    judge: LiveJudge,
    nowMs: number,
    replaces: (outcome: Outcome) => boolean,
  ): void {
    const judgement = isFinal(kept) ? undefined : judge.judgementOf(key, kept.overdueAtMs);
    if (!judgement || !replaces(judgement.outcome)) return;
    const receipts = receiptsOf(judgement, judge.context);
    this.#closed.revise(key, kept, { outcome: judgement.outcome, receipts }, nowMs);
  }
}
