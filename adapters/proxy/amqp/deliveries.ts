import { nowMs } from '../../../base/clock.js';
import { Flag, observation, type Observation } from '../../../schemas/observation.js';
import type { Route } from '../../../rabbitmq/model/topology.js';
import {
  type BrokerDelivery,
  type ConsumerSubscription,
  DeliveryTags,
  settlementOf,
  takesOneAtATime,
} from '../../core/delivery-tags.js';
import type { Hit } from '../../faults/active.js';
import { isAllowedOnAutoAck, isAllowedOnGet } from '../../faults/selection.js';
import { receivedAtMs } from '../../faults/held-messages.js';
import { Method } from '../../../rabbitmq/model/methods.js';
import { AckMerger } from './ack-merger.js';
import type { ChannelContext } from './channel-context.js';
import type { Content } from './wire/assembler.js';
import { shortString, writeLongLong } from './wire/fields.js';
import type { Frame } from './wire/frames.js';
import { sendContent, WireMessage } from './wire/message.js';
import {
  ackOf,
  argumentsOf,
  methodFrame,
  readAcknowledgement,
  acknowledgementFrame,
} from './wire/method-frames.js';

/** A publish or an ack on a transactional AMQP channel. It takes effect when the client commits. */
export interface TransactionStep {
  commit: () => void;
  rollback: () => void;
}

/** What the rest of the AMQP channel has to do when a fault withholds a delivery. */
export interface WithholdingHooks {
  onOwnAck: () => void;
  divert: (content: Content, route: Route) => void;
}

/** The consuming side of one AMQP channel: deliveries, and the client's answers to them. */
export class Deliveries {
  readonly #channel: number;
  /** A run has none. It must show how the program fares with no proxy, and fewer acks would hide a race with a close. */
  readonly #acks: AckMerger | undefined;
  readonly #context: ChannelContext;
  readonly #tags: DeliveryTags<Observation>;
  readonly #withholding: WithholdingHooks;
  /** The copies that may go to the client once the acknowledgement in hand has been recorded. */
  readonly #dueCopies: (() => void)[] = [];
  #isClosed = false;

  constructor(channel: number, context: ChannelContext, withholding: WithholdingHooks) {
    this.#channel = channel;
    this.#context = context;
    this.#withholding = withholding;
    this.#acks = context.isInRun ? undefined : new AckMerger(context);
    this.#tags = new DeliveryTags(() => context.client.reporter.batcher.skip());
  }

