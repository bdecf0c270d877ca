import { readEnvelope } from '../../rabbitmq/model/envelope.js';
import type { QueueState } from '../../rabbitmq/model/topology.js';
import type { SystemState } from '../context/judging-context.js';
import type { Incarnation } from '../fold/incarnation.js';
import { has, type Publish, startOf, type TrailStep } from '../fold/steps.js';
import type { Trail } from '../fold/trail.js';
import type { Judge, Judgement } from '../judge/judge.js';
import { asDoubt, causes, causesByAbsence, doubts, isAtGuessedEnd, isLost } from '../outcome.js';
import type { ObservationWatermarks } from './observation-watermarks.js';
import type { QueueReadings } from './queue-readings.js';

/** Judges a running system by what is known of its queues. `overdueAtMs` is given for a closed lifecycle. */
export interface QueueJudge {
  readonly judge: Judge;
  judgementOf(key: string, steps: TrailStep[], overdueAtMs?: number): Judgement | undefined;
}

/** Makes a judge that knows this much of the queues. */
export type JudgeBy = (known: Partial<SystemState>) => Judge;

const doubted = (judgement: Judgement, instead?: Parameters<typeof asDoubt>[1]): Judgement => ({
  ...judgement,
  outcome: asDoubt(judgement.outcome, instead),
});

/** Has only the latest depths, which may be stale, and so doubts a loss that rests only on an empty queue. */
export class LatestDepthsJudge implements QueueJudge {
  readonly judge: Judge;
  readonly #withoutQueues: Judge;

  constructor(judgeBy: JudgeBy, queues: SystemState['queues']) {
    this.#withoutQueues = judgeBy({});
    this.judge = queues ? judgeBy({ queues }) : this.#withoutQueues;
  }

  /** A message that is in no queue and was not received may be in the socket of a paused process, or held by a fault. */
  judgementOf(key: string, steps: TrailStep[]): Judgement | undefined {
    const judgement = this.judge.judgementOf(key, steps);
    if (!judgement || !isLost(judgement.outcome) || !causesByAbsence.has(judgement.outcome.loss.cause))
      return judgement;
    const withoutQueues = this.#withoutQueues.judgementOf(key, steps);
    return withoutQueues && isLost(withoutQueues.outcome) ? judgement : doubted(judgement);
  }
}

/** The broker acts on a TTL or a delay a little after it has passed. */
const brokerSlackMs = 1000;
/** With the default AMQP heartbeat of 60 s, the broker has closed a silent connection after this long. */
const brokerGivesUpMs = 200_000;
/** With these causes a finished run has lost the message. In a system that goes on, it waits for its reader. */
const waitingCauses: ReadonlySet<string> = new Set([causes.noConsumer, causes.skippedOffset]);

const undelivered = (trail: Trail): Publish[] =>
  trail.publishes.filter(
    (publish) =>
      trail.deliveriesOf(publish).length === 0 &&
      !publish.returned &&
      !publish.refused &&
      !has(publish, 'withheld'),
  );

/** Has `QueueReadings`, and so can tell a message that waits in a queue from one that has vanished. */
export class ReadingsJudge implements QueueJudge {
  readonly judge: Judge;
  readonly #readings: QueueReadings;
  readonly #nowMs: number;
  readonly #watermarks: Pick<ObservationWatermarks, 'silentSinceMs'>;
  readonly #newJudge: () => Judge;
  #withQueues: Judge | undefined;
  /** The queues as they count for the lifecycle that is being judged. */
  #stateOf: (queue: string) => QueueState | undefined = () => undefined;

