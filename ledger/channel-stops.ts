import { faultKind } from '../schemas/observation.js';
import { destinationsOf } from './destinations.js';
import { causes, doubts } from './outcome.js';
import { addTo, byText } from '../schemas/sets.js';
import { type Delivery, has, isConsumed, type Publish, startOf, wasDropped } from './steps.js';
import { inside, mishapAfter, type Stop } from './stop.js';
import type { Survey } from './survey.js';
import type { Route } from '../schemas/topology.js';
import type { Trail } from './trail.js';

type Finding = Pick<Stop, 'state' | 'cause'> & { inSender?: true };

const broken = (cause: string): Finding => ({ state: 'broken', cause });
const queued: Finding = { state: 'open', cause: doubts.queued };
const routeName = ({ exchange, routingKey }: Route): string =>
  [exchange, routingKey].filter(Boolean).join('/');

/** Finds each copy of a message that was published and has not been consumed, and what became of it. */
export class ChannelStops {
  readonly #trail: Trail;
  readonly #survey: Survey;

  constructor(trail: Trail, survey: Survey) {
    this.#trail = trail;
    this.#survey = survey;
  }

  all(): Stop[] {
    const byMessage = new Map<string, Set<Delivery>>();
    for (const delivery of this.#trail.deliveries) addTo(byMessage, delivery.message, delivery);
    return [
      ...this.#trail.publishes.flatMap((publish) => this.#undelivered(publish)),
      ...[...byMessage.values()].flatMap((deliveries) => this.#unconsumed([...deliveries])),
    ];
  }

  #undelivered(publish: Publish): Stop[] {
    const survey = this.#survey;
    const { topology } = survey.ledger;
    if (has(publish, 'http')) return this.#unanswered(publish);
    const delivered = this.#trail.deliveriesOf(publish);
    // A misrouted message is withheld from its route, and delivered all the same.
    const isThrough = delivered.length > 0 && !has(publish, 'withheld');
    if (isThrough && !topology.isPredictable(publish)) return [];
    const fate = isThrough ? undefined : this.#fateAtBroker(publish);

    const queues = destinationsOf(publish, this.#trail, survey);
    if (queues.length === 0 || fate?.cause === causes.unroutable) {
      const finding = fate ?? this.#strayed(publish);
      const stop = { from: publish.component, to: routeName(publish), inside: false, deadEnd: true };
      return isThrough ? [] : [{ ...stop, ...finding }];
    }
    return queues.flatMap((queue): Stop[] => {
      const consumers = survey.consumersAfter(queue, publish.routingKey);
      // A restarted worker may have a new queue of its own, beside the one that we remember.
      if (delivered.some((delivery) => consumers.includes(delivery.component))) return [];
      if (delivered.some((delivery) => has(delivery, 'deadLettered')) && consumers.length === 0) return [];
      const finding =
        fate ?? this.#locate(queue, publish.routingKey) ?? this.#vanished(publish, queue, delivered);
      return (consumers.length > 0 ? consumers : [queue]).map((to) => {
        const starves = this.#wasRetried(publish, to) ? to : undefined;
        const hop = { from: publish.component, to, inside: false, deadEnd: consumers.length === 0 };
        if (finding.inSender) {
          return {
            ...inside(publish.component, 'broken', finding.cause),
            starves,
            bound: to,
          };
        }
        return { ...hop, ...finding, starves: finding.state === 'broken' ? starves : undefined };
      });
    });
  }

  /** An HTTP entry answered 2xx. We see nothing of its work until it publishes. */
  #unanswered(request: Publish): Stop[] {
    if (this.#trail.steps.length > 1) return [];
    const isSure = this.#survey.blindComponents.length === 0 && this.#survey.scene.queues !== undefined;
    const finding: Finding = isSure ? broken(causes.accepted) : { state: 'open', cause: doubts.blind };
    return [{ from: request.component, to: request.routingKey, inside: false, deadEnd: true, ...finding }];
  }

  #fateAtBroker(publish: Publish): Finding | undefined {
    if (has(publish, 'withheld')) return broken(faultKind(publish.fault) || causes.unexplained);
    if (publish.returned) {
      const [upset] = this.#survey.queuesOf(publish).flatMap((queue) => this.#upsetOf(publish, queue) ?? []);
      return broken(upset ?? causes.unroutable);
    }
    return publish.refused ? broken(causes.refused) : undefined;
  }

  #upsetOf(step: Publish | Delivery, queue: string): string | undefined {
    return this.#survey.upsetOf(queue, startOf(step));
  }

