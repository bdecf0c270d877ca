import { faultKind } from '../../schemas/observation.js';
import { addTo, byText } from '../../base/sets.js';
import { quoted } from '../../base/text.js';
import type { Route } from '../../rabbitmq/model/topology.js';
import { candidatesOf, destinationsOf } from '../context/destinations.js';
import { wrongTurnOf, fateAtBroker, withNoKnownQueue } from './at-exchange.js';
import { lostUnconfirmed } from './at-failed-node.js';
import { broken, type StopFinding, open, routeInWords } from './finding.js';
import { causes, doubts } from '../outcome.js';
import { type Delivery, has, isConsumed, type Publish, wasDropped } from '../fold/steps.js';
import { inside, interruptionAfter, type Stop } from './stop.js';
import type { JudgingContext } from '../context/judging-context.js';
import type { Trail } from '../fold/trail.js';
import { wasPushedOut } from './pushed-out.js';
import { QueueExits } from './queue-exits.js';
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
    // The `misroute` fault withholds a message from its route and sends it elsewhere, so its deliveries do not count
    // here.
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
    const wrongTurn = has(publish, 'withheld') ? undefined : wrongTurnOf(publish, this.#context);
    if (queues.length === 0 || fate?.cause === causes.unroutable) {
      const finding =
        wrongTurn?.state === 'open'
          ? wrongTurn
          : (fate ?? wrongTurn ?? withNoKnownQueue(publish, this.#context));
      return isThrough ? [] : [deadEnd(finding)];
    }
    const stops = queues.flatMap((queue) => this.#stopsIn(queue, publish, fate));
    if (!wrongTurn || fate) return stops;
    // The wrong turn explains more than the unread queue in which the message ended up, so it replaces that stop.
    return [deadEnd(wrongTurn), ...stops.filter((stop) => !stop.deadEnd || stop.state === 'open')];
  }

  /** Returns a stop for each component that should have got the message from this queue, and did not. */
  #stopsIn(queue: string, publish: Publish, fate: StopFinding | undefined): Stop[] {
    const context = this.#context;
    const delivered = this.#trail.deliveriesOf(publish);
    const consumers = context.consumersAfter(queue, publish.routingKey);
    const isStream = context.ledger.topology.isStream(queue) && consumers.length > 0;
    const waiting = consumers.filter((name) => !delivered.some(({ component }) => component === name));
    // If any consumer of the queue got the message, by whichever queue, nothing stopped here. A restarted worker may
    // read a new queue of its own in place of this one. Only a stream owes the message to every reader.
    if (waiting.length < consumers.length && !isStream) return [];
    if (delivered.some((delivery) => has(delivery, 'deadLettered')) && consumers.length === 0) return [];
    return (consumers.length > 0 ? waiting : [queue]).map((to) => {
      const finding =
        fate ??
        (isStream ? this.#unread(publish, queue, to) : this.#findInQueues(publish, queue)) ??
        this.#vanished(publish, queue, delivered);
      const deprived = this.#wasRetried(publish, to) ? to : undefined;
      if (finding.inSender)
        return {
          ...inside(publish.component, 'broken', finding.cause),
          ...(finding.detail && { detail: finding.detail }),
          deprived,
          destination: to,
        };
      const hop = { from: publish.component, to, inside: false, deadEnd: consumers.length === 0 };
      return { ...hop, ...finding, deprived: finding.state === 'broken' ? deprived : undefined };
    });
  }

  /** The stop for an HTTP request that led to no message. We see nothing of the API's work until it publishes. */
  #unanswered(request: Publish): Stop[] {
    if (this.#trail.steps.some((step) => !has(step, 'http'))) return [];
    const isSure = this.#context.componentsWithGaps.length === 0 && this.#context.system.queues !== undefined;
    const finding: StopFinding = isSure ? broken(causes.accepted) : { state: 'open', cause: doubts.blind };
    return [{ from: request.component, to: request.routingKey, inside: false, deadEnd: true, ...finding }];
  }

  /** Whether another message of this lifecycle got through the same hop, leaving out those that led to this step. */
  #wasRetried(step: Publish | Delivery, to: string): boolean {
    const from = step.type === 'publish' ? step.component : step.from;
    const ancestors = this.#trail.ancestorsOf(step);
    return this.#trail.deliveries.some(
      (other) =>
        other.from === from && other.component === to && !has(other, 'withheld') && !ancestors.has(other),
    );
  }

  /** Why a reader has not had a message from a stream. Undefined if the message may never have got into the stream. */
  #unread(publish: Publish, stream: string, reader: string): StopFinding | undefined {
    const found = findInStream(this.#context, stream, reader);
    const isUnproven =
      !publish.confirmed && interruptionAfter(publish.incarnation, publish.number) !== undefined;
    const isGone = this.#context.system.queues?.get(stream)?.exists === false;
    return isGone || (found.cause === causes.skippedOffset && isUnproven) ? undefined : found;
  }

  /** Looks for an undelivered message in this queue and those to which it dead-letters. Undefined if it is in none. */
  #findInQueues(publish: Publish, queue: string): StopFinding | undefined {
    const context = this.#context;
    if (context.isDelayQueue(queue)) return locate(context, queue, publish.routingKey);
    const found = findIn(context, queue);
    const here =
      found?.cause === causes.noConsumer && wasPushedOut(publish, queue, context) ? undefined : found;
    const further = here ? undefined : locateDeadLetter(context, queue, publish.routingKey);
    if (further?.state !== 'broken') return here ?? further;
    const exit = new QueueExits(context, publish, this.#trail.deliveriesOf(publish)).exitFrom(queue);
    if (exit) return broken(exit.cause, `${exit.words}, and was dead-lettered to ${quoted(further.queue)}.`);
    // With no TTL and no length limit, only a rejection leads to the dead-letter queue. This message was never
    // delivered, so that queue's depth comes from other messages, unless a policy that we cannot see moved it.
    return context.mayHaveUnseenPolicy(queue) ? further : undefined;
  }

  /**
   * Why a message that nobody got is in no queue. The possible causes are tried from the best evidence to the weakest.
   */
  #vanished(publish: Publish, queue: string, delivered: readonly Delivery[]): StopFinding {
    const context = this.#context;
    const { topology, incarnations } = context.ledger;
    const exits = new QueueExits(context, publish, delivered);
    const [disruption] = context
      .queuesAfter(queue, publish.routingKey)
      .flatMap((name) => exits.disruptionIn(name) ?? []);
    if (disruption) return disruption;
    const consumers = topology.consumersOf(queue);
    const interruptions = [...incarnations.values()]
      .filter((incarnation) => consumers.some((name) => incarnation.components.has(name)))
      .flatMap((incarnation) => interruptionAfter(incarnation, -1) ?? [])
      .sort((a, b) => Number(a === causes.crash) - Number(b === causes.crash) || byText(a, b));
    const isGone = context.system.queues?.get(queue)?.exists === false;
    const bySettings = exits.from(queue, publish.routingKey);
    if (isGone && bySettings) return bySettings;
    if (isGone && consumers.length === 0)
      return broken(causes.unroutable, `It was meant for the queue ${quoted(queue)}, which does not exist.`);
    // A consumer's death loses messages in two cases: with auto-ack those in its socket, and with a temporary queue all
    // of them.
    const { isTemporary } = topology.settingsOf(queue);
    if (isGone && !isTemporary && topology.wasDeclared(queue) && !topology.isAutoAcked(queue))
      return broken(causes.queueDeleted, `The queue ${quoted(queue)} no longer exists.`);
    const consumerInterruption =
      isGone || isTemporary || topology.isAutoAcked(queue) ? interruptions[0] : undefined;
    const isUnproven = !publish.confirmed && delivered.length === 0;
    const senderInterruption = isUnproven
      ? interruptionAfter(publish.incarnation, publish.number)
      : undefined;
    // A probe's process may have died with the publish still in it, and then the node's failure is not to blame.
    const hasLeft = has(publish, 'wire') || !publish.incarnation.died || senderInterruption === causes.crash;
    const atNode =
      isUnproven && hasLeft && !consumerInterruption ? lostUnconfirmed(publish, context) : undefined;
    if (atNode) return atNode;
    // The proxy hands on each publish that it sees, so behind it the sender is blamed only if nothing else explains the
    // loss.
    if (senderInterruption && !((consumerInterruption ?? bySettings) && has(publish, 'wire')))
      return { ...broken(senderInterruption), inSender: true };
    const owned = `The queue ${quoted(queue)} is exclusive or auto-delete, so it went with its consumer.`;
    if (consumerInterruption) return broken(consumerInterruption, isTemporary ? owned : undefined);
    if (bySettings) return bySettings;
    const left = `It left the queue ${quoted(queue)} without a delivery.`;
    const mayBeMoving =
      consumers.length === 0 &&
      context.mayHaveUnseenPolicy(queue) &&
      !context.system.final?.unobserved.length;
    return mayBeMoving && !topology.deadLetterRoute(queue, '')
      ? underUnseenPolicy(left)
      : broken(causes.unexplained, left);
  }

  /**
   * The stops of a message that was delivered and not consumed. `deliveries` are all of its deliveries, from any queue.
   */
  #unconsumed(deliveries: readonly Delivery[]): Stop[] {
    const { topology } = this.#context.ledger;
    const byCopy = new Map<string, Set<Delivery>>();
    for (const delivery of deliveries) {
      const { queue, component } = delivery;
      addTo(byCopy, topology.isStream(queue) ? `${queue}\0${component}` : queue, delivery);
    }
    return [...byCopy.values()].flatMap((group): Stop[] => {
      const attempts = [...group];
      const dropped = attempts.filter(wasDropped);
      const stops = dropped.map((attempt): Stop => {
        const { from, component: to, fault } = attempt;
        const deprived = this.#wasRetried(attempt, to) ? to : undefined;
        return {
          from: from || to,
          to,
          inside: false,
          deprived,
          ...broken(faultKind(fault) || causes.unexplained),
        };
      });
      const isTaken = (attempt: Delivery): boolean =>
        isConsumed(attempt) || (!attempt.settled && attempt.incarnation.ending === undefined);
      const last = attempts.find((attempt) => attempt.settled === 'rejected') ?? attempts.at(-1);
      if (!last || dropped.length > 0 || attempts.some(isTaken)) return stops;
      const later = deliveries.filter((other) => !group.has(other) && has(other, 'deadLettered'));
      return [last.settled === 'rejected' ? this.#rejected(last, later) : this.#givenBack(last, later)];
    });
  }

  /** The stop of a rejected message. `later` are its deliveries from the queues to which it was dead-lettered. */
  #rejected(attempt: Delivery, later: readonly Delivery[]): Stop {
    const context = this.#context;
    const { queue, routingKey, component } = attempt;
    const words = `It was rejected from the queue ${quoted(queue)}`;
    const found = locateDeadLetter(context, queue, routingKey);
    const finding =
      found?.state === 'open' || found?.cause === causes.parked
        ? found
        : ((later.length === 0 ? this.#onUnseenWay(attempt, words) : undefined) ??
          new QueueExits(context, attempt, later).after({ cause: causes.rejected, words }, queue, routingKey)
            .finding);
    const cameBack = finding.state === 'broken' && later.length > 0 && this.#cameBack(attempt);
    return {
      ...inside(component, finding.state, finding.cause),
      ...finding,
      deprived: cameBack ? component : undefined,
    };
  }

  /**
   * Raises a doubt if a rejected message may be on its way back, by a policy or a binding that we cannot see.
   */
  #onUnseenWay({ queue, routingKey }: Delivery, words: string): StopFinding | undefined {
    const context = this.#context;
    const { topology } = context.ledger;
    // One of our faults corrupted the message, so the rejection is simply that fault's effect.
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

  /** The stop of a message that went back to its queue, by a requeue or because its consumer went away. */
  #givenBack(attempt: Delivery, later: readonly Delivery[]): Stop {
    const context = this.#context;
    const { queue, routingKey, component, incarnation } = attempt;
    if (has(attempt, 'anonymous')) return inside(component, 'open', doubts.blind);
    const exits = new QueueExits(context, attempt, later);
    const found = context.ledger.topology.isStream(queue)
      ? findInStream(context, queue, component)
      : (locate(context, queue, routingKey) ?? exits.disruptionIn(queue) ?? exits.from(queue, routingKey));
    if (!found && attempt.settled === 'requeued') {
      // A quorum queue drops a message at its delivery limit.
      const exit = {
        cause: causes.givenUp,
        words: `It was requeued to ${quoted(queue)} until the broker gave up`,
      };
      return {
        ...inside(component, 'broken', exit.cause),
        ...exits.after(exit, queue, routingKey).finding,
      };
    }
    const finding = found ?? broken(interruptionAfter(incarnation, attempt.number) ?? causes.unexplained);
    const hadSent = finding.state === 'broken' && this.#trail.publishesBeside(attempt).length > 0;
    const hop = { from: attempt.from || component, to: component, inside: false };
    return { ...hop, ...finding, deprived: hadSent ? component : undefined };
  }

  /** Whether the same component got a rejected message again, from another queue. */
  #cameBack(attempt: Delivery): boolean {
    return this.#trail.deliveries.some(
      (other) =>
        other.message === attempt.message && other.component === attempt.component && isConsumed(other),
    );
  }
}
