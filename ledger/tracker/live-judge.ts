import { quoted } from '../../base/text.js';
import {
  assumeAnswered,
  type JudgingContext,
  type LifecycleRules,
  type SystemState,
} from '../context/judging-context.js';
import type { Ledger } from '../fold/ledger.js';
import { endOf, has, startOf, type TrailStep } from '../fold/steps.js';
import { Judge, type Judgement } from '../judge/judge.js';
import { mayBeNextHop, reachesBackBefore } from '../judge/standing.js';
import { asDoubt, causes, doubts, isAtGuessedEnd, isLost, type Loss } from '../outcome.js';
import type { LearntNorms } from '../parts/norms.js';
import { strictestNorms } from '../parts/strictest-norms.js';
import { undelivered } from './lifecycle-queues.js';
import type { Gap, ObservationWatermarks } from './observation-watermarks.js';
import { type Arrival, Precedents } from './precedents.js';
import type { QueueEvidence } from './queue-evidence.js';
import { type JudgeBy, LatestDepthsJudge, type QueueJudge, ReadingsJudge } from './queue-judges.js';
import { withResends } from './resends.js';
import { withUnseenJoins } from './unseen-joins.js';
import { withUnseenNorms } from './unseen-norms.js';

/** Which lifecycles are to be judged at all. A run that joins a running system leaves some of them out. */
export type JudgedScope = Pick<SystemState, 'cutoffMs' | 'settledMs' | 'followedMs' | 'adaptersUseOwnRules'>;

/** What the owner of a tracker knows of the running system, apart from its observations. */
export interface LiveState extends JudgedScope, Pick<SystemState, 'queues' | 'disruptions'> {
  /** The incarnations that are known to be running. Any other that has not ended may have done things unseen. */
  alive: Iterable<string>;
  /** The Tool has this in place of `queues`. */
  evidence?: { of: QueueEvidence; nowMs: number };
}

/** An adapter's times are put on our clock by when its batches arrive, so they may be late by this much. */
export const clockSlackMs = 250;

/** A process may work on for this long after its last heartbeat. */
const heartbeatIntervalMs = 1000;

const noGaps: ReadonlyMap<string, number> = new Map();

const beganAfter = ({ source }: Judgement, timeMs: number): boolean => source.startMs > timeMs + clockSlackMs;

/**
 * Judges the lifecycles of a system that is still running, where the evidence is weaker than at the end of a run.
 *
 * Observations that have gone missing put a loss in doubt, but only that of a lifecycle which had begun by then. So a
 * Tool that starts after the application, and misses all that came before, is sure of the events that begin later.
 */
export class LiveJudge {
  readonly #ledger: Ledger;
  readonly #newJudge: (gapEnds: ReadonlyMap<string, number>) => QueueJudge;
  readonly #gaps: ReadonlyMap<string, Gap>;
  readonly #watermarks: ObservationWatermarks;
  readonly #evidence: QueueEvidence | undefined;
  /** A judge for each number of gaps that it leaves aside. Those are always the ones that were over first. */
  readonly #judges = new Map<number, QueueJudge>();
  readonly #mayLackNorms: (() => boolean) | undefined;
  readonly #newStrictJudge: () => LiveJudge;
  #strictJudge: LiveJudge | undefined;
  #precedents: Precedents | undefined;
  #judged = 0;