  /** We know of no queue for it. */
  #strayed(publish: Publish): Finding {
    const { ledger, scene } = this.#survey;
    if (ledger.topology.knows(publish)) return broken(causes.unroutable);
    // The broker closes the AMQP channel over an exchange that doesn't exist.
    const mishap = publish.confirmed ? undefined : mishapAfter(publish.incarnation, publish.number);
    return scene.queues ? broken(mishap ?? causes.unexplained) : queued;
  }

  /** Whether another message took the same hop, other than on the way to this one. */
  #wasRetried(step: Publish | Delivery, to: string): boolean {
    const from = step.type === 'publish' ? step.component : step.from;
    const ancestors = this.#trail.ancestorsOf(step);
    return this.#trail.deliveries.some(
      (other) =>
        other.from === from && other.component === to && !has(other, 'withheld') && !ancestors.has(other),
    );
  }

  /** Where a message can be that was put in this queue. Undefined if it is in none of the queues ahead. */
  #locate(queue: string, routingKey: string, visited = new Set<string>()): Finding | undefined {
    const survey = this.#survey;
    if (visited.has(queue)) return undefined;
    visited.add(queue);
    const state = survey.scene.queues?.get(queue);
    if (survey.isParking(queue) && (!state || state.depth > 0)) return broken(causes.parked);
    if (!state || survey.busyQueues.has(queue)) return queued;
    if (state.consumers > 0 && survey.ledger.topology.consumersOf(queue).length === 0) {
      return { state: 'open', cause: doubts.unobserved };
    }
    if (state.depth > 0) {
      return state.consumers > 0 || survey.isWaitingRoom(queue) ? queued : broken(causes.noConsumer);
    }
    return this.#locateDeadLetter(queue, routingKey, visited);
  }

  #locateDeadLetter(queue: string, routingKey: string, visited = new Set<string>()): Finding | undefined {
    const route = this.#survey.ledger.topology.deadLetterRoute(queue, routingKey);
    if (!route) return undefined;
    const findings = this.#survey
      .queuesOf(route)
      .flatMap((next) => this.#locate(next, route.routingKey, visited) ?? []);
    return findings.find((finding) => finding.state === 'open') ?? findings[0];
  }

  #vanished(publish: Publish, queue: string, delivered: readonly Delivery[]): Finding {
    const survey = this.#survey;
    const [upset] = survey
      .queuesAfter(queue, publish.routingKey)
      .flatMap((name) => this.#upsetOf(publish, name) ?? []);
    if (upset !== undefined) return broken(upset);
    const consumers = survey.ledger.topology.consumersOf(queue);
    const mishaps = [...survey.ledger.incarnations.values()]
      .filter((incarnation) => consumers.some((name) => incarnation.components.has(name)))
      .flatMap((incarnation) => mishapAfter(incarnation, -1) ?? [])
      .sort((a, b) => Number(a === causes.crash) - Number(b === causes.crash) || byText(a, b));
    const isGone = survey.scene.queues?.get(queue)?.exists === false;
    if (isGone && consumers.length === 0) return broken(causes.unroutable);
    // An auto-ack consumer takes its socket's buffer with it, and an exclusive queue goes with its owner.
    const consumerMishap = isGone || survey.ledger.topology.isAutoAcked(queue) ? mishaps[0] : undefined;
    const isUnproven = !publish.confirmed && delivered.length === 0;
    const senderMishap = isUnproven ? mishapAfter(publish.incarnation, publish.number) : undefined;
    // What a proxy saw leave the sender, it also handed to the broker.
    if (senderMishap && !(consumerMishap && has(publish, 'wire')))
      return { ...broken(senderMishap), inSender: true };
    return broken(consumerMishap ?? causes.unexplained);
  }

  /** The deliveries of one message, from any queue. */
  #unconsumed(deliveries: readonly Delivery[]): Stop[] {
    const byQueue = new Map<string, Set<Delivery>>();
    for (const delivery of deliveries) addTo(byQueue, delivery.queue, delivery);
    return [...byQueue.values()].flatMap((group): Stop[] => {
      const offers = [...group];
      const dropped = offers.filter(wasDropped);
      const stops = dropped.map((offer): Stop => {
        const { from, component: to, fault } = offer;
        const starves = this.#wasRetried(offer, to) ? to : undefined;
        return {
          from: from || to,
          to,
          inside: false,
          starves,
          ...broken(faultKind(fault) || causes.unexplained),
        };
      });
      const isTaken = (offer: Delivery): boolean =>
        isConsumed(offer) || (!offer.settled && offer.incarnation.ending === undefined);
      const last = offers.find((offer) => offer.settled === 'rejected') ?? offers.at(-1);
      if (!last || dropped.length > 0 || offers.some(isTaken)) return stops;
      const movedOn = deliveries.some((other) => !group.has(other) && has(other, 'deadLettered'));
      return [this.#givenBack(last, movedOn)];
    });
  }

  #givenBack(offer: Delivery, movedOn: boolean): Stop {
    const { queue, routingKey, component, incarnation } = offer;
    if (offer.settled === 'rejected') {
      const found = this.#locateDeadLetter(queue, routingKey);
      if (found?.state === 'open') return inside(component, 'open', found.cause);
      const stop = inside(
        component,
        'broken',
        found?.cause === causes.parked ? causes.parked : causes.rejected,
      );
      return { ...stop, starves: movedOn && this.#cameBack(offer) ? component : undefined };
    }
    if (has(offer, 'anonymous')) return inside(component, 'open', doubts.blind);
    const found = this.#locate(queue, routingKey);
    const upset = this.#upsetOf(offer, queue);
    // A quorum queue drops a message at its delivery limit.
    if (!found && !upset && offer.settled === 'requeued') return inside(component, 'broken', causes.givenUp);
    const finding = found ?? broken(upset ?? mishapAfter(incarnation, offer.number) ?? causes.unexplained);
    const hadSent = finding.state === 'broken' && this.#trail.publishesBeside(offer).length > 0;
    const hop = { from: offer.from || component, to: component, inside: false };
    return { ...hop, ...finding, starves: hadSent ? component : undefined };
  }

  /** Whether the same component got a rejected message again, from another queue. */
  #cameBack(offer: Delivery): boolean {
    return this.#trail.deliveries.some(
      (other) => other.message === offer.message && other.component === offer.component && isConsumed(other),
    );
  }
}
