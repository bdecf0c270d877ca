import { Outstanding } from './outstanding.js';

/** One publish by the client, however many copies of it the broker got. */
export interface Awaiting<Item> {
  tag: number;
  item: Item;
  copiesLeft: number;
  isAccepted: boolean;
}

/** Numbers publishes as each side counts them, and answers the client once for each of its own. */
export class ConfirmNumbers<Item> {
  readonly #upstream: Outstanding<Awaiting<Item>>;
  #lastClientTag: number;
  #lastUpstreamTag: number;
  /** Until a fault touches this AMQP channel, the broker's confirms pass as they are. */
  hasDiverged = false;

  constructor(onOverflow: () => void, publishesSoFar = 0) {
    this.#lastClientTag = this.#lastUpstreamTag = publishesSoFar;
    this.#upstream = new Outstanding(onOverflow);
  }

  /** The client has published. `forward` must follow once for each copy. */
  accept(item: Item, copies: number): Awaiting<Item> {
    if (copies !== 1) this.hasDiverged = true;
    return { tag: ++this.#lastClientTag, item, copiesLeft: copies, isAccepted: false };
  }

  forward(awaiting: Awaiting<Item>): void {
    if (++this.#lastUpstreamTag !== awaiting.tag) this.hasDiverged = true;
    this.#upstream.add(this.#lastUpstreamTag, awaiting);
  }

  /** A publish of ours, whose confirm the client must not see. */
  forwardOwn(): void {
    this.#lastUpstreamTag++;
    this.hasDiverged = true;
  }

  /** The publishes that now have their answer. One counts as accepted if any copy of it was. */
  confirm(tag: number, multiple: boolean, isAck: boolean): Awaiting<Item>[] {
    return this.#upstream.take(tag, multiple).filter((awaiting) => {
      awaiting.isAccepted ||= isAck;
      return --awaiting.copiesLeft === 0;
    });
  }
}
