import { randomBytes } from 'node:crypto';
import type { ConfirmChannel, ConsumeMessage } from 'amqplib';
import { withTimeout } from '../../base/clock.js';
import { Link } from '../../rabbitmq/client/link.js';
import type { OutboundMessage } from '../../rabbitmq/client/outbox.js';
import { decodeMessage } from '../../schemas/codec.js';
import type { Answer, Notification } from '../../schemas/generated.js';
import { Refusal } from '../../schemas/model/element-class.js';

const maxPendingBytes = 64 * 2 ** 20;
const maxWaitingNotifications = 10_000;

/**
 * Sends requests to the Tool and waits for their answers. After a reconnect it sends the open ones again, which is safe
 * because a repeated request changes nothing.
 */
export class Requests {
  readonly #link: Link;
  readonly #queue = `eventsim.answers.${randomBytes(8).toString('hex')}`;
  readonly #pending = new Map<string, { request: OutboundMessage; onAnswer: (answer: Answer) => void }>();
  readonly #timeoutMs: number;
  #bytes = 0;
  #count = 0;

  constructor(
    url: string,
    timeoutMs: number,
    onNotification: (notification: Notification) => void,
    onReconnect: () => void,
  ) {
    this.#timeoutMs = timeoutMs;
    const take = (channel: ConfirmChannel, message: ConsumeMessage): void => {
      channel.ack(message);
      let decoded;
      try {
        decoded = decodeMessage(message.properties.type, message.content);
      } catch {
        // We ignore what we cannot decode. If it did come from the Tool, a gap or a timeout will reveal the loss.
        return;
      }
      if (decoded.name === 'Answer')
        this.#pending.get(String(message.properties.correlationId))?.onAnswer(decoded.value);
      if (decoded.name === 'Notification') onNotification(decoded.value);
    };
    this.#link = new Link({
      url,
      name: 'eventsim model client',
      setup: async (channel) => {
        await channel.assertQueue(this.#queue, {
          exclusive: true,
          durable: false,
          maxLength: maxWaitingNotifications,
        });
        await channel.prefetch(64);
        await channel.consume(this.#queue, (message) => message && take(channel, message));
      },
      onUp: () => {
        for (const [id, { request }] of this.#pending) this.#publish(id, request);
        onReconnect();
      },
    });
  }

  open(): Promise<void> {
    return this.#link.open();
  }

  async close(): Promise<void> {
    await this.#link.close();
    for (const { onAnswer } of this.#pending.values())
      onAnswer({ refusal: 'The client was closed before the answer came.', changed: 0 });
  }

  /** Resolves with how many elements changed. */
  async ask(request: OutboundMessage): Promise<number> {
    if (this.#bytes > maxPendingBytes)
      throw new Error('Too many mutations wait for their answer. Await some before you send more.');
    const id = String(++this.#count);
    this.#bytes += request.body.length;
    try {
      const answer = new Promise<Answer>((onAnswer) => this.#pending.set(id, { request, onAnswer }));
      this.#publish(id, request);
      const { refusal, changed } = await withTimeout(
        answer,
        this.#timeoutMs,
        'Is a Tool running on this broker? Its answer',
      );
      if (refusal !== null) throw new Refusal(refusal);
      return changed;
    } finally {
      this.#pending.delete(id);
      this.#bytes -= request.body.length;
    }
  }

  #publish(correlationId: string, { exchange, routingKey, body, type }: OutboundMessage): void {
    try {
      this.#link.channel?.publish(
        exchange,
        routingKey,
        body,
        { type, persistent: true, replyTo: this.#queue, correlationId },
        () => {},
      );
    } catch {
      // The AMQP channel is closing. The request is sent again when the next one opens.
    }
  }
}