  /** Handles a basic.deliver or a basic.get-ok. `subscriptionOf` gets the consumer tag, which only the first has. */
  deliver(content: Content, subscriptionOf: (consumerTag: string | undefined) => ConsumerSubscription): void {
    const { client, frameMax, toClient, heldDeliveries, finishHit } = this.#context;
    const isGet = content.method.method === Method.getOk;
    const fields = argumentsOf(content.method);
    const consumerTag = isGet ? undefined : fields.shortString();
    const subscription = subscriptionOf(consumerTag);
    const { queue, noAck } = subscription;
    const tagAt = fields.offset - content.method.from;
    const upstream: BrokerDelivery = { tag: fields.longLong(), isSettled: false };
    const flags = (fields.octet() & 1 ? Flag.redelivered : 0) | (noAck ? Flag.autoAck : 0);
    const message = new WireMessage(content, fields.shortString(), fields.shortString());
    client.reporter.noteExpiries(client.component, message.properties);
    const row = client.receiving(message, queue, flags);
    const hit =
      this.#context.hit('deliver', row, isGet ? isAllowedOnGet : undefined, message) ??
      (noAck ? this.#context.hit('ack', row, isAllowedOnAutoAck) : undefined);

    if (hit && (hit.copies !== 1 || hit.hold)) this.#tags.diverge();
    if (hit?.copies === 0) {
      if (hit.divertTo) this.#withholding.divert(content, hit.divertTo);
      this.#withhold(row, hit, noAck ? undefined : upstream.tag, isGet);
      return finishHit(hit, true);
    }
    const sent = hit?.body ? content.withBody(hit.body, frameMax) : content;
    const offer = (timeMs?: number): void => {
      if (this.#isClosed) return;
      const own = hit ? observation({ ...row, timeMs: timeMs ?? receivedAtMs(row, hit, nowMs()) }) : row;
      if (this.#context.isAfterBreak(own.timeMs)) own.flags |= Flag.afterBreak;
      client.record(own);
      const tag = this.#tags.offer(upstream, noAck ? undefined : own);
      const method =
        tag === upstream.tag ? sent.method : sent.method.changed((bytes) => writeLongLong(bytes, tag, tagAt));
      sendContent(toClient, method, client.isShovel ? sent.header.frame : sent.header.unstamped(), sent);
    };
    heldDeliveries.pass(
      { channel: this.#channel, row, bodyBytes: sent.header.bodyBytes },
      hit,
      (wasOvertaken) => {
        if (hit && wasOvertaken) client.fired(hit.id, Flag.atStep);
        offer();
        if (hit?.copies !== 2) return;
        if (!takesOneAtATime(subscription)) return offer();
        upstream.offerCopy = () => {
          const isThere = subscriptionOf(consumerTag) === subscription;
          if (isThere) this.#dueCopies.push(() => offer(nowMs()));
          return isThere;
        };
      },
    );
    finishHit(hit, row.keys.length === 0);
  }

  #withhold(row: Observation, hit: Hit, tag: number | undefined, isGet: boolean): void {
    const { client, toBroker, toClient } = this.#context;
    client.record(Object.assign(row, { fault: hit.id, flags: row.flags | Flag.withheld }));
    // The client is about to be killed or cut off, and would never have answered. The broker will requeue the message.
    if (hit.afterwards === 'kill') return;
    if (hit.afterwards) return client.recordFollowUp(row, 'abandoned', Flag.closed);
    if (isGet) toClient(methodFrame(this.#channel, Method.getEmpty, shortString('')));
    if (tag === undefined) return;
    toBroker(acknowledgementFrame(this.#channel, ackOf(tag)));
    client.recordFollowUp(row, 'acked', Flag.closed);
    this.#withholding.onOwnAck();
  }

  /** Handles the client's ack, nack or reject. `defer` is given on a transactional AMQP channel. */
  settle(method: number, frame: Frame, defer: ((step: TransactionStep) => void) | undefined): void {
    const { client, toBroker, finishHit } = this.#context;
    const acknowledgement = readAcknowledgement(method, frame);
    const { deliveries, firstSettled, answers } = this.#tags.settle(acknowledgement);
    const kind = settlementOf(acknowledgement);
    let hit: Hit | undefined;
    if (kind === 'acked') for (const { item } of deliveries) hit ??= this.#context.hit('ack', item);
    if (hit?.copies !== 0) {
      if (answers) for (const answer of answers) toBroker(acknowledgementFrame(this.#channel, answer));
      else if (!this.#acks || hit || defer || deliveries.length === 0) toBroker(frame);
      else this.#acks.forward(acknowledgement, frame);
    }
    const commit = (): void => {
      for (const { item } of deliveries) client.recordFollowUp(item, kind, Flag.closed);
    };
    const rollback = (): void => this.#tags.restore(deliveries, firstSettled);
    // A client that is killed before its ack has never acked. One whose ack is only lost has done its work.
    if (hit?.copies === 0 && hit.afterwards === 'kill') rollback();
    else if (defer) defer({ commit, rollback });
    else commit();
    // If the connection is about to be cut, the broker delivers the message again by itself.
    for (let offerCopy; (offerCopy = this.#dueCopies.shift());) if (!hit?.afterwards) offerCopy();
    finishHit(hit);
  }

  /**
   * Records that the broker has taken back every unsettled delivery. `areDone` is false if the client died with them.
   */
  giveBack(kind: 'requeued' | 'abandoned', areDone: boolean): void {
    this.#isClosed = kind === 'abandoned';
    for (const { item } of this.#tags.takeAll())
      this.#context.client.recordFollowUp(item, kind, areDone ? Flag.closed : 0);
  }
}
