import { randomUUID } from 'node:crypto';
import type { Channel, MessageProperties } from 'amqplib';

export const probeType = 'eventsim.Knock';
const everyMs = 1000;

/**
 * The empty messages that a Tool sends through its own queue once a second. An idle queue would not otherwise show a
 * standby that it has become the active consumer.
 *
 * They also show how far the active Tool is behind. When one comes back, the Tool has taken all that was in the queue
 * before it. That needs no adapter's clock, and the figure goes on rising while the Tool takes nothing at all.
 */
export class QueueProbes {
  readonly #queue: string;
  readonly #appId = randomUUID();
  /** When the latest probe that has come back was sent, or else when this Tool began to take over. */
  #takenUntilMs: number | undefined;

  constructor(queue: string) {
    this.#queue = queue;
  }

  send(channel: Pick<Channel, 'sendToQueue'>, sentAtMs: number): void {
    channel.sendToQueue(this.#queue, Buffer.alloc(0), {
      type: probeType,
      appId: this.#appId,
      headers: { sentAtMs },
    });
  }

  /** Takes in a probe, which may be another Tool's. */
  take({ appId, headers }: Pick<MessageProperties, 'appId' | 'headers'>): void {
    if (appId === this.#appId) this.#takenUntilMs = Number(headers?.sentAtMs);
  }

  /** The probes that this Tool sent as a standby went to the active one, so the time before now does not count. */
  tookOver(nowMs: number): void {
    this.#takenUntilMs = nowMs;
  }

  behindMs(nowMs: number): number {
    return Math.max(0, nowMs - (this.#takenUntilMs ?? nowMs) - everyMs);
  }
}
