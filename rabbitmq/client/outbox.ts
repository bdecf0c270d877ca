import type { ConfirmChannel } from 'amqplib';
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
  /** Called once: when the broker has confirmed it, or when it is given up. */
  onDone?: (confirmed: boolean) => void;
}

export function outboundMessage<Name extends RecordName>(
  exchange: string,
  routingKey: string,
  name: Name,
  value: Records[Name],
): OutboundMessage {
  return { exchange, routingKey, type: wireType(name), body: encode(name, value) };
}

type Publisher = Pick<ConfirmChannel, 'publish'>;

/** Letters written to the socket can't be taken back, so few are, and the bound on memory holds. */
const maxUnconfirmed = 32;
const resendAfterMs = 200;

/** Sends in order and at least once. Past its bound it gives up the oldest letters. */
export class Outbox {
  readonly #maxBytes: number;
  readonly #waiting = new Set<OutboundMessage>();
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

  /** Nothing would wait behind other letters, or for a connection. */
  get isKeepingUp(): boolean {
    return this.#publisher !== undefined && this.#waiting.size === 0;
  }

  send(item: OutboundMessage): void {
    this.#waiting.add(item);
    this.#bytes += item.body.length;
    this.#pump();
    for (const oldest of this.#waiting) {
      if (this.#bytes <= this.#maxBytes) break;
      this.#waiting.delete(oldest);
      this.#finish(oldest, false);
    }
  }

  /** Whatever the last AMQP channel did not confirm goes first on the next. */
  use(publisher: Publisher | undefined): void {
    const again = [...this.#unconfirmed, ...this.#waiting];
    this.#unconfirmed.clear();
    this.#waiting.clear();
    for (const item of again) this.#waiting.add(item);
    this.#publisher = publisher;
    this.#pump();
  }

  #pump(): void {
    const publisher = this.#publisher;
    if (!publisher) return;
    for (const item of this.#waiting) {
      if (this.#unconfirmed.size >= maxUnconfirmed) return;
      this.#waiting.delete(item);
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
      // The AMQP channel is closing. The letter stays unconfirmed until `use` brings the next.
    }
  }

  #finish(item: OutboundMessage, confirmed: boolean): void {
    this.#bytes -= item.body.length;
    item.onDone?.(confirmed);
  }
}
