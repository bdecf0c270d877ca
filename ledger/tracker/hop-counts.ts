import { isLost, type Loss, type Outcome } from '../outcome.js';

/** How many closed lifecycles stand as lost, or as unknown, at one hop and for one cause. */
export interface HopCount extends Omit<Loss, 'detail'> {
  isLost: boolean;
  count: number;
}

type NamedHop = Omit<HopCount, 'count'>;

const maxHops = 1000;
const maxHopsOfOneSender = 20;
const other = '(other)';

/** The Tool stores these names. */
const nameOf = (hop: NamedHop): string => JSON.stringify([hop.isLost, hop.from, hop.to, hop.cause]);
const senderOf = ({ from, cause }: NamedHop): string => JSON.stringify([from, cause]);

/**
 * Counts losses and doubts by hop and cause. A message that reached no queue has its route for `to`, and a route may have
 * an id in it. So each sender has only a few hops for one cause, and the further ones are counted together.
 */
export class HopCounts {
  /** Rises whenever a count of losses changes. */
  lossVersion = 0;
  readonly #hops = new Map<string, HopCount>();
  /** How many hops there are for each sender and cause. */
  readonly #hopsOfSender = new Map<string, number>();

  get byName(): ReadonlyMap<string, HopCount> {
    return this.#hops;
  }

  /** Adds this many lifecycles with that outcome, or takes them out if `step` is negative. */
  count(outcome: Outcome, step: number): void {
    if (!('loss' in outcome)) return;
    const { from, to, cause } = outcome.loss;
    const own = { isLost: isLost(outcome), from, to, cause };
    const isUsable = (hop: NamedHop): boolean =>
      this.#hops.has(nameOf(hop)) || (step > 0 && this.#hasRoomFor(hop));
    const hop = [own, { ...own, to: other }].find(isUsable);
    this.#add(hop ?? { ...own, from: other, to: other, cause: other }, step);
  }

  restore(saved: Iterable<HopCount>): void {
    for (const { count, ...hop } of saved) this.#add(hop, count);
  }

  #hasRoomFor(hop: NamedHop): boolean {
    if (this.#hops.size >= maxHops) return false;
    return hop.to === other || (this.#hopsOfSender.get(senderOf(hop)) ?? 0) < maxHopsOfOneSender;
  }

  #add(hop: NamedHop, step: number): void {
    const [name, sender] = [nameOf(hop), senderOf(hop)];
    const before = this.#hops.get(name)?.count ?? 0;
    const count = before + step;
    if (count > 0) this.#hops.set(name, { ...hop, count });
    else this.#hops.delete(name);
    const hopsOfSender = (this.#hopsOfSender.get(sender) ?? 0) + Number(count > 0) - Number(before > 0);
    if (hopsOfSender > 0) this.#hopsOfSender.set(sender, hopsOfSender);
    else this.#hopsOfSender.delete(sender);
    if (hop.isLost) this.lossVersion++;
  }
}
