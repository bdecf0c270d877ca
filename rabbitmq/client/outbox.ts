import type { ConfirmChannel } from 'amqplib';
import { Queue } from '../../base/queue.js';
import { encode, type RecordName, wireType } from '../../schemas/codec.js';
import type { Records } from '../../schemas/generated.js';

export interface OutboundMessage {
  exchange: string;
  routingKey: string;
  type: string;
  body: Buffer;
  contentType?: string;
  correlationId?: string | undefined;
  replyTo?: string | undefined;
  /**
   * Called once: with true when the broker confirms the message, or with false when the outbox drops it for lack of
   * room.
   */
  onDone?: (confirmed: boolean) => void;
}

/** Encodes one of EventSim's Avro records as a message that an Outbox can send. */
export function outboundMessage<Name extends RecordName>(
  exchange: string,
  routingKey: string,
  name: Name,
  value: Records[Name],
): OutboundMessage {
  return { exchange, routingKey, type: wireType(name), body: encode(name, value) };
}

type Publisher = Pick<ConfirmChannel, 'publish'>;

/**
 * A message that has been published can no longer be dropped, so only this many may await a confirm. That keeps the
 * outbox within its limit on memory.
 */
const maxUnconfirmed = 32;
const resendAfterMs = 200;

/**
 * Publishes messages in order and at least once, across lost connections. It keeps each message until the broker
 * confirms it. If they take up more than `maxBytes`, it drops the oldest ones that have not been published yet.
 */
export class Outbox {
  readonly #maxBytes: number;
  readonly #waiting = new Queue<OutboundMessage>();
  readonly #unconfirmed = new Set<OutboundMessage>();
  #bytes = 0;
  #publisher: Publisher | undefined;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  get bytes(): number {
    return this.#bytes;
  }

  get isEmpty(): boolean {
    return this.#waiting.size + this.#unconfirmed.size === 0;
  }

  /** Whether there is a connection, and no message is still waiting to be published. */
  get isKeepingUp(): boolean {
    return this.#publisher !== undefined && this.#waiting.size === 0;
  }

  send(item: OutboundMessage): void {
    this.#waiting.push(item);
    this.#bytes += item.body.length;
    this.#pump();
    for (let oldest; this.#bytes > this.#maxBytes && (oldest = this.#waiting.shift());)
      this.#finish(oldest, false);
  }

  /**
   * Switches to a new AMQP channel, or to none. The messages that the previous one did not confirm are sent again
   * first.
   */
  use(publisher: Publisher | undefined): void {
    for (const item of [...this.#unconfirmed].reverse()) this.#waiting.unshift(item);
    this.#unconfirmed.clear();
    this.#publisher = publisher;
    this.#pump();
  }

  #pump(): void {
    const publisher = this.#publisher;
    if (!publisher) return;
    for (let item; this.#unconfirmed.size < maxUnconfirmed && (item = this.#waiting.shift());) {
      this.#unconfirmed.add(item);
      this.#publish(publisher, item);
    }
  }

  #publish(publisher: Publisher, item: OutboundMessage): void {
    const options = {
      type: item.type,
      correlationId: item.correlationId,
      replyTo: item.replyTo,
      contentType: item.contentType ?? 'avro/binary',
      persistent: true,
    };
    try {
      publisher.publish(item.exchange, item.routingKey, item.body, options, (error: unknown) => {
        if (publisher !== this.#publisher) return;
        if (error) {
          setTimeout(
            () => publisher === this.#publisher && this.#publish(publisher, item),
            resendAfterMs,
          ).unref();
        } else if (this.#unconfirmed.delete(item)) {
          this.#finish(item, true);
          this.#pump();
        }
      });
    } catch {
      // The AMQP channel is closing. The message stays unconfirmed, and `use` sends it again on the next one.
    }
  }

  #finish(item: OutboundMessage, confirmed: boolean): void {
    this.#bytes -= item.body.length;
    item.onDone?.(confirmed);
  }
}