  constructor(
    judgeBy: JudgeBy,
    readings: QueueReadings,
    nowMs: number,
    watermarks: Pick<ObservationWatermarks, 'silentSinceMs'>,
  ) {
    this.#watermarks = watermarks;
    const bindings = { knowsBindings: false, trustsDeclarations: true };
    this.judge = judgeBy(bindings);
    this.#readings = readings;
    this.#nowMs = nowMs;
    // A judge only looks queues up, and we read none that it doesn't.
    const queues = { get: (queue: string) => this.#stateOf(queue), *[Symbol.iterator]() {} };
    this.#newJudge = () => judgeBy({ ...bindings, queues, atMs: nowMs });
  }

  judgementOf(key: string, steps: TrailStep[], overdueAtMs = Infinity): Judgement | undefined {
    const plain = this.judge.judgementOf(key, steps);
    if (!plain || !('loss' in plain.outcome) || isAtGuessedEnd(plain.outcome)) return plain;
    const waiting = undelivered(plain.trail);
    this.#stateOf = this.#queuesFor(waiting, overdueAtMs);
    const asksQueues = !isLost(plain.outcome) && overdueAtMs < Infinity;
    const judgement = asksQueues ? (this.#withQueues ??= this.#newJudge()).judgementOf(key, steps) : plain;
    if (!judgement || !isLost(judgement.outcome)) return judgement;
    const { cause } = judgement.outcome.loss;
    if (waitingCauses.has(cause)) return doubted(judgement);
    if (cause !== causes.unroutable && !causesByAbsence.has(cause)) return judgement;
    if (waiting.some((publish) => this.#mayBeOnItsWay(publish)))
      return doubted(judgement, { cause: doubts.moving });
    return waiting.some((publish) => this.#mayWaitUnseen(publish))
      ? doubted(judgement, {
          cause: doubts.unknownRoute,
          detail: "Give the broker's bindings as system.definitions.",
        })
      : judgement;
  }

  #queuesFor(waiting: readonly Publish[], overdueAtMs: number): (queue: string) => QueueState | undefined {
    const dueMs = waiting.flatMap((publish) => {
      const { delayMs } = readEnvelope(publish.envelope);
      return delayMs === undefined ? [] : startOf(publish) + delayMs + brokerSlackMs;
    });
    const dueSinceMs = Math.max(overdueAtMs, ...dueMs);
    return (queue) => {
      const sinceMs = Math.max(dueSinceMs, this.#heldUntilMs(queue));
      const state = this.#readings.stateSince(queue, sinceMs, this.#nowMs);
      // A depth leaves out what a consumer holds unacked, and we can't see what one holds that doesn't report.
      if (state && state.consumers > 0 && this.#hasOnlySilentConsumers(queue)) return undefined;
      if (!state || state.depth === 0) return state;
      // A busy queue may never be empty, but a message cannot wait in it for longer than its TTL.
      const expiredAtMs = sinceMs + this.#longestStayMs(waiting, queue) + brokerSlackMs;
      return this.#readings.stateSince(queue, expiredAtMs, this.#nowMs) ? { ...state, depth: 0 } : state;
    };
  }

  /** Until when a consumer that has fallen silent may have kept its connection, and with it the messages it was given. */
  #heldUntilMs(queue: string): number {
    const consumers = this.judge.context.ledger.topology.consumersOf(queue);
    return Math.max(...consumers.map((name) => this.#watermarks.silentSinceMs(name))) + brokerGivesUpMs;
  }

  #hasOnlySilentConsumers(queue: string): boolean {
    const { context } = this.judge;
    const consumers = context.ledger.topology.consumersOf(queue);
    const isLiveConsumer = (incarnation: Incarnation): boolean =>
      context.isAlive(incarnation) && consumers.some((name) => incarnation.components.has(name));
    const hasFallenSilent = consumers.some((name) => this.#watermarks.silentSinceMs(name) > -Infinity);
    return hasFallenSilent && ![...context.ledger.incarnations.values()].some(isLiveConsumer);
  }

  /** A dead letter leaves its queue only when it has come to the head, so then only an empty queue shows that it has. */
  #longestStayMs(waiting: readonly Publish[], queue: string): number {
    const { context } = this.judge;
    const { ttlMs = Infinity, deadLetterExchange } = context.ledger.topology.settingsOf(queue);
    const sent = waiting.filter((publish) => context.queuesOf(publish).includes(queue));
    if (sent.length === 0 || deadLetterExchange !== undefined || context.isDelayQueue(queue)) return Infinity;
    return Math.max(...sent.map(({ envelope }) => Math.min(ttlMs, readEnvelope(envelope).ttlMs ?? Infinity)));
  }

  /** A publish that awaits its confirm may not have got to the broker yet, as when an alarm blocks its connection. */
  #mayBeOnItsWay(publish: Publish): boolean {
    const { incarnation, confirmed, number } = publish;
    return (
      has(publish, 'confirming') &&
      !confirmed &&
      this.judge.context.isAlive(incarnation) &&
      incarnation.breakAfter(number) === undefined
    );
  }

  /**
   * We know only the bindings that an adapter has seen. So a message for which we know no queue counts as gone only if we
   * saw its exchange declared and bound, and every other queue that a component reads has been empty.
   */
  #mayWaitUnseen(publish: Publish): boolean {
    const { context } = this.judge;
    const { topology } = context.ledger;
    if (context.queuesOf(publish).length > 0) return false;
    if (!topology.knows(publish) || !topology.hasQueuesBehind(publish.exchange)) return true;
    const mayBeBound = (queue: string): boolean =>
      topology.consumersOf(queue).length > 0 &&
      !topology.settingsOf(queue).isTemporary &&
      !topology.bindingsOf(queue).some(({ exchange }) => exchange === publish.exchange);
    const states = [...topology.queues].filter(mayBeBound).map((queue) => this.#stateOf(queue));
    return states.some((state) => state?.depth !== 0);
  }
}
