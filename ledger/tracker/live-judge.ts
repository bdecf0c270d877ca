import {
  assumeAnswered,
  type JudgingContext,
  type LifecycleRules,
  type SystemState,
} from '../context/judging-context.js';
import type { Ledger } from '../fold/ledger.js';
import { Judge, type Judgement } from '../judge/judge.js';
import { causesByAbsence, isLost, type Outcome } from '../outcome.js';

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

/** Judges the lifecycles of a system that is still running, where the evidence is weaker than at the end of a run. */
export class LiveJudge {
  readonly #judge: Judge;
  readonly #judgeWithoutQueues: Judge;

  /** `owed` says, for each incarnation, how many of its observations should have arrived by now. */
  constructor(
    ledger: Ledger,
    rules: LifecycleRules,
    { alive, queues, ...rest }: LiveState,
    owed: ReadonlyMap<string, number>,
  ) {
    const state = { ...rest, answers: assumeAnswered(alive), owed };
    this.#judgeWithoutQueues = new Judge(ledger, rules, state);
    this.#judge = queues ? new Judge(ledger, rules, { ...state, queues }) : this.#judgeWithoutQueues;
  }

  get context(): JudgingContext {
    return this.#judge.context;
  }

  /**
   * A message that is in no queue and was not received may still be in the socket of a paused process, or be held by
   * a fault. So a loss that rests only on an empty queue is returned as a doubt.
   */
  judgementOf(key: string): Judgement | undefined {
    const judgement = this.#judge.judgementOf(key);
    if (!judgement || !isLost(judgement.outcome) || !causesByAbsence.has(judgement.outcome.loss.cause))
      return judgement;
    const withoutQueues = this.#judgeWithoutQueues.outcomeOf(key);
    return withoutQueues && isLost(withoutQueues)
      ? judgement
      : { ...judgement, outcome: asDoubt(judgement.outcome) };
  }
}
