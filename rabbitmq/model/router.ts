import { type Binding, Bindings, type RoutingTime } from './bindings.js';
import { readEnvelope } from './envelope.js';
import { HeaderConditions } from './header-conditions.js';
import { atLast, type PresenceChange, type TimeSpan, withChange } from './history.js';
import type { Observation } from '../../schemas/observation.js';
import { type Exchanges, type Routing, walk, type TimedBinding } from './route-walk.js';
import { addTo, closure, type Containers, removeFrom } from '../../base/sets.js';

export interface Route {
  exchange: string;
  routingKey: string;
  /** A publish's envelope, as its `detail` holds it. */
  envelope?: string;
}

/** Routing keys may hold an id, so there is no end to them. */
export const maxLearntRoutes = 100_000;
export const directReplyTo = 'amq.rabbitmq.reply-to';
const delayedType = 'x-delayed-message';

/**
 * The exchanges and bindings of the broker, as they were declared and removed, or as a delivery showed them.
 * Observations may come in any order, so it keeps when each binding came and went, and is asked where a message went
 * that was sent at a given time.
 */
export class Router {
  readonly #types = new Map([
    ['amq.direct', 'direct'],
    ['amq.fanout', 'fanout'],
    ['amq.topic', 'topic'],
    ['amq.headers', 'headers'],
    ['amq.match', 'headers'],
  ]);
  /** For a delayed exchange, the type by which it routes once the delay is over. */
  readonly #delayedTypes = new Map<string, string>();
  readonly #alternates = new Map<string, string>();
  readonly #policyAlternates = new Map<string, string>();
  readonly #exchangeChanges = new Map<string, PresenceChange[]>();
  readonly #queueDeletions = new Map<string, PresenceChange[]>();
  readonly #toQueues = new Bindings();
  readonly #toExchanges = new Bindings();
  /** By route, the queues that have delivered a message of it. */
  readonly #deliveringQueues = new Map<string, Set<string>>();
  /** The routes on which a message has had further keys, which a delivery does not show. */
  readonly #routesWithCc = new Set<string>();
  /** Exchanges with a binding that has been forgotten. */
  readonly #partlyKnown = new Set<string>();
  readonly #corrected: RoutingTime['corrected'];
  readonly conditions = new HeaderConditions();
  /** When the last message that is held by a delayed exchange falls due, by its sender's clock. */
  lastDueMs = -Infinity;

  /** `corrected` puts an incarnation's time on the clock by which spans are given. */
  constructor(corrected: (clock: string, timeMs: number) => number = (_, timeMs) => timeMs) {
    this.#corrected = (change) => ({ ...change, atMs: corrected(change.clock, change.atMs) });
  }

  get containers(): Containers {
    return {
      types: this.#types,
      delayedTypes: this.#delayedTypes,
      alternates: this.#alternates,
      policyAlternates: this.#policyAlternates,
      exchangeChanges: this.#exchangeChanges,
      ...this.#toQueues.containersAs('queue'),
      ...this.#toExchanges.containersAs('exchange'),
      learnt: this.#deliveringQueues,
      copied: this.#routesWithCc,
      queueDeletions: this.#queueDeletions,
      partlyKnown: this.#partlyKnown,
    };
  }

  /** `clock` is the incarnation that made the observation. */
  learn(row: Observation, clock = ''): void {
    const { kind, queue, exchange, timeMs: atMs } = row;
    if (kind === 'sent' && row.detail !== '') return this.#learnEnvelope(row);
    if (kind === 'received' && exchange !== '' && this.#deliveringQueues.size < maxLearntRoutes)
      return addTo(this.#deliveringQueues, routeName(row), queue);
    this.conditions.learn(row);
    switch (kind) {
      case 'exchangeDeclared':
        this.#learnExchange(row);
        return record(this.#exchangeChanges, exchange, { atMs, isThere: true, clock });
      case 'exchangeDeleted':
        return record(this.#exchangeChanges, exchange, { atMs, isThere: false, clock });
      case 'queueDeleted':
        return record(this.#queueDeletions, queue, { atMs, isThere: false, clock });
      case 'policyApplied':
        if (row.peer !== '') this.#policyAlternates.set(exchange, row.peer);
        return;
      case 'queueBound':
      case 'queueUnbound':
        return this.#toQueues.learn(row, queue, { atMs, isThere: kind === 'queueBound', clock });
      case 'exchangeBound':
      case 'exchangeUnbound':
        return this.#toExchanges.learn(row, row.peer, { atMs, isThere: kind === 'exchangeBound', clock });
      default:
    }
  }

  /** Every queue that has ever had a binding. */
  protected get boundQueues(): Pick<ReadonlySet<string>, 'has'> {
    const byPattern = [...this.#toQueues.targets.values()].flatMap((patterns) => [...patterns.values()]);
    return new Set(byPattern.flatMap((queues) => [...queues]));
  }

  protected forget(queues: ReadonlySet<string>): void {
    for (const queue of queues) this.#queueDeletions.delete(queue);
    for (const exchange of this.#toQueues.forget(queues)) this.#partlyKnown.add(exchange);
    removeFrom(this.#deliveringQueues, queues);
  }

  /** Those that it has now. */
  bindingsOf(queue: string): Binding[] {
    const moment = { span: atLast, isComplete: false, corrected: this.#corrected };
    return this.#toQueues
      .to(queue)
      .filter((binding) => this.#presenceOf(binding, true, moment).presence !== 'no');
  }

  typeOf(exchange: string): string | undefined {
    return this.#types.get(exchange);
  }

  /** Whether the last that we heard of the exchange is that it is not there. */
  isMissing(exchange: string): boolean {
    return this.#exchangeChanges.get(exchange)?.at(-1)?.isThere === false;
  }

  /** When an application last deleted the queue. */
  deletedAtMs(queue: string): number | undefined {
    const last = this.#queueDeletions.get(queue)?.at(-1);
    return last && this.#corrected(last).atMs;
  }

  /** Whether we saw the exchange declared, so that a route with no queue is known to be a dead end. */
  knows({ exchange }: Pick<Route, 'exchange'>): boolean {
    return exchange === '' || (this.#types.has(exchange) && !this.#reachesPartlyKnown(exchange));
  }

  hasQueuesBehind(exchange: string): boolean {
    return exchange === '' || this.#toQueues.targets.has(exchange) || this.#toExchanges.targets.has(exchange);
  }

  /** The queues that a message on this route may go to now. */
  queuesOf(route: Route): string[] {
    const { sure, maybe } = this.routingOf(route, atLast, false);
    return [...sure, ...maybe].sort();
  }

  /** The answer holds for every span that begins at `steadyFromMs` or later, if this one does. */
  routingOf(route: Route, span: TimeSpan, isComplete: boolean): Routing & { steadyFromMs: number } {
    const envelope = readEnvelope(route.envelope);
    const moment = { span, isComplete, corrected: this.#corrected };
    let steadyFromMs = -Infinity;
    const way = (binding: Binding, isToQueue: boolean): TimedBinding => ({
      ...binding,
      isToQueue,
      presence: () => {
        const found = this.#presenceOf(binding, isToQueue, moment);
        steadyFromMs = Math.max(steadyFromMs, found.steadyFromMs);
        return found.presence;
      },
    });
    const broker: Exchanges = {
      typeOf: (name) => (name === '' ? 'direct' : (this.#delayedTypes.get(name) ?? this.#types.get(name))),
      isDelayed: (name) => this.#mayDelay(name),
      alternateOf: (name) => this.#alternateOf(name),
      bindingsFrom: (name) =>
        name === ''
          ? [route.routingKey, ...envelope.cc].map((key) => defaultBinding(key, queueNamed(key)))
          : [
              ...this.#toQueues.from(name).map((binding) => way(binding, true)),
              ...this.#toExchanges.from(name).map((binding) => way(binding, false)),
            ],
    };
    const routing = walk(route.exchange, route.routingKey, envelope, broker);
    const unseen = this.#queuesWithUnseenBindings(route, broker);
    if (unseen.length === 0) return { ...routing, steadyFromMs };
    // Only a binding by key takes every message of the route.
    const isByKey =
      ['direct', 'fanout', 'topic', undefined].includes(broker.typeOf(route.exchange)) &&
      !this.#routesWithCc.has(routeName(route));
    if (!isByKey) return { ...routing, maybe: [...routing.maybe, ...unseen], steadyFromMs };
    const direct = walk(route.exchange, route.routingKey, envelope, { ...broker, alternateOf: () => undefined });
    return { ...direct, sure: [...direct.sure, ...unseen].sort(), steadyFromMs };
  }

  /** The queues that have delivered messages of this route, and that no binding which we ever saw accounts for. */
  #queuesWithUnseenBindings(route: Route, broker: Exchanges): string[] {
    const delivering = [...(this.#deliveringQueues.get(routeName(route)) ?? [])];
    if (delivering.length === 0) return [];
    const isCopied = this.#routesWithCc.has(routeName(route));
    const { sure, maybe } = walk(route.exchange, route.routingKey, readEnvelope(), {
      ...broker,
      typeOf: (name) => (isCopied ? 'fanout' : broker.typeOf(name)),
      bindingsFrom: (name) => broker.bindingsFrom(name).map((way) => ({ ...way, presence: () => 'maybe' })),
    });
    return delivering.filter((queue) => !sure.includes(queue) && !maybe.includes(queue)).sort();
  }

  #presenceOf(binding: Binding, isToQueue: boolean, moment: RoutingTime): ReturnType<Bindings['presenceOf']> {
    const deletions = [
      ...(this.#exchangeChanges.get(binding.exchange) ?? []),
      ...((isToQueue ? this.#queueDeletions : this.#exchangeChanges).get(binding.target) ?? []),
    ].filter(({ isThere }) => !isThere);
    return (isToQueue ? this.#toQueues : this.#toExchanges).presenceOf(binding, deletions, moment);
  }

  #learnExchange({ exchange, detail, peer, routingKey }: Observation): void {
    this.#types.set(exchange, detail);
    if (detail === delayedType && routingKey !== '') this.#delayedTypes.set(exchange, routingKey);
    if (peer !== '') this.#alternates.set(exchange, peer);
  }

  #learnEnvelope(row: Observation): void {
    const { cc, delayMs = 0 } = readEnvelope(row.detail);
    if (cc.length > 0 && this.#routesWithCc.size < maxLearntRoutes) this.#routesWithCc.add(routeName(row));
    if (delayMs > 0 && this.#mayDelay(row.exchange))
      this.lastDueMs = Math.max(this.lastDueMs, row.timeMs + delayMs);
  }

  #mayDelay(exchange: string): boolean {
    return exchange !== '' && (this.#types.get(exchange) ?? delayedType) === delayedType;
  }

  #alternateOf(exchange: string): string | undefined {
    return this.#alternates.get(exchange) ?? this.#policyAlternates.get(exchange);
  }

  #reachesPartlyKnown(start: string): boolean {
    const onward = (exchange: string): string[] => [
      ...this.#toExchanges.from(exchange).map(({ target }) => target),
      this.#alternateOf(exchange) ?? exchange,
    ];
    return [...closure([start], onward)].some((exchange) => this.#partlyKnown.has(exchange));
  }
}

const routeName = ({ exchange, routingKey }: Route): string => `${exchange}\0${routingKey}`;

export const queueNamed = (routingKey: string): string =>
  routingKey.startsWith(directReplyTo) ? directReplyTo : routingKey;

/** The default exchange has a binding to every queue, by that queue's name. */
const defaultBinding = (routingKey: string, target: string): TimedBinding => ({
  exchange: '',
  routingKey,
  condition: '',
  target,
  isToQueue: true,
  presence: () => 'yes',
});

function record(changes: Map<string, PresenceChange[]>, name: string, change: PresenceChange): void {
  changes.set(name, withChange(changes.get(name), change));
}
