import {
  assumeAnswered,
  type JudgingContext,
  type LifecycleRules,
  type SystemState,
} from '../context/judging-context.js';
import type { Ledger } from '../fold/ledger.js';
import { has } from '../fold/steps.js';
import { Judge, type Judgement } from '../judge/judge.js';
import { mayBeNextHop, reachesBackBefore } from '../judge/standing.js';
import { causesByAbsence, doubts, isLost, type Outcome } from '../outcome.js';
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

const noGaps: ReadonlyMap<string, number> = new Map();

const beganAfter = ({ source }: Judgement, timeMs: number): boolean => source.startMs > timeMs + clockSlackMs;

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
  readonly #newJudge: (gapEnds: ReadonlyMap<string, number>) => CautiousJudge;
  readonly #gaps: ReadonlyMap<string, Gap>;
  readonly #forgottenGapsUntilMs: number;
  /** A judge for each number of gaps that it leaves aside. Those are always the ones that were over first. */
  readonly #judges = new Map<number, CautiousJudge>();

  constructor(
    ledger: Ledger,
    rules: LifecycleRules,
    { alive, ...rest }: LiveState,
    watermarks: ObservationWatermarks,
  ) {
    const state = { ...rest, answers: assumeAnswered(alive), owed: watermarks.owed };
    this.#newJudge = (gapEnds) => new CautiousJudge(ledger, rules, { ...state, gapEnds });
    this.#gaps = watermarks.gapsIn(ledger.incarnations);
    this.#forgottenGapsUntilMs = watermarks.forgottenGapsUntilMs;
  }

  get context(): JudgingContext {
    return this.#judgeWithout().judge.context;
  }

  judgementOf(key: string): Judgement | undefined {
    let judgement = this.#judgeWithout().judgementOf(key);
    if (judgement?.outcome.class === 'unknown') {
      const gapEnds = this.#gapsBefore(judgement);
      if (gapEnds.size > 0) judgement = this.#judgeWithout(gapEnds).judgementOf(key);
    }
    if (!judgement || !isLost(judgement.outcome) || beganAfter(judgement, this.#forgottenGapsUntilMs))
      return judgement;
    return {
      ...judgement,
      outcome: { class: 'unknown', loss: { ...judgement.outcome.loss, cause: doubts.blind } },
    };
  }

  #judgeWithout(gapEnds: ReadonlyMap<string, number> = noGaps): CautiousJudge {
    let judge = this.#judges.get(gapEnds.size);
    if (!judge) this.#judges.set(gapEnds.size, (judge = this.#newJudge(gapEnds)));
    return judge;
  }

  /** Where each gap ends that was over before the lifecycle began. There are none if we may have missed its beginning. */
  #gapsBefore(judgement: Judgement): ReadonlyMap<string, number> {
    const { trail, source } = judgement;
    const gapEnds = new Map(
      [...this.#gaps].flatMap(([id, { end, untilMs }]) =>
        beganAfter(judgement, untilMs) ? [[id, end]] : [],
      ),
    );
    const mayBeOlder =
      mayBeNextHop(trail, source, this.context) ||
      trail.deliveries.some((delivery) => delivery.from === '' && has(delivery, 'redelivered')) ||
      trail.steps.some((step) => reachesBackBefore(step, (id) => this.#gaps.get(id)?.end ?? 0));
    return mayBeOlder ? noGaps : gapEnds;
  }
}
