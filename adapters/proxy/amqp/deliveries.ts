import { nowMs } from '../../../base/clock.js';
import { Flag, observation, type Observation } from '../../../schemas/observation.js';
import type { Route } from '../../../rabbitmq/model/topology.js';
import { DeliveryTags, settlementOf, type ConsumerSubscription } from '../../core/delivery-tags.js';
import type { Hit } from '../../faults/active.js';
import { isAllowedOnAutoAck, isAllowedOnGet } from '../../faults/selection.js';
import { receivedAtMs } from '../../faults/holding.js';
import { Method } from '../../../rabbitmq/model/methods.js';
import { type ChannelEnds, sendContent, WireMessage } from './channel-ends.js';
import type { Content } from './wire/assembler.js';
import { shortString, writeLongLong } from './wire/fields.js';
import { type Frame, methodOf } from './wire/frames.js';
import { ackOf, argumentsOf, methodFrame, readSettling, settlingFrame } from './wire/method-frames.js';

/** Something that takes effect now, or when its transaction commits. */
export interface Effect {
  commit: () => void;
  rollback: () => void;
}

/** What a withheld delivery needs of the rest of its AMQP channel. */
export interface Withholding {
  onOwnAck: () => void;
  divert: (content: Content, route: Route) => void;
}

/** The consuming side of one AMQP channel: deliveries, and the client's answers to them. */
export class Deliveries {
  readonly #channel: number;
  readonly #ends: ChannelEnds;
  readonly #tags: DeliveryTags<Observation>;
  readonly #withholding: Withholding;
  #isClosed = false;

  constructor(channel: number, ends: ChannelEnds, withholding: Withholding) {
    this.#channel = channel;
    this.#ends = ends;
    this.#withholding = withholding;
    this.#tags = new DeliveryTags(() => ends.client.reporter.batcher.skip());
  }

  /** basic.deliver or basic.get-ok. `subscriptionOf` is given the consumer's tag, if there is one. */
  deliver(content: Content, subscriptionOf: (consumerTag: string | undefined) => ConsumerSubscription): void {
    const { client, frameMax, toClient, heldDeliveries, conclude } = this.#ends;
    const isGet = methodOf(content.method) === Method.getOk;
    const fields = argumentsOf(content.method);
    const { queue, noAck } = subscriptionOf(isGet ? undefined : fields.shortString());
    const tagAt = fields.offset;
    const upstream = { tag: fields.longLong(), isSettled: false };
    const flags = (fields.octet() & 1 ? Flag.redelivered : 0) | (noAck ? Flag.autoAck : 0);
    const message = new WireMessage(content, fields.shortString(), fields.shortString());
    client.reporter.noteExpiries(client.component, message.properties);
    const row = client.receiving(message, queue, flags);
    const hit =
      client.hit('deliver', row, isGet ? isAllowedOnGet : undefined, message) ??
      (noAck ? client.hit('ack', row, isAllowedOnAutoAck) : undefined);

    if (hit && (hit.copies !== 1 || hit.hold)) this.#tags.diverge();
    if (hit?.copies === 0) {
      if (hit.divertTo) this.#withholding.divert(content, hit.divertTo);
      this.#withhold(row, hit, noAck ? undefined : upstream.tag, isGet);
      return conclude(hit, true);
    }
    const sent = hit?.body ? content.withBody(hit.body, frameMax) : content;
    heldDeliveries.pass(
      { channel: this.#channel, row, bodyBytes: sent.header.bodyBytes },
      hit,
      (wasOvertaken) => {
        if (hit && wasOvertaken) client.fired(hit.id, Flag.atStep);
        for (let copy = 0; copy < (hit?.copies ?? 1) && !this.#isClosed; copy++) {
          const own = hit ? observation({ ...row, timeMs: receivedAtMs(row, hit, nowMs()) }) : row;
          client.record(own);
          const tag = this.#tags.offer(upstream, noAck ? undefined : own);
          const method =
            tag === upstream.tag ? sent.method : writeLongLong(Buffer.from(sent.method), tag, tagAt);
          sendContent(toClient, method, sent.header.unstamped(), sent);
        }
      },
    );
    conclude(hit, row.keys.length === 0);
  }

  #withhold(row: Observation, hit: Hit, tag: number | undefined, isGet: boolean): void {
    const { client, toBroker, toClient } = this.#ends;
    client.record(Object.assign(row, { fault: hit.id, flags: row.flags | Flag.withheld }));
    // A killed client never answers, and the broker takes the message back.
    if (hit.afterwards) return;
    if (isGet) toClient(methodFrame(this.#channel, Method.getEmpty, shortString('')));
    if (tag === undefined) return;
    toBroker(settlingFrame(this.#channel, ackOf(tag)));
    client.follow(row, 'acked', Flag.closed);
    this.#withholding.onOwnAck();
  }

  /** The client's ack, nack or reject. */
  settle(method: number, frame: Frame, apply: (effect: Effect) => void): void {
    const { client, toBroker, conclude } = this.#ends;
    const settling = readSettling(method, frame);
    const { offers, first, answers } = this.#tags.settle(settling);
    const kind = settlementOf(settling);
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
