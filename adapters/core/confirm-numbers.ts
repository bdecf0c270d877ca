import { Outstanding } from './outstanding.js';

/** One publish by the client that awaits its confirm. A fault may have sent the broker no copy of it, or two. */
export interface PendingPublish<Item> {
  tag: number;
  item: Item;
  copiesLeft: number;
  isAccepted: boolean;
}

/**
 * Translates the broker's confirms into the client's. Both sides number publishes by counting them, so their numbers
 * diverge as soon as a fault drops, duplicates or reorders one. The client still gets exactly one answer for each.
 */
export class ConfirmNumbers<Item> {
  readonly #upstream: Outstanding<PendingPublish<Item>>;
  #lastClientTag: number;
  #lastUpstreamTag: number;
  /** False until a fault makes the two counts differ. Until then, the broker's confirms can be passed on unchanged. */
  hasDiverged = false;

  constructor(onOverflow: () => void, publishesSoFar = 0) {
    this.#lastClientTag = this.#lastUpstreamTag = publishesSoFar;
    this.#upstream = new Outstanding(onOverflow);
  }

  /** Counts a publish by the client. Call `forward` for each copy when it is sent to the broker. */
  accept(item: Item, copies: number): PendingPublish<Item> {
    if (copies !== 1) this.hasDiverged = true;
    return { tag: ++this.#lastClientTag, item, copiesLeft: copies, isAccepted: false };
  }

  forward(pending: PendingPublish<Item>): void {
    if (++this.#lastUpstreamTag !== pending.tag) this.hasDiverged = true;
    this.#upstream.add(this.#lastUpstreamTag, pending);
  }

  /** Counts a publish that the adapter makes itself. The client must not see its confirm. */
  forwardOwn(): void {
    this.#lastUpstreamTag++;
    this.hasDiverged = true;
  }

  /** Returns the publishes whose copies have now all been answered. One is accepted if any of its copies was. */
  confirm(tag: number, multiple: boolean, isAck: boolean): PendingPublish<Item>[] {
    return this.#upstream.take(tag, multiple).filter((pending) => {
      pending.isAccepted ||= isAck;
      return --pending.copiesLeft === 0;
    });
  }
}
