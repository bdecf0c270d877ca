import { nowMs } from '../../runtime/clock.js';
import { Flag, observation, type Observation } from '../../schemas/observation.js';
import type { Hit } from '../faults/active.js';
import type { Fate } from '../faults/fault.js';
import { Method } from '../../schemas/methods.js';
import { type ChannelEnds, sendContent, WireMessage } from './channel-ends.js';
import { DeliveryTags } from './delivery-tags.js';
import type { Content } from './wire/assembler.js';
import { shortString, writeLongLong } from './wire/fields.js';
import { type Frame, methodOf } from './wire/frames.js';
import { ackOf, argumentsOf, methodFrame, readSettling, settlingFrame } from './wire/method-frames.js';

export interface Subscription {
  queue: string;
  noAck: boolean;
}

/** Something that takes effect now, or when its transaction commits. */
export interface Effect {
  commit: () => void;
  rollback: () => void;
}

/** basic.get has one answer, and the client waits for it. */
const fitsOneAnswer = ({ copies, delayMs }: Fate): boolean => copies < 2 && delayMs === undefined;

/** The consuming side of one AMQP channel: deliveries, and the client's answers to them. */
export class Deliveries {
  readonly #channel: number;
  readonly #ends: ChannelEnds;
  readonly #tags: DeliveryTags<Observation>;
  readonly #onOwnAck: () => void;
  #isClosed = false;

  constructor(channel: number, ends: ChannelEnds, onOwnAck: () => void) {
    this.#channel = channel;
    this.#ends = ends;
    this.#onOwnAck = onOwnAck;
    this.#tags = new DeliveryTags(() => ends.client.reporter.batcher.skip());
  }

  /** basic.deliver or basic.get-ok. `subscriptionOf` is given the consumer's tag, if there is one. */
  deliver(content: Content, subscriptionOf: (consumerTag: string | undefined) => Subscription): void {
    const { client, toClient, heldDeliveries, conclude } = this.#ends;
    const isGet = methodOf(content.method) === Method.getOk;
    const fields = argumentsOf(content.method);
    const { queue, noAck } = subscriptionOf(isGet ? undefined : fields.shortString());
    const tagAt = fields.offset;
    const upstream = { tag: fields.longLong(), isSettled: false };
    const flags = (fields.octet() & 1 ? Flag.redelivered : 0) | (noAck ? Flag.autoAck : 0);
    const row = client.receiving(
      new WireMessage(content, fields.shortString(), fields.shortString()),
      queue,
      flags,
    );
    // With auto-ack the delivery is its own ack, but there is no frame to lose.
    const hit =
      client.hit('deliver', row, isGet ? fitsOneAnswer : undefined) ??
      (noAck ? client.hit('ack', row, ({ copies }) => copies === 1) : undefined);

    const offer = (): void => {
      for (let copy = 0; copy < (hit?.copies ?? 1) && !this.#isClosed; copy++) {
        const own = hit ? observation({ ...row, timeMs: nowMs() }) : row;
        client.record(own);
        const tag = this.#tags.offer(upstream, noAck ? undefined : own);
        const method =
          tag === upstream.tag ? content.method : writeLongLong(Buffer.from(content.method), tag, tagAt);
        sendContent(toClient, method, content.header.unstamped(), content);
      }
    };
    if (hit && (hit.copies !== 1 || hit.delayMs !== undefined)) this.#tags.diverge();
    if (hit?.copies === 0) this.#withhold(row, hit, noAck ? undefined : upstream.tag, isGet);
    else if (hit?.delayMs === undefined) offer();
    else {
      const { bodyBytes } = content.header;
      heldDeliveries.hold({ fault: hit.id, channel: this.#channel, bodyBytes, delayMs: hit.delayMs }, offer);
    }
    conclude(hit, hit?.copies === 0);
  }

  #withhold(row: Observation, hit: Hit, tag: number | undefined, isGet: boolean): void {
    const { client, toBroker, toClient } = this.#ends;
    client.record(Object.assign(row, { fault: hit.id, flags: row.flags | Flag.withheld }));
    // A killed client never answers, and the broker takes the message back.
    if (hit.aftermath) return;
    if (isGet) toClient(methodFrame(this.#channel, Method.getEmpty, shortString('')));
    if (tag === undefined) return;
    toBroker(settlingFrame(this.#channel, ackOf(tag)));
    client.follow(row, 'acked', Flag.closed);
    this.#onOwnAck();
  }

  /** The client's ack, nack or reject. */
  settle(method: number, frame: Frame, apply: (effect: Effect) => void): void {
    const { client, toBroker, conclude } = this.#ends;
    const settling = readSettling(method, frame);
    const { offers, first, answers } = this.#tags.settle(settling);
    const kind = method === Method.ack ? 'acked' : settling.requeue ? 'requeued' : 'rejected';
    let hit: Hit | undefined;
    if (kind === 'acked') for (const { item } of offers) hit ??= client.hit('ack', item);
    if (hit?.copies !== 0) {
      if (answers) for (const answer of answers) toBroker(settlingFrame(this.#channel, answer));
      else toBroker(frame);
    }
    apply({
      commit: () => offers.forEach(({ item }) => client.follow(item, kind, Flag.closed)),
      rollback: () => this.#tags.restore(offers, first),
    });
    conclude(hit);
  }

  /** The broker takes back all that is unsettled. */
  giveBack(kind: 'requeued' | 'abandoned', areDone: boolean): void {
    this.#isClosed = kind === 'abandoned';
    for (const { item } of this.#tags.takeAll())
      this.#ends.client.follow(item, kind, areDone ? Flag.closed : 0);
  }
}
