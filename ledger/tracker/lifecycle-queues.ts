import { quoted } from '../../base/text.js';
import { readEnvelope } from '../../rabbitmq/model/envelope.js';
import type { QueueState } from '../../rabbitmq/model/topology.js';
import type { JudgingContext } from '../context/judging-context.js';
import { has, type Publish, startOf } from '../fold/steps.js';
import type { Trail } from '../fold/trail.js';
import type { Judgement } from '../judge/judge.js';
import { causes, doubts, type Loss } from '../outcome.js';
import type { ObservationWatermarks } from './observation-watermarks.js';
import type { QueueEvidence } from './queue-evidence.js';

/** What is known of a running system at one instant. */
export interface QueueSources {
  context: JudgingContext;
  evidence: QueueEvidence;
  watermarks: Pick<ObservationWatermarks, 'silentSinceMs'>;
  nowMs: number;
}

type Reason = Pick<Loss, 'cause' | 'detail'>;

/** The broker acts on a TTL or a delay a little after it has passed. */
const brokerSlackMs = 1000;
/** With the default AMQP heartbeat of 60 s, the broker has closed a silent connection after this long. */
const brokerGivesUpMs = 200_000;

/** The messages of a lifecycle that were let into the broker, and that nobody was seen to get. */
export const undelivered = (trail: Trail): Publish[] =>
  trail.publishes.filter(
    (publish) =>
      trail.deliveriesOf(publish).length === 0 &&
      !publish.returned &&
      !publish.refused &&
      !has(publish, 'withheld'),
  );

/**
 * The queues as they count for one lifecycle. A queue is empty here if it can't hold the lifecycle's message, whatever else
 * it holds. It has no state if the readings don't show where the message is.
 */
export class LifecycleQueues {
  readonly waiting: readonly Publish[];
  readonly #sources: QueueSources;
  readonly #startMs: number;
  /** Only readings from this time on count. */
  readonly #dueMs: number;
  readonly #states = new Map<string, QueueState | undefined>();
  #unseenConsumer: Reason | undefined;
  #overflow: Reason | undefined;

  constructor(sources: QueueSources, { trail, source }: Judgement, overdueAtMs: number) {
    this.#sources = sources;
    this.#startMs = source.startMs;
    this.waiting = undelivered(trail);
    const delayedUntil = this.waiting.flatMap((publish) => {
      const { delayMs } = readEnvelope(publish.envelope);
      return delayMs === undefined ? [] : startOf(publish) + delayMs + brokerSlackMs;
    });
    this.#dueMs = Math.max(overdueAtMs, ...delayedUntil);
  }

