import { quoted } from '../../base/text.js';
import type { SystemState } from '../context/judging-context.js';
import { has, type Publish, startOf, type TrailStep } from '../fold/steps.js';
import type { Judge, Judgement } from '../judge/judge.js';
import { asDoubt, causes, causesByAbsence, doubts, isAtGuessedEnd, isLost, type Loss } from '../outcome.js';
import { LifecycleQueues, type QueueSources } from './lifecycle-queues.js';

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

/** With these causes a finished run has lost the message. In a system that goes on, it waits for its reader. */
const waitingCauses: ReadonlySet<string> = new Set([causes.noConsumer, causes.skippedOffset]);

const policyRemedy =
  "Give the broker's policies as system.definitions, or `definitions: { policies: [] }` if it has none.";

/** Has `QueueEvidence`, and so can tell a message that waits in a queue from one that has vanished. */
export class ReadingsJudge implements QueueJudge {
  readonly judge: Judge;
  readonly #sources: QueueSources;

  constructor(judgeBy: JudgeBy, sources: Omit<QueueSources, 'context'>) {
    this.judge = judgeBy({ knowsBindings: false });
    this.#sources = { ...sources, context: this.judge.context };
  }

  judgementOf(key: string, steps: TrailStep[], overdueAtMs = Infinity): Judgement | undefined {
    const plain = this.judge.judgementOf(key, steps);
    if (plain) this.#sources.evidence.learnRetries(plain.trail);
    if (!plain || !('loss' in plain.outcome) || isAtGuessedEnd(plain.outcome)) return plain;
    const queues = new LifecycleQueues(this.#sources, plain, overdueAtMs);
    const asksQueues = !isLost(plain.outcome) && overdueAtMs < Infinity;
    const found = asksQueues
      ? this.judge.withQueues(queues, this.#sources.nowMs).judgementOf(key, steps)
      : plain;
    const judgement = found && this.#withDoubts(found, queues);
    if (judgement?.outcome.class !== 'unknown') return judgement;
    const loss = { ...judgement.outcome.loss, ...queues.reasonFor(judgement.outcome.loss) };
    if (loss.cause === doubts.unseenPolicy) loss.detail = `${loss.detail} ${policyRemedy}`;
    return { ...judgement, outcome: { class: 'unknown', loss } };
  }

  /** Turns a loss into a doubt, where a finished run could be sure of it and we can't. */
  #withDoubts(judgement: Judgement, queues: LifecycleQueues): Judgement {
    if (!isLost(judgement.outcome)) return judgement;
    const { cause } = judgement.outcome.loss;
    if (waitingCauses.has(cause)) return doubted(judgement);
    const retry = cause === causes.rejected ? this.#unstatedRetry(judgement) : undefined;
    if (retry) return doubted(judgement, retry);
    if (cause !== causes.unroutable && !causesByAbsence.has(cause)) return judgement;
    if (queues.waiting.some((publish) => this.#mayBeOnItsWay(publish)))
      return doubted(judgement, { cause: doubts.moving });
    return queues.waiting.some((publish) => this.#mayWaitUnseen(publish, queues))
      ? doubted(judgement, {
          cause: doubts.unknownRoute,
          detail: "Give the broker's bindings as system.definitions.",
        })
      : judgement;
  }

  /** What the broker was seen to do outranks the stated definitions, which may be out of date. */
  #unstatedRetry({ trail }: Judgement): Pick<Loss, 'cause' | 'detail'> | undefined {
    const { context, evidence } = this.#sources;
    const rejected = trail.deliveries.find(
      (delivery) =>
        delivery.settled === 'rejected' &&
        !context.ledger.topology.deadLetterRoute(delivery.queue, '') &&
        evidence.retriesAt(delivery.queue, startOf(delivery)),
    );
    if (!rejected) return undefined;
    return {
      cause: doubts.unseenPolicy,
      detail:
        `It was rejected from the queue ${quoted(rejected.queue)}. A rejected message has come back to that queue, ` +
        'though no known policy gives it a dead-letter exchange.',
    };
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
  #mayWaitUnseen(publish: Publish, queues: LifecycleQueues): boolean {
    const { context } = this.judge;
    const { topology } = context.ledger;
    if (context.queuesOf(publish).length > 0) return false;
    if (!topology.knows(publish) || !topology.hasQueuesBehind(publish.exchange)) return true;
    const mayBeBound = (queue: string): boolean =>
      topology.consumersOf(queue).length > 0 &&
      !topology.settingsOf(queue).isTemporary &&
      !topology.bindingsOf(queue).some(({ exchange }) => exchange === publish.exchange);
    const states = [...topology.queues].filter(mayBeBound).map((queue) => queues.get(queue));
    return states.some((state) => state?.depth !== 0);
  }
}
