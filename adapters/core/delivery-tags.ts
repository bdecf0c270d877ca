import { Method } from '../../rabbitmq/model/methods.js';
import { Outstanding } from './outstanding.js';

/** An ack, a nack or a reject, from either side. */
export interface Settling {
  method: number;
  tag: number;
  multiple: boolean;
  requeue: boolean;
}

export const settlementOf = ({ method, requeue }: Settling): 'acked' | 'requeued' | 'rejected' =>
  method === Method.ack ? 'acked' : requeue ? 'requeued' : 'rejected';

export interface ConsumerSubscription {
  queue: string;
  noAck: boolean;
}

/** No broker has delivered this many, so an ack of it makes the broker close the AMQP channel. */
export const impossibleTag = 2 ** 52;

/** One delivery by the broker, however many copies of it the client saw. */
export interface Upstream {
  tag: number;
  isSettled: boolean;
}

export interface Offer<Item> {
  tag: number;
  upstream: Upstream;
  item: Item;
}

/** Numbers deliveries as the client sees them, and turns its answers into answers to the broker's own tags. */
export class DeliveryTags<Item> {
  readonly #offers: Outstanding<Offer<Item>>;
  #lastTag = 0;
  /** Until a fault touches this AMQP channel, the client's answers pass as they are. */
  #hasDiverged = false;

  constructor(onOverflow: () => void) {
    this.#offers = new Outstanding(onOverflow);
  }

  /** A delivery is being kept from the client, so its `multiple` must no longer reach the broker. */
  diverge(): void {
    this.#hasDiverged = true;
  }

  /** Returns the client's tag. An auto-acked delivery uses one up, but has no item to settle. */
  offer(upstream: Upstream, item: Item | undefined): number {
    const tag = (this.#lastTag = this.#hasDiverged ? this.#lastTag + 1 : upstream.tag);
    if (item !== undefined) this.#offers.add(tag, { tag, upstream, item });
    return tag;
  }

  /** `answers` is undefined where the client's own frame will do. `first` are the offers that settle upstream. */
  settle(settling: Settling): {
    offers: Offer<Item>[];
    first: Offer<Item>[];
    answers: Settling[] | undefined;
  } {
    const { tag, multiple } = settling;
    // AMQP: with `multiple`, too, the tag itself must be outstanding, unless it is 0.
    const isKnown = this.#offers.has(tag) || (multiple && tag === 0);
    const offers = isKnown ? this.#offers.take(tag, multiple) : [];
    const first = offers.filter(({ upstream }) => !upstream.isSettled && (upstream.isSettled = true));
    if (!this.#hasDiverged) return { offers, first, answers: undefined };
    const tags = isKnown ? first.map(({ upstream }) => upstream.tag) : [impossibleTag];
    return { offers, first, answers: tags.map((own) => ({ ...settling, tag: own, multiple: false })) };
  }

  /** For a recover, or the end of the AMQP channel. */
  takeAll(): Offer<Item>[] {
    return this.#offers.take(0, true);
  }

  /** A transaction was rolled back, so these await an answer again. */
  restore(offers: readonly Offer<Item>[], first: readonly Offer<Item>[]): void {
    for (const { upstream } of first) upstream.isSettled = false;
    for (const offer of [...offers, ...this.takeAll()].sort((a, b) => a.tag - b.tag))
      this.#offers.add(offer.tag, offer);
  }
}
