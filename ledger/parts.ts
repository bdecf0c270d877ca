import { addTo } from '../schemas/sets.js';
import { type Delivery, has, isConsumed, type Publish, type Step } from './steps.js';
import type { Trail } from './trail.js';

/** Messages with different bodies that one delivery sent down one route: the event was split, and none is a retry of another. */
export class Parts {
  /** For each route, the parts that each delivery sent down it. There are several if the delivery was repeated. */
  readonly #splits = new Map<string, Set<Publish[]>>();
  readonly #trail: Trail;

  constructor(trail: Trail) {
    this.#trail = trail;
    for (const delivery of trail.deliveries) {
      const sent = trail.publishesOf(delivery);
      const byRoute = new Map<string, Set<Publish>>();
      for (const publish of sent.length > 1 ? sent : []) {
        addTo(byRoute, JSON.stringify([publish.component, publish.exchange, publish.routingKey]), publish);
      }
      for (const [route, [...parts]] of byRoute) {
        if (parts.some((part) => part.digest !== parts[0]?.digest)) addTo(this.#splits, route, parts);
      }
    }
  }

  /** Whether two of these deliveries are of the same part. */
  hasRepeat(deliveries: readonly Delivery[]): boolean {
    if (deliveries.length < 2) return false;
    const parts = new Set<Step>([...this.#splits.values()].flatMap((splits) => [...splits].flat()));
    const nameOf = (delivery: Delivery): string =>
      [...this.#trail.ancestorsOf(delivery)]
        .flatMap((step) => (step.type === 'publish' && parts.has(step) ? [step.digest] : []))
        .join();
    return new Set(deliveries.map(nameOf)).size < deliveries.length;
  }

  /** The splitter of a part that came to harm, on the way that the `handled` deliveries took. */
  whoLostOne(handled: readonly Delivery[]): string | undefined {
    const ends = new Set(handled);
    const arrives = (part: Publish): boolean =>
      this.#trail.deliveriesAfter(part).some((later) => ends.has(later));
    const isSafe = (part: Publish): boolean => arrives(part) || !this.#isHarmed(part);
    const isWhole = (parts: Publish[]): boolean => {
      const safe = new Set(parts.filter(isSafe).map((part) => part.digest));
      return parts.every((part) => safe.has(part.digest));
    };
    const broken = [...this.#splits.values()]
      .map((splits) => [...splits])
      .find((splits) => splits.flat().some(arrives) && !splits.some(isWhole));
    return broken?.[0]?.[0]?.component;
  }

  /** A part that is quietly absorbed, as by an aggregator, is not harmed. */
  #isHarmed(part: Publish): boolean {
    const later = this.#trail.deliveriesAfter(part);
    const isThrough = (delivery: Delivery): boolean =>
      isConsumed(delivery) &&
      !has(delivery, 'withheld') &&
      (delivery.handler === 'finished' || this.#trail.publishesOf(delivery).length > 0);
    const messages = new Set([part.id, ...later.map((delivery) => delivery.message)]);
    const isDroppedOnPublish = later.some((delivery) =>
      this.#trail.publishesOf(delivery).some((publish) => has(publish, 'withheld')),
    );
    return (
      isDroppedOnPublish ||
      [...messages].some((id) => !later.some((delivery) => delivery.message === id && isThrough(delivery)))
    );
  }
}
