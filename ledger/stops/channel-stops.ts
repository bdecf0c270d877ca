import { faultKind } from '../../schemas/observation.js';
import { addTo, byText } from '../../base/sets.js';
import { quoted } from '../../base/text.js';
import type { Route } from '../../rabbitmq/model/topology.js';
import { candidatesOf, destinationsOf } from '../context/destinations.js';
import { astray, fateAtBroker, strayed } from './at-exchange.js';
import { broken, type StopFinding, open, routeInWords } from './finding.js';
import { causes, doubts } from '../outcome.js';
import { type Delivery, has, isConsumed, type Publish, wasDropped } from '../fold/steps.js';
import { inside, interruptionAfter, type Stop } from './stop.js';
import type { JudgingContext } from '../context/judging-context.js';
import type { Trail } from '../fold/trail.js';
import { Vanishing } from './queue-exits.js';
import { findIn, findInStream, locate, locateDeadLetter, underUnseenPolicy } from './whereabouts.js';

const routeName = ({ exchange, routingKey }: Route): string =>
  [exchange, routingKey].filter(Boolean).join('/');

/** Finds each copy of a message that was published and has not been consumed, and what became of it. */
export class ChannelStops {
  readonly #trail: Trail;
  readonly #context: JudgingContext;

  constructor(trail: Trail, context: JudgingContext) {
    this.#trail = trail;
    this.#context = context;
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
    if (has(publish, 'http')) return this.#unanswered(publish);
    const delivered = this.#trail.deliveriesOf(publish);
    // A misrouted message is withheld from its route, and delivered all the same.
    const isThrough = delivered.length > 0 && !has(publish, 'withheld');
    const fate = isThrough ? undefined : fateAtBroker(publish, this.#context);
    const deadEnd = (finding: StopFinding): Stop => ({
      from: publish.component,
      to: routeName(publish),
      inside: false,
      deadEnd: true,
      ...finding,
    });

    const known = destinationsOf(publish, this.#trail, this.#context);
    const queues = known.length > 0 ? known : candidatesOf(publish, this.#trail, this.#context);
    const turn = has(publish, 'withheld') ? undefined : astray(publish, this.#context);
    if (queues.length === 0 || fate?.cause === causes.unroutable) {
      const finding = turn?.state === 'open' ? turn : (fate ?? turn ?? strayed(publish, this.#context));
      return isThrough ? [] : [deadEnd(finding)];
    }
    const stops = queues.flatMap((queue) => this.#stopsIn(queue, publish, fate));
    if (!turn || fate) return stops;
    // The queue in which it came to rest says less than the turn that took it there.
    return [deadEnd(turn), ...stops.filter((stop) => !stop.deadEnd || stop.state === 'open')];
  }

  /** One for each component that should have got the message from this queue, and did not. */
  #stopsIn(queue: string, publish: Publish, fate: StopFinding | undefined): Stop[] {
    const context = this.#context;
    const delivered = this.#trail.deliveriesOf(publish);
    const consumers = context.consumersAfter(queue, publish.routingKey);
    const isStream = context.ledger.topology.isStream(queue) && consumers.length > 0;
    const waiting = consumers.filter((name) => !delivered.some(({ component }) => component === name));
    // A restarted worker may have a new queue of its own, beside the one that we remember.
    if (waiting.length < consumers.length && !isStream) return [];
    if (delivered.some((delivery) => has(delivery, 'deadLettered')) && consumers.length === 0) return [];
    return (consumers.length > 0 ? waiting : [queue]).map((to) => {
      const finding =
        fate ??
        (isStream ? this.#unread(publish, queue, to) : this.#lying(publish, queue)) ??
        this.#vanished(publish, queue, delivered);
      const starves = this.#wasRetried(publish, to) ? to : undefined;
      if (finding.inSender)
        return { ...inside(publish.component, 'broken', finding.cause), starves, bound: to };
      const hop = { from: publish.component, to, inside: false, deadEnd: consumers.length === 0 };
      return { ...hop, ...finding, starves: finding.state === 'broken' ? starves : undefined };
    });
  }

  /** An HTTP entry took the event on. We see nothing of its work until it publishes. */
  #unanswered(request: Publish): Stop[] {
    if (this.#trail.steps.some((step) => !has(step, 'http'))) return [];
    const isSure = this.#context.componentsWithGaps.length === 0 && this.#context.system.queues !== undefined;
    const finding: StopFinding = isSure ? broken(causes.accepted) : { state: 'open', cause: doubts.blind };
    return [{ from: request.component, to: request.routingKey, inside: false, deadEnd: true, ...finding }];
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

  /** Undefined if it may never have got into the stream. */
  #unread(publish: Publish, stream: string, reader: string): StopFinding | undefined {
    const found = findInStream(this.#context, stream, reader);
    const isUnproven =
      !publish.confirmed && interruptionAfter(publish.incarnation, publish.number) !== undefined;
    const isGone = this.#context.system.queues?.get(stream)?.exists === false;
    return isGone || (found.cause === causes.skippedOffset && isUnproven) ? undefined : found;
  }

  /** Where a message lies that nobody got from this queue. Undefined if the queues that it can be in are empty. */
  #lying(publish: Publish, queue: string): StopFinding | undefined {
    const context = this.#context;
    if (context.isDelayQueue(queue)) return locate(context, queue, publish.routingKey);
    const here = findIn(context, queue);
    const further = here ? undefined : locateDeadLetter(context, queue, publish.routingKey);
    if (further?.state !== 'broken') return here ?? further;
    const exit = new Vanishing(context, publish, this.#trail.deliveriesOf(publish)).exitFrom(queue);
    if (exit) return broken(exit.cause, `${exit.words}, and was dead-lettered to ${quoted(further.queue)}.`);
    // With no TTL and no limit, only a rejection leads there, and what lies there is other messages.
    return context.mayHaveUnseenPolicy(queue) ? further : undefined;
  }

  #vanished(publish: Publish, queue: string, delivered: readonly Delivery[]): StopFinding {
    const context = this.#context;
    const { topology, incarnations } = context.ledger;
    const vanishing = new Vanishing(context, publish, delivered);
    const [disruption] = context
      .queuesAfter(queue, publish.routingKey)
      .flatMap((name) => vanishing.disruptionIn(name) ?? []);
    if (disruption) return disruption;
    const consumers = topology.consumersOf(queue);
    const mishaps = [...incarnations.values()]
      .filter((incarnation) => consumers.some((name) => incarnation.components.has(name)))
      .flatMap((incarnation) => interruptionAfter(incarnation, -1) ?? [])
      .sort((a, b) => Number(a === causes.crash) - Number(b === causes.crash) || byText(a, b));
    const isGone = context.system.queues?.get(queue)?.exists === false;
    const bySettings = vanishing.from(queue, publish.routingKey);
    if (isGone && bySettings) return bySettings;
    if (isGone && consumers.length === 0)
      return broken(causes.unroutable, `It was meant for the queue ${quoted(queue)}, which does not exist.`);
    // An auto-ack consumer takes its socket's buffer with it, and an exclusive queue goes with its owner.
    const { isTemporary } = topology.settingsOf(queue);
    const consumerMishap = isGone || isTemporary || topology.isAutoAcked(queue) ? mishaps[0] : undefined;
    const isUnproven = !publish.confirmed && delivered.length === 0;
    const senderMishap = isUnproven ? interruptionAfter(publish.incarnation, publish.number) : undefined;
    // What a proxy saw leave the sender, it also handed to the broker.
    if (senderMishap && !((consumerMishap ?? bySettings) && has(publish, 'wire')))
      return { ...broken(senderMishap), inSender: true };
    const owned = `The queue ${quoted(queue)} is exclusive or auto-delete, so it went with its consumer.`;
    if (consumerMishap) return broken(consumerMishap, isTemporary ? owned : undefined);
    if (bySettings) return bySettings;
    const left = `It left the queue ${quoted(queue)} without a delivery.`;
    const mayBeMoving = consumers.length === 0 && context.mayHaveUnseenPolicy(queue);
    return mayBeMoving && !topology.deadLetterRoute(queue, '')
      ? underUnseenPolicy(left)
      : broken(causes.unexplained, left);
  }

  /** The deliveries of one message, from any queue. */
  #unconsumed(deliveries: readonly Delivery[]): Stop[] {
    const { topology } = this.#context.ledger;
    const byCopy = new Map<string, Set<Delivery>>();
    for (const delivery of deliveries) {
      const { queue, component } = delivery;
      addTo(byCopy, topology.isStream(queue) ? `${queue}\0${component}` : queue, delivery);
    }
    return [...byCopy.values()].flatMap((group): Stop[] => {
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
      const later = deliveries.filter((other) => !group.has(other) && has(other, 'deadLettered'));
      return [last.settled === 'rejected' ? this.#rejected(last, later) : this.#givenBack(last, later)];
    });
  }

  /** `later` are the deliveries of the message from the queues that it was dead-lettered to. */
  #rejected(offer: Delivery, later: readonly Delivery[]): Stop {
    const context = this.#context;
    const { queue, routingKey, component } = offer;
    const words = `It was rejected from the queue ${quoted(queue)}`;
    const found = locateDeadLetter(context, queue, routingKey);
    const finding =
      found?.state === 'open' || found?.cause === causes.parked
        ? found
        : ((later.length === 0 ? this.#onUnseenWay(offer, words) : undefined) ??
          new Vanishing(context, offer, later).after({ cause: causes.rejected, words }, queue, routingKey)
            .finding);
    const cameBack = finding.state === 'broken' && later.length > 0 && this.#cameBack(offer);
    return {
      ...inside(component, finding.state, finding.cause),
      ...finding,
      starves: cameBack ? component : undefined,
    };
  }

  /** A rejected message may be on its way back, by a policy or a binding that the run could not see. */
  #onUnseenWay({ queue, routingKey }: Delivery, words: string): StopFinding | undefined {
    const context = this.#context;
    const { topology } = context.ledger;
    // We damaged it ourselves, so its rejection is the fault's plain effect.
    if (this.#trail.steps.some((step) => has(step, 'tampered'))) return undefined;
    const isUnseen = context.mayHaveUnseenPolicy(queue);
    const route = topology.deadLetterRoute(queue, routingKey);
    if (!route) return isUnseen && !topology.isStream(queue) ? underUnseenPolicy(`${words}.`) : undefined;
    if (context.system.knowsBindings !== false || (topology.knows(route) && !isUnseen)) return undefined;
    if (topology.isMissing(route.exchange) || topology.hasQueuesBehind(route.exchange)) return undefined;
    return open(
      doubts.unseenPolicy,
      `${words} to ${routeInWords(route)}, whose bindings no component declares.`,
    );
  }

  #givenBack(offer: Delivery, later: readonly Delivery[]): Stop {
    const context = this.#context;
    const { queue, routingKey, component, incarnation } = offer;
    if (has(offer, 'anonymous')) return inside(component, 'open', doubts.blind);
    const vanishing = new Vanishing(context, offer, later);
    const found = context.ledger.topology.isStream(queue)
      ? findInStream(context, queue, component)
      : (locate(context, queue, routingKey) ??
        vanishing.disruptionIn(queue) ??
        vanishing.from(queue, routingKey));
    if (!found && offer.settled === 'requeued') {
      // A quorum queue drops a message at its delivery limit.
      const exit = {
        cause: causes.givenUp,
        words: `It was requeued to ${quoted(queue)} until the broker gave up`,
      };
      return {
        ...inside(component, 'broken', exit.cause),
        ...vanishing.after(exit, queue, routingKey).finding,
      };
    }
    const finding = found ?? broken(interruptionAfter(incarnation, offer.number) ?? causes.unexplained);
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
