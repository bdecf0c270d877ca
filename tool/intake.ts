import type { ConfirmChannel, ConsumeMessage } from 'amqplib';
import { messageOf } from '../schemas/errors.js';
import { type Decoded, decodeMessage } from '../schemas/codec.js';
import { Refusal } from '../schemas/model/element-class.js';
import type { Sender } from './dispatch.js';
import { deadLetterQueue, exchanges, routingKey, type Scope } from '../schemas/routing.js';

interface Problem {
  reason: 'oversized' | 'undecodable' | 'refused';
  detail: string;
}

export interface Intake {
  /** Follow one run's system through a queue of our own. Left out, all systems, through the durable queue. */
  only: Scope | undefined;
  maxMessageBytes: number;
  take: (message: Decoded, sender: Sender) => void;
  onDeadLetter: (problem: Problem, routingKey: string, sender: Sender) => void;
}

const maxQueueBytes = 2 ** 30;
const maxDeadLetterBytes = 64 * 2 ** 20;
const prefetch = 64;

/** Consumes mutations and heartbeats. Whatever can't be used is dead-lettered, and never comes round again. */
export async function consumeIntake(channel: ConfirmChannel, intake: Intake): Promise<void> {
  const { only, maxMessageBytes, take, onDeadLetter } = intake;
  const deadLetterLimits = { 'x-max-length-bytes': maxDeadLetterBytes, 'x-max-length': 10_000 };
  await channel.assertQueue(deadLetterQueue, { arguments: deadLetterLimits });
  const { queue } = await channel.assertQueue(only ? '' : 'eventsim.tool', {
    exclusive: only !== undefined,
    durable: only === undefined,
    deadLetterExchange: '',
    deadLetterRoutingKey: deadLetterQueue,
    // Two Tools that shared the queue would each see half of every lifecycle.
    arguments: { 'x-max-length-bytes': maxQueueBytes, 'x-single-active-consumer': true },
  });
  for (const exchange of [exchanges.mutations, exchanges.heartbeats]) {
    await channel.bindQueue(queue, exchange, only ? routingKey(only, '#') : '#');
  }

  function problemWith({ content, properties }: ConsumeMessage): Problem | undefined {
    if (content.length > maxMessageBytes) return { reason: 'oversized', detail: `${content.length} bytes` };
    try {
      take(decodeMessage(properties.type, content), properties);
      return undefined;
    } catch (error) {
      return {
        reason: error instanceof Refusal ? 'refused' : 'undecodable',
        detail: messageOf(error).slice(0, 200),
      };
    }
  }

  await channel.prefetch(prefetch);
  await channel.consume(queue, (message) => {
    if (!message) return;
    const problem = problemWith(message);
    if (!problem) return channel.ack(message);
    onDeadLetter(problem, message.fields.routingKey, message.properties);
    channel.reject(message, false);
  });
}