  get(queue: string): QueueState | undefined {
    if (!this.#states.has(queue)) this.#states.set(queue, this.#stateOf(queue));
    return this.#states.get(queue);
  }

  /** A judge only looks queues up, and we read none that it doesn't. */
  *[Symbol.iterator](): Generator<[string, QueueState]> {}

  /** A more exact reason for a doubt, if the queues that were looked up give one. */
  reasonFor({ cause, to, detail }: Loss): Reason | undefined {
    if (cause === doubts.queued) return this.#unseenConsumer;
    // Whatever its policy, a queue that holds the message and has no consumer leaves it stuck for now.
    const isUnread = cause === doubts.unseenPolicy && (this.#states.get(to)?.depth ?? 0) > 0;
    if (cause !== causes.noConsumer && !isUnread) return undefined;
    return this.#overflow ?? { cause: causes.noConsumer, detail };
  }

  #stateOf(queue: string): QueueState | undefined {
    const { evidence, nowMs } = this.#sources;
    const sinceMs = Math.max(this.#dueMs, this.#heldUntilMs(queue), evidence.consumers.resumedAtMs(queue));
    const state = evidence.readings.stateSince(queue, sinceMs, nowMs);
    if (!state || (state.depth > 0 && !this.#hasLeft(queue, state, sinceMs))) return state;
    const unseen = evidence.consumers.since(queue, this.#startMs);
    if (!unseen) return { ...state, depth: 0 };
    const what = `The broker counted more consumers of the queue ${quoted(queue)} than the adapters report`;
    this.#unseenConsumer ??=
      unseen.silent.size > 0
        ? { cause: doubts.blind, detail: `${what}. It may be with a process that has fallen silent.` }
        : { cause: doubts.unobserved, detail: `${what}. Give every instance an adapter.` };
    return undefined;
  }

  /** Until when a consumer that has fallen silent may have kept its connection, and with it the messages it was given. */
  #heldUntilMs(queue: string): number {
    const { context, watermarks } = this.#sources;
    const consumers = context.ledger.topology.consumersOf(queue);
    return Math.max(...consumers.map((name) => watermarks.silentSinceMs(name))) + brokerGivesUpMs;
  }

  /** Whether the lifecycle's messages have left a queue that holds others. */
  #hasLeft(queue: string, state: QueueState, sinceMs: number): boolean {
    const { context, evidence, nowMs } = this.#sources;
    const sent = this.waiting.filter((publish) => context.queuesOf(publish).includes(queue));
    if (sent.length === 0) return false;
    // A busy queue may never be empty, but a message cannot wait in it for longer than its TTL.
    const expiredAtMs = sinceMs + this.#longestStayMs(sent, queue) + brokerSlackMs;
    if (expiredAtMs < Infinity && evidence.readings.stateSince(queue, expiredAtMs, nowMs)) return true;
    return state.consumers === 0 && this.#werePushedOut(sent, queue, state.depth);
  }

  /** A dead letter leaves its queue only when it has come to the head, so then its TTL does not show that it has. */
  #longestStayMs(sent: readonly Publish[], queue: string): number {
    const { context } = this.#sources;
    const { ttlMs = Infinity, deadLetterExchange } = context.ledger.topology.settingsOf(queue);
    if (deadLetterExchange !== undefined || context.isDelayQueue(queue)) return Infinity;
    return Math.max(...sent.map(({ envelope }) => Math.min(ttlMs, readEnvelope(envelope).ttlMs ?? Infinity)));
  }

  /** Whether later messages fill the queue. Without a limit on its length, they can't have pushed an earlier one out. */
  #werePushedOut(sent: readonly Publish[], queue: string, depth: number): boolean {
    const { context, evidence, nowMs } = this.#sources;
    const { topology } = context.ledger;
    const { maxLength, maxBytes, overflow = '', type = 'classic' } = topology.settingsOf(queue);
    const isPolicyKnown = !context.mayHaveUnseenPolicy(queue);
    if ((maxLength ?? maxBytes) === undefined && isPolicyKnown) return false;
    if (overflow.startsWith('reject-publish') || topology.isStream(queue)) return false;
    for (const publish of sent) {
      const { confirmed, incarnation, number } = publish;
      const isLetIn =
        confirmed ||
        (isPolicyKnown && !has(publish, 'confirming') && incarnation.breakAfter(number) === undefined);
      if (isLetIn && context.routingOf(publish).sure.includes(queue)) evidence.order.add(queue, publish);
    }
    if (!evidence.order.hasDropped(queue, depth)) return false;
    // A quorum queue heeds the priority of a message without being told to, and we don't see priorities.
    const keepsOrder = type === 'classic' && topology.wasDeclared(queue) && !evidence.isPrioritized(queue);
    const places = sent.map((publish) =>
      keepsOrder ? evidence.order.placeOf(queue, publish, depth, nowMs) : 'unsure',
    );
    if (places.every((place) => place === 'gone')) return true;
    if (places.some((place) => place !== 'waiting'))
      this.#overflow ??= {
        cause: doubts.overflowing,
        detail: `The queue ${quoted(queue)} holds fewer messages than it was sent. Reading it would show which.`,
      };
    return false;
  }
}
