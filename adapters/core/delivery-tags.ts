import { Method } from '../../rabbitmq/model/methods.js';
import { Outstanding } from './outstanding.js';

/** A basic.ack, basic.nack or basic.reject, from either the client or the broker. */
export interface Acknowledgement {
  method: number;
  tag: number;
  multiple: boolean;
  requeue: boolean;
}

export const settlementOf = ({ method, requeue }: Acknowledgement): 'acked' | 'requeued' | 'rejected' =>
  method === Method.ack ? 'acked' : requeue ? 'requeued' : 'rejected';

export interface ConsumerSubscription {
  queue: string;
  noAck: boolean;
  prefetch?: number | undefined;
}

/** A program may count on having one message at a time, so a duplicate's copy must wait until the first has been settled. */
export const takesOneAtATime = ({ noAck, prefetch }: ConsumerSubscription): boolean =>
  !noAck && prefetch === 1;

/** No broker has delivered this many, so an ack of it makes the broker close the AMQP channel. */
export const impossibleTag = 2 ** 52;

/** One delivery by the broker. A fault may have given the client two copies of it. */
export interface BrokerDelivery {
  tag: number;
  isSettled: boolean;
  /** Set while a copy waits for the first to be settled. It returns false if the consumer has gone. */
  offerCopy?: (() => boolean) | undefined;
  /** The client's answer to the first copy. The broker gets it after the second, or else it would send the next message. */
  firstAnswer?: Acknowledgement | undefined;
}

/** Has the broker deliver the message again. That stands in for a copy whose consumer has gone. */
export const requeueOf = ({ tag }: BrokerDelivery): Acknowledgement => ({
  method: Method.reject,
  tag,
  multiple: false,
  requeue: true,
});

/** One copy of a delivery, with the tag under which the client got it. */
export interface ClientDelivery<Item> {
  tag: number;
  upstream: BrokerDelivery;
  item: Item;
}

interface Settled<Item> {
  /** The deliveries that the client's acknowledgement covers, and those among them that are the first copy to be settled. */
  deliveries: ClientDelivery<Item>[];
  firstSettled: ClientDelivery<Item>[];
  /** What to send to the broker, or undefined if the client's own frame will do. */
  answers: Acknowledgement[] | undefined;
}

/**
 * Translates the client's acks into the broker's. The client must see delivery tags that rise one by one, even when a
 * fault drops, duplicates or reorders deliveries, so its tags can differ from the broker's.
 */
export class DeliveryTags<Item> {
  readonly #unsettled: Outstanding<ClientDelivery<Item>>;
  #lastTag = 0;
  /** False until a fault touches this AMQP channel. Until then, the client's acks can be passed on unchanged. */
  #hasDiverged = false;

  constructor(onOverflow: () => void) {
    this.#unsettled = new Outstanding(onOverflow);
  }

  /**
   * Call this when a fault withholds, holds or duplicates a delivery. From then on acks are translated one by one,
   * since an ack with `multiple` could cover a delivery that the client has not seen.
   */
  diverge(): void {
    this.#hasDiverged = true;
  }

  /** Returns the tag to give the client. An auto-acked delivery takes a tag too, but has no item to settle. */
  offer(upstream: BrokerDelivery, item: Item | undefined): number {
    const tag = (this.#lastTag = this.#hasDiverged ? this.#lastTag + 1 : upstream.tag);
    if (item !== undefined) this.#unsettled.add(tag, { tag, upstream, item });
    return tag;
  }

  /** Takes an acknowledgement from the client. */
  settle(acknowledgement: Acknowledgement): Settled<Item> {
    const { tag, multiple } = acknowledgement;
    // In AMQP, the tag itself must be outstanding even with `multiple`, unless it is 0.
    const isKnown = this.#unsettled.has(tag) || (multiple && tag === 0);
    const deliveries = isKnown ? this.#unsettled.take(tag, multiple) : [];
    if (!this.#hasDiverged) return { deliveries, firstSettled: deliveries, answers: undefined };
    return this.#translate(acknowledgement, deliveries, isKnown);
  }

  #translate(
    acknowledgement: Acknowledgement,
    deliveries: ClientDelivery<Item>[],
    isKnown: boolean,
  ): Settled<Item> {
    const firstSettled = deliveries.filter(
      ({ upstream }) => !upstream.isSettled && (upstream.isSettled = true),
    );
    const answerFor = (own: number): Acknowledgement => ({ ...acknowledgement, tag: own, multiple: false });
    const first = new Set(firstSettled);
    const answers = deliveries.flatMap((delivery) => {
      const { upstream } = delivery;
      if (!first.has(delivery)) return upstream.firstAnswer ?? [];
      const { offerCopy } = upstream;
      upstream.offerCopy = undefined;
      upstream.firstAnswer = offerCopy?.() ? answerFor(upstream.tag) : undefined;
      if (!offerCopy) return answerFor(upstream.tag);
      return upstream.firstAnswer ? [] : requeueOf(upstream);
    });
    return { deliveries, firstSettled, answers: isKnown ? answers : [answerFor(impossibleTag)] };
  }

  /** Removes and returns all unsettled deliveries, on a basic.recover or when the AMQP channel closes. */
  takeAll(): ClientDelivery<Item>[] {
    return this.#unsettled.take(0, true);
  }

  /** Makes deliveries unsettled again, because the transaction that acknowledged them was rolled back. */
  restore(deliveries: readonly ClientDelivery<Item>[], firstSettled: readonly ClientDelivery<Item>[]): void {
    for (const { upstream } of firstSettled) upstream.isSettled = false;
    for (const offer of [...deliveries, ...this.takeAll()].sort((a, b) => a.tag - b.tag))
      this.#unsettled.add(offer.tag, offer);
  }
}
