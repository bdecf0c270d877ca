import {
  assumeAnswered,
  type JudgingContext,
  type LifecycleRules,
  type SystemState,
} from '../context/judging-context.js';
import type { Ledger } from '../fold/ledger.js';
import { Judge, type Judgement } from '../judge/judge.js';
import { reachesBackBefore } from '../judge/standing.js';
import { causesByAbsence, isLost, type Outcome } from '../outcome.js';
import type { Gap, ObservationWatermarks } from './observation-watermarks.js';

/** Which lifecycles are to be judged at all. A run that joins a running system leaves some of them out. */
export type JudgedScope = Pick<SystemState, 'cutoffMs' | 'settledMs' | 'followedMs' | 'adaptersUseOwnRules'>;

/** What the owner of a tracker knows of the running system, apart from its observations. */
export interface LiveState extends JudgedScope, Pick<SystemState, 'queues' | 'disruptions'> {
  /** The incarnations that are known to be running. Any other that has not ended may have done things unseen. */
  alive: Iterable<string>;
}

/** Turns a loss into a doubt about the same place. Any other outcome stays as it is. */
export const asDoubt = (outcome: Outcome): Outcome =>
  isLost(outcome) ? { class: 'unknown', loss: outcome.loss } : outcome;

/** An adapter's times are put on our clock by when its batches arrive, so they may be late by this much. */
export const clockSlackMs = 250;

/** A judge that doubts a loss which rests only on an empty queue. */
class CautiousJudge {
  readonly judge: Judge;
  readonly #withoutQueues: Judge;

  constructor(ledger: Ledger, rules: LifecycleRules, state: SystemState) {
    const { queues, ...withoutQueues } = state;
    this.#withoutQueues = new Judge(ledger, rules, withoutQueues);
    this.judge = queues ? new Judge(ledger, rules, state) : this.#withoutQueues;
  }

  /** A message that is in no queue and was not received may be in the socket of a paused process, or held by a fault. */
  judgementOf(key: string): Judgement | undefined {
    const judgement = this.judge.judgementOf(key);
    if (!judgement || !isLost(judgement.outcome) || !causesByAbsence.has(judgement.outcome.loss.cause))
      return judgement;
    const withoutQueues = this.#withoutQueues.outcomeOf(key);
    return withoutQueues && isLost(withoutQueues)
      ? judgement
      : { ...judgement, outcome: asDoubt(judgement.outcome) };
  }
}

/**
 * Judges the lifecycles of a system that is still running, where the evidence is weaker than at the end of a run.
 *
 * Observations that have gone missing put a loss in doubt, but only that of a lifecycle which had begun by then. So a
 * Tool that starts after the application, and misses all that came before, is sure of the events that begin later.
 */
export class LiveJudge {
  readonly #ofAll: CautiousJudge;
  /** For the lifecycles that began after every gap. Undefined if there is no gap. */
  readonly #afterGaps: CautiousJudge | undefined;
  readonly #gaps: ReadonlyMap<string, Gap>;
  readonly #gapsOverMs: number;

  constructor(
    ledger: Ledger,
    rules: LifecycleRules,
    { alive, ...rest }: LiveState,
    watermarks: ObservationWatermarks,
  ) {
    const state = { ...rest, answers: assumeAnswered(alive), owed: watermarks.owed };
    const gaps = (this.#gaps = watermarks.gapsIn(ledger.incarnations));
    const gapEnds = new Map([...gaps].map(([id, { end }]) => [id, end]));
    this.#gapsOverMs = [...gaps.values()].reduce((last, { untilMs }) => Math.max(last, untilMs), -Infinity);
    this.#ofAll = new CautiousJudge(ledger, rules, state);
    this.#afterGaps = gaps.size > 0 ? new CautiousJudge(ledger, rules, { ...state, gapEnds }) : undefined;
  }

  get context(): JudgingContext {
    return this.#ofAll.judge.context;
  }

  judgementOf(key: string): Judgement | undefined {
    const judgement = this.#ofAll.judgementOf(key);
    return this.#afterGaps && judgement?.outcome.class === 'unknown' && this.#beganAfterGaps(judgement)
      ? this.#afterGaps.judgementOf(key)
      : judgement;
  }

  #beganAfterGaps({ source, trail }: Judgement): boolean {
    const gapEndOf = (id: string): number => this.#gaps.get(id)?.end ?? 0;
    return (
      source.startMs > this.#gapsOverMs + clockSlackMs &&
      !trail.steps.some((step) => reachesBackBefore(step, gapEndOf))
    );
  }
}
