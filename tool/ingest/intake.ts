import type { ConfirmChannel, ConsumeMessage } from 'amqplib';
import { messageOf } from '../../base/errors.js';
import { type Decoded, decodeMessage } from '../../schemas/codec.js';
import { Refusal } from '../../schemas/model/element-class.js';
import { Acks } from './acks.js';
import type { Sender } from './dispatch.js';
import { probeType } from './queue-probes.js';
import { deadLetterQueue, exchanges, routingKey, type Scope } from '../../schemas/routing.js';
import type { Partition } from '../../schemas/partition.js';

interface Problem {
  reason: 'oversized' | 'undecodable' | 'refused';
  detail: string;
}

export interface Intake {
  /**
   * The one run to follow, through an exclusive queue. If it is undefined, all systems are followed through the durable
   * queue.
   */
  only: Scope | undefined;
  own: Partition & { sampleOneIn: number };
  maxMessageBytes: number;
  onBound: () => void;
  /** Calls `act` as soon as the Tool can take messages. The calls keep their order. */
  whenReady: (act: () => void) => void;
  /** Throws if the message cannot be used. Otherwise it resolves to whether the message was stored and may be acked. */
  take: (message: Decoded, delivery: ConsumeMessage) => Promise<boolean>;
  onProbe: (probe: ConsumeMessage) => void;
  onDeadLetter: (problem: Problem, routingKey: string, sender: Sender) => void;
}

const maxQueueBytes = 2 ** 30;
const maxDeadLetterBytes = 64 * 2 ** 20;
const prefetch = 256;

/** A Tool that follows other keys than before must not go on from the old state, where it would miss their steps. */
export const intakeQueueOf = ({ partition, partitions, sampleOneIn }: Intake['own']): string =>
  `eventsim.tool${partitions === 1 ? '' : `.${partition}-of-${partitions}`}${sampleOneIn === 1 ? '' : `.one-in-${sampleOneIn}`}`;

/** Only the first partition keeps the elements, so only it gets mutations. A batch that was not split goes to all. */
const routesTo = ({ partition }: Partition): [exchange: string, rest: string][] => [
  ...(partition === 1 ? ['#'] : ['observations', 'rules']).map((rest): [string, string] => [
    exchanges.mutations,
    rest,
  ]),
  [exchanges.heartbeats, '#'],
  [exchanges.partitions, String(partition)],
  [exchanges.partitions, 'summaries'],
];

/**
 * Consumes mutations and heartbeats. A message that cannot be used is dead-lettered, so that it is not delivered again.
 */
export async function consumeIntake(channel: ConfirmChannel, intake: Intake): Promise<void> {
  const { only, own, maxMessageBytes, whenReady, take, onDeadLetter } = intake;
  // This is a quorum queue, because a classic one cannot even be declared while its node is down.
  const deadLetterLimits = {
    'x-queue-type': 'quorum',
    'x-max-length-bytes': maxDeadLetterBytes,
    'x-max-length': 10_000,
  };
  await channel.assertQueue(deadLetterQueue, { arguments: deadLetterLimits });
  const { queue } = await channel.assertQueue(only ? '' : intakeQueueOf(own), {
    exclusive: only !== undefined,
    durable: only === undefined,
    deadLetterExchange: '',
    deadLetterRoutingKey: deadLetterQueue,
    // Two Tools that shared the queue would each see half of every lifecycle.
    arguments: {
      'x-max-length-bytes': maxQueueBytes,
      'x-single-active-consumer': true,
      'x-queue-type': only ? 'classic' : 'quorum',
    },
  });
  for (const [exchange, rest] of routesTo(own))
    await channel.bindQueue(
      queue,
      exchange,
      only ? routingKey(only, rest) : rest === '#' ? rest : `*.*.${rest}`,
    );
  intake.onBound();

  const settle = (act: () => void): void => {
    try {
      act();
    } catch {
      // The AMQP channel has closed. The message comes again, and a repeat does no harm.
    }
  };

  const acks = new Acks<ConsumeMessage>((message) => settle(() => channel.ack(message, true)));

  function problemWith(message: ConsumeMessage): Problem | undefined {
    const { content, properties } = message;
    if (content.length > maxMessageBytes) return { reason: 'oversized', detail: `${content.length} bytes` };
    try {
      const isProbe = properties.type === probeType;
      if (isProbe) intake.onProbe(message);
      acks.add(
        message,
        isProbe ? Promise.resolve(true) : take(decodeMessage(properties.type, content), message),
      );
      return undefined;
    } catch (error) {
      return {
        reason: error instanceof Refusal ? 'refused' : 'undecodable',
        detail: messageOf(error).slice(0, 200),
      };
    }
  }

  function handle(message: ConsumeMessage): void {
    const problem = problemWith(message);
    if (!problem) return;
    onDeadLetter(problem, message.fields.routingKey, message.properties);
    settle(() => channel.reject(message, false));
  }

  await channel.prefetch(prefetch);
  await channel.consume(queue, (message) => message && whenReady(() => handle(message)));
}
