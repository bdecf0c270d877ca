import { randomBytes } from 'node:crypto';
import type { ConfirmChannel, ConsumeMessage } from 'amqplib';
import { until } from '../../base/clock.js';
import { outboundMessage, type Outbox } from '../../rabbitmq/client/outbox.js';
import { unpackBatch } from '../../schemas/batch.js';
import { decodeMessage } from '../../schemas/codec.js';
import type { ObservationPart } from '../../schemas/generated.js';
import { batchIn, type Partition, type Split } from '../../schemas/partition.js';
import { exchanges, routingKey, type Scope } from '../../schemas/routing.js';
import type { News } from '../model/lifecycles/announcer.js';
import { answer, type AnswerTo, type Question } from '../model/lifecycles/questions.js';
import type { SystemModel } from '../model/system-model.js';
import type { Systems } from '../model/systems.js';

const answerType = 'eventsim.PartitionAnswer.v1';
const answerTimeoutMs = 10_000;
const maxQueueBytes = 64 * 2 ** 20;

const newId = (): string => randomBytes(8).toString('hex');

/** All that the Tool of one partition has to do with those of the others. With one partition, it does nothing. */
export class OtherPartitions {
  readonly #own: Partition & Split;
  readonly #systems: Systems;
  readonly #outbox: Pick<Outbox, 'send'>;
  readonly #hasState: () => boolean;
  /** The answers to each open question, by partition. */
  readonly #answers = new Map<string, Map<number, unknown>>();
  /** The routing keys of the other partitions' observations that our queue is bound to. */
  #followed = new Set<string>();
  #channel: ConfirmChannel | undefined;
  #queue = '';

  constructor(
    own: Partition & Split,
    systems: Systems,
    outbox: Pick<Outbox, 'send'>,
    hasState: () => boolean,
  ) {
    this.#own = own;
    this.#systems = systems;
    this.#outbox = outbox;
    this.#hasState = hasState;
  }

  /** Questions have a queue of their own, so that they don't wait behind a backlog of observations. */
  async listen(channel: ConfirmChannel): Promise<void> {
    if (this.#own.followed === 1) return;
    const queue = `eventsim.tool.questions.${newId()}`;
    await channel.assertQueue(queue, {
      exclusive: true,
      durable: false,
      arguments: { 'x-max-length-bytes': maxQueueBytes },
    });
    await channel.bindQueue(queue, exchanges.partitions, '*.*.questions');
    await channel.consume(queue, (message) => message && this.#take(message), { noAck: true });
    [this.#channel, this.#queue, this.#followed] = [channel, queue, new Set()];
  }

  /** Asks these partitions, our own among them or not. One that does not answer in time has no entry in the result. */
  async ask<Asked extends Question>(
    scope: Scope,
    question: Asked,
    partitions: readonly number[],
  ): Promise<Map<number, AnswerTo<Asked>>> {
    const [id, answers] = [newId(), new Map<number, unknown>()];
    const { partition: own } = this.#own;
    if (partitions.includes(own)) answers.set(own, answer(this.#systems.find(scope), question));
    if (answers.size < partitions.length) {
      const value = { ...scope, partitions: [...partitions], question: JSON.stringify(question) };
      const request = outboundMessage(
        exchanges.partitions,
        routingKey(scope, 'questions'),
        'PartitionQuestion',
        value,
      );
      this.#answers.set(id, answers);
      this.#outbox.send({ ...request, replyTo: this.#queue, correlationId: id });
      await until(() => answers.size === partitions.length, { timeoutMs: answerTimeoutMs, everyMs: 5 });
      this.#answers.delete(id);
    }
    return answers as Map<number, AnswerTo<Asked>>;
  }

  sendSummaries(): void {
    for (const { scope, ledger } of this.#own.followed > 1 ? this.#systems.current : []) {
      const summary = { ...scope, ...this.#own, ...ledger.summary };
      this.#outbox.send(
        outboundMessage(exchanges.partitions, routingKey(scope, 'summaries'), 'PartitionSummary', summary),
      );
    }
  }

  announce({ scope }: SystemModel, news: News): void {
    const value = { ...scope, ...this.#own, ...news };
    this.#outbox.send(outboundMessage(exchanges.partitions, routingKey(scope, '1'), 'LifecycleNews', value));
  }

  /** While someone subscribes to every event of a system, we also take a copy of the other partitions' observations. */
  async followSubscribed(): Promise<void> {
    const [channel, queue, before] = [this.#channel, this.#queue, this.#followed];
    if (!channel) return;
    const others = Array.from({ length: this.#own.followed - 1 }, (_, index) => String(index + 2));
    const subscribed = this.#systems.all.filter(({ events }) => events.hasSubscribers);
    const wanted = new Set(
      subscribed.flatMap(({ scope }) => others.map((other) => routingKey(scope, other))),
    );
    this.#followed = wanted;
    for (const key of wanted) if (!before.has(key)) await channel.bindQueue(queue, exchanges.partitions, key);
    for (const key of before)
      if (!wanted.has(key)) await channel.unbindQueue(queue, exchanges.partitions, key);
  }

  #take({ content, properties }: ConsumeMessage): void {
    const { type, replyTo, correlationId } = properties as {
      type: unknown;
      replyTo?: string;
      correlationId?: string;
    };
    try {
      if (type === answerType) {
        const { partition, answer: given } = JSON.parse(content.toString()) as {
          partition: number;
          answer: unknown;
        };
        return void this.#answers.get(correlationId ?? '')?.set(partition, given);
      }
      const { name, value } = decodeMessage(type, content);
      if (name === 'ObservationPart' || name === 'SampledPart') this.#feed(value);
      const { partition } = this.#own;
      if (name !== 'PartitionQuestion' || !value.partitions.includes(partition)) return;
      if (!replyTo || replyTo === this.#queue || !this.#hasState()) return;
      const given = answer(this.#systems.find(value), JSON.parse(value.question) as Question);
      const body = Buffer.from(JSON.stringify({ partition, answer: given }));
      this.#outbox.send({
        exchange: '',
        routingKey: replyTo,
        type: answerType,
        contentType: 'application/json',
        correlationId,
        body,
      });
    } catch {
      // The message is malformed. An asker is told that this partition gave no answer.
    }
  }

  #feed(part: ObservationPart): void {
    const batch = batchIn(part);
    this.#systems.find(part)?.events.take(unpackBatch(batch), batch.incarnation, part);
  }
}
