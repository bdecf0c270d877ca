import type { ConfirmChannel, ConsumeMessage } from 'amqplib';
import { confluentLength, unpacked } from '../../../base/messages/body-wrapping.js';
import { withTimeout } from '../../../base/clock.js';
import { Inspector } from '../../../rabbitmq/client/inspector.js';
import { exchanges, routingKey, type Scope } from '../../../schemas/routing.js';
import type { RuleSet } from '../rule-set.js';

export interface QueueConsumption {
  set: RuleSet;
  brokerUrl: string;
  scope: Scope | undefined;
  /** In a run, this goes into the queues' names, so that each run has its own. */
  tag: string | undefined;
  take: (input: string, message: ConsumeMessage) => void;
}

/**
 * The text of a message's body, without compression or a Confluent header. A body that is too large to unpack is
 * passed on as it is, and the detector then counts it as malformed.
 */
export function bodyTextOf(content: Buffer): string {
  try {
    const plain = unpacked(content);
    return plain.toString('utf8', confluentLength(plain));
  } catch {
    return content.toString();
  }
}

export const prefetch = 2000;
const maxQueueBytes = 2 ** 30;
const answerTimeoutMs = 10_000;

export const queuedInputs = (set: RuleSet): string[] =>
  Object.entries(set.inputs).flatMap(([name, { exchange, format }]) =>
    exchange !== undefined || format === 'changes' ? [name] : [],
  );

/**
 * The name of an input's queue. A run's queues expire after the run. Any others stay, and fill while no detector
 * reads them.
 */
const queueOf = ({ set, tag }: Pick<QueueConsumption, 'set' | 'tag'>, input: string): string =>
  ['eventsim.detect', tag, set.name, input].filter(Boolean).join('.');

/**
 * The number of messages that wait in the detector's queues. A queue answers only after it has handled the acks
 * that were sent before, so an answer also shows that those acks have arrived.
 */
export async function waitingIn(
  channel: ConfirmChannel,
  consuming: Pick<QueueConsumption, 'set' | 'tag'>,
): Promise<number> {
  const asked = queuedInputs(consuming.set).map((input) => channel.checkQueue(queueOf(consuming, input)));
  const answers = await withTimeout(Promise.all(asked), answerTimeoutMs, 'Asking the broker');
  return answers.reduce((sum, { messageCount }) => sum + messageCount, 0);
}

export async function consumeInputs(channel: ConfirmChannel, consuming: QueueConsumption): Promise<void> {
  const { set, scope, brokerUrl, take } = consuming;
  const inspector = new Inspector(brokerUrl);
  await channel.prefetch(prefetch);
  try {
    for (const name of queuedInputs(set)) {
      const { exchange = exchanges.changes, topic = '#', format } = set.inputs[name] ?? {};
      const queue = queueOf(consuming, name);
      // An existing exchange may be of another type, and declaring it as a topic exchange would then fail.
      if (!(await inspector.hasExchange(exchange))) await channel.assertExchange(exchange, 'topic');
      // The queue has a single active consumer, because two detectors that shared it would each see half of every
      // window.
      await channel.assertQueue(queue, {
        expires: consuming.tag ? 60_000 : undefined,
        arguments: { 'x-max-length-bytes': maxQueueBytes, 'x-single-active-consumer': true },
      });
      await channel.bindQueue(
        queue,
        exchange,
        format !== 'changes' ? topic : scope ? routingKey(scope, topic) : `*.*.${topic}`,
      );
      await channel.consume(queue, (message) => message && take(name, message));
    }
  } finally {
    await inspector.close();
  }
}