  /** `mayLackNorms` says whether the keys outside a sample would by now have taught much more than `learnt` holds. */
  constructor(
    ledger: Ledger,
    rules: LifecycleRules,
    live: LiveState,
    watermarks: ObservationWatermarks,
    learnt: LearntNorms,
    mayLackNorms?: () => boolean,
  ) {
    const { alive, queues, evidence, ...rest } = live;
    const state = { ...rest, answers: assumeAnswered(alive), owed: watermarks.owed };
    this.#ledger = ledger;
    this.#newJudge = (gapEnds) => {
      const judgeBy: JudgeBy = (known) => new Judge(ledger, rules, { ...state, gapEnds, ...known }, learnt);
      return evidence
        ? new ReadingsJudge(judgeBy, { evidence: evidence.of, nowMs: evidence.nowMs, watermarks })
        : new LatestDepthsJudge(judgeBy, queues);
    };
    this.#gaps = watermarks.gapsIn(ledger.incarnations);
    this.#watermarks = watermarks;
    this.#evidence = evidence?.of;
    this.#mayLackNorms = mayLackNorms;
    this.#newStrictJudge = () => {
      const known = { ...live, alive: state.answers.keys() };
      return new LiveJudge(ledger, rules, known, watermarks, strictestNorms(learnt, ledger.flow));
    };
  }

  get context(): JudgingContext {
    return this.#judgeWithout().judge.context;
  }

  /** How much it has done so far, in judgements. */
  get work(): number {
    return this.#judged + (this.#precedents?.work ?? 0);
  }

  /** `overdueAtMs` is given for a closed lifecycle. The readings of the queues from then on count for it. */
  judgementOf(key: string, overdueAtMs?: number): Judgement | undefined {
    const judge = (steps: TrailStep[]): Judgement | undefined =>
      withUnseenJoins(this.#ledger.flow, () => this.#judge(key, steps, overdueAtMs));
    this.#judged++;
    const whole = judge(this.#ledger.stepsOf(key));
    const judgement = whole && withResends(whole, judge);
    if (!judgement || !this.#mayLackNorms?.()) return judgement;
    return withUnseenNorms(judgement, () =>
      (this.#strictJudge ??= this.#newStrictJudge()).judgementOf(key, overdueAtMs),
    );
  }

  /** A quicker way to the outcome of a lifecycle that got to its ends. Undefined if only `judgementOf` can tell. */
  arrivalOf(key: string): Arrival | undefined {
    return (this.#precedents ??= new Precedents(this.#judgeWithout().judge)).arrivalOf(key);
  }

  learnFrom(key: string, { trail }: Judgement): void {
    this.#precedents?.clear();
    this.#strictJudge = undefined;
    this.#judgeWithout().judge.learnFrom(key, trail);
  }

  #judge(key: string, steps: TrailStep[], overdueAtMs: number | undefined): Judgement | undefined {
    let judgement = this.#judgeWithout().judgementOf(key, steps, overdueAtMs);
    if (judgement?.outcome.class === 'unknown' && !isAtGuessedEnd(judgement.outcome)) {
      const gapEnds = this.#gapsBefore(judgement);
      if (gapEnds.size > 0) judgement = this.#judgeWithout(gapEnds).judgementOf(key, steps, overdueAtMs);
    }
    if (!judgement || !isLost(judgement.outcome)) return judgement;
    const { loss } = judgement.outcome;
    const doubt = this.#mayHaveGoneOnUnseen(judgement, loss)
      ? { cause: doubts.blind }
      : (this.#unheardEnd(loss) ?? this.#unseenPoller(judgement, loss));
    return doubt ? { ...judgement, outcome: asDoubt(judgement.outcome, doubt) } : judgement;
  }

  /** Whether a process that has since been forgotten could have taken the event further, without our hearing of it. */
  #mayHaveGoneOnUnseen(judgement: Judgement, { from, to }: Loss): boolean {
    const [{ context }, { trail }, watermarks] = [this, judgement, this.#watermarks];
    const hadGap = (name: string): boolean => !beganAfter(judgement, watermarks.missingUntilMs(name));
    const wasUnheard = (name: string): boolean =>
      hadGap(name) || !beganAfter(judgement, watermarks.silentSinceMs(name) + heartbeatIntervalMs);
    const readers = undelivered(trail).flatMap((publish) =>
      context.queuesOf(publish).flatMap((queue) => context.consumersAfter(queue, publish.routingKey)),
    );
    // If a worker passed the event on just before it died, the next one would have told us.
    const isAtStop = from === to ? hadGap(to) : [to, ...readers].some(wasUnheard);
    const ends = [...context.ends.flat(), ...context.rules.mayEndAt].map(({ component }) => component);
    // Another copy could have got to an end only if both that end and a component before it were unheard.
    const before = [...context.ledger.flow.senders, ...trail.steps.map(({ component }) => component)];
    return isAtStop || (ends.some(wasUnheard) && before.some(wasUnheard));
  }

  /**
   * An end that no adapter has ever spoken for may be misspelt, or have no adapter. The event may then have got to it,
   * if it went into a component that never publishes, or left a queue unseen.
   */
  #unheardEnd({ cause, to }: Loss): Pick<Loss, 'cause' | 'detail'> | undefined {
    const { flow, incarnations } = this.#ledger;
    const hasLeftUnseen = cause === causes.unexplained || cause === causes.expired;
    if (!hasLeftUnseen && (cause !== causes.silent || flow.senders.has(to))) return undefined;
    const isHeard = ({ component }: { component: string }): boolean =>
      flow.receivers.has(component) ||
      [...incarnations.values()].some((each) => each.components.has(component));
    const [end] = this.context.rules.endsAt.find((places) => !places.some(isHeard)) ?? [];
    return (
      end && { cause: doubts.unheardEnd, detail: `No adapter reports a component ${quoted(end.component)}.` }
    );
  }

  /** A message that has waited in a queue and is gone was purged, or was taken with `basic.get`. The broker does not say. */
  #unseenPoller({ trail }: Judgement, { cause }: Loss): Pick<Loss, 'cause' | 'detail'> | undefined {
    const { context } = this;
    const free = this.#evidence?.freeConsumers;
    if (!free || cause !== causes.unexplained || context.rules.isFullyObserved) return undefined;
    const waitedIn = undelivered(trail).flatMap((publish) =>
      context
        .queuesOf(publish)
        .filter(
          (queue) => !free.covers(queue, [startOf(publish) - clockSlackMs, endOf(publish) + clockSlackMs]),
        ),
    );
    const givenBackTo = trail.deliveries.flatMap(({ settled, queue }) =>
      settled === 'abandoned' || settled === 'requeued' ? queue : [],
    );
    const [queue] = [...waitedIn, ...givenBackTo];
    if (queue === undefined) return undefined;
    return {
      cause: doubts.polled,
      detail: `It left the queue ${quoted(queue)} without a delivery. If every program that reads your queues has an adapter, give system.fullyObserved: true.`,
    };
  }

  #judgeWithout(gapEnds: ReadonlyMap<string, number> = noGaps): QueueJudge {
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
