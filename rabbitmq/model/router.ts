import { type Binding, Bindings, type RoutingTime } from './bindings.js';
import { defaultBinding, queueNamed } from './default-exchange.js';
import { readEnvelope } from './envelope.js';
import { HeaderConditions } from './header-conditions.js';
import { afterAllChanges, type PresenceChange, type TimeSpan, withChange } from './history.js';
import type { Observation } from '../../schemas/observation.js';
import { accepts, type Exchanges, likelyType, type Routing, walk, type TimedBinding } from './route-walk.js';
import { addTo, closure, type Containers, removeFrom } from '../../base/sets.js';

export interface Route {
  exchange: string;
  routingKey: string;
  /** The `detail` of the `sent` observation, which `readEnvelope` parses. */
  envelope?: string;
}

/** The number of routes that are remembered is limited, because an application may put an id in every routing key. */
export const maxLearntRoutes = 100_000;
export const delayedType = 'x-delayed-message';

/**
 * A model of the broker's exchanges and bindings, which works out the queues that a message was routed to. It
 * learns from the declarations that adapters observe. It also learns from deliveries, which reveal bindings that
 * were made before anyone was watching. Observations may arrive in any order, so it keeps the time at which each
 * binding was made and removed, and each question says when the message was sent.
 */
export class RoutingModel {
  readonly #types = new Map([
    ['amq.direct', 'direct'],
    ['amq.fanout', 'fanout'],
    ['amq.topic', 'topic'],
    ['amq.headers', 'headers'],
    ['amq.match', 'headers'],
  ]);
  /** For each delayed-message exchange, the type by which it routes once the delay is over. */
  readonly #delayedTypes = new Map<string, string>();
  readonly #alternates = new Map<string, string>();
  readonly #policyAlternates = new Map<string, string>();
  readonly #exchangeChanges = new Map<string, PresenceChange[]>();
  readonly #queueDeletions = new Map<string, PresenceChange[]>();
  readonly #toQueues = new Bindings();
  readonly #toExchanges = new Bindings();
  /** For each exchange and routing key, the queues that have delivered a message which was published with them. */
  readonly #deliveringQueues = new Map<string, Set<string>>();
  /**
   * The routes on which some message had CC or BCC keys. A delivery shows only the main routing key, so on these
   * routes it does not prove a binding for that key.
   */
  readonly #routesWithCc = new Set<string>();
  /** The exchanges of which `forget` has dropped a binding, so that our list of their bindings is incomplete. */
  readonly #partlyKnown = new Set<string>();
  readonly #corrected: RoutingTime['corrected'];
  readonly conditions = new HeaderConditions();
  /**
   * The latest time at which a delayed-message exchange will release a message, by the clock of that message's
   * sender.
   */
  lastDueMs = -Infinity;

  /** `corrected` converts a time from one incarnation's clock to the common clock on which spans are given. */
  constructor(corrected: (clock: string, timeMs: number) => number = (_, timeMs) => timeMs) {
    this.#corrected = (change) => ({ ...change, atMs: corrected(change.clock, change.atMs) });
  }

  /** The state that the Tool's checkpoint stores. The keys are part of the stored format, and must not change. */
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

  /**
   * Updates the model from one observation. `clock` names the incarnation (one start of one process) that made it.
   */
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

  protected forgetRemoved(): void {
    const isDeleted = (exchange: string): boolean => this.isMissing(exchange);
    for (const bindings of [this.#toQueues, this.#toExchanges]) bindings.forgetRemoved(isDeleted);
    const byExchange = [
      this.#types,
      this.#delayedTypes,
      this.#alternates,
      this.#exchangeChanges,
      this.#partlyKnown,
    ];
    for (const exchange of this.#exchangeChanges.keys())
      if (!this.hasQueuesBehind(exchange)) for (const known of byExchange) known.delete(exchange);
  }

  /** The bindings that the queue has now. */
  bindingsOf(queue: string): Binding[] {
    const moment = { span: afterAllChanges, isComplete: false, corrected: this.#corrected };
    return this.#toQueues
      .to(queue)
      .filter((binding) => this.#presenceOf(binding, true, moment).presence !== 'no');
  }

  /** The bindings between exchanges that exist now. An alternate exchange counts as bound with an empty routing key. */
  get exchangeBindings(): Binding[] {
    const moment = { span: afterAllChanges, isComplete: false, corrected: this.#corrected };
    const bound = [...this.#toExchanges.targets.keys()].flatMap((name) => this.#toExchanges.from(name));
    const alternates = [...new Map([...this.#policyAlternates, ...this.#alternates])];
    return [
      ...bound.filter((binding) => this.#presenceOf(binding, false, moment).presence !== 'no'),
      ...alternates.map(([exchange, target]) => ({ exchange, target, routingKey: '', condition: '' })),
    ];
  }

  typeOf(exchange: string): string | undefined {
    return this.#types.get(exchange);
  }

  /** Whether the latest observation of the exchange is its deletion. */
  isMissing(exchange: string): boolean {
    return this.#exchangeChanges.get(exchange)?.at(-1)?.isThere === false;
  }

  /** When an application last deleted the queue, if one did. */
  deletedAtMs(queue: string): number | undefined {
    const last = this.#queueDeletions.get(queue)?.at(-1);
    return last && this.#corrected(last).atMs;
  }

  /**
   * Whether we saw the exchange declared, and have forgotten no binding behind it. Only then does a route with no
   * queue show that a message was unroutable.
   */
  knows({ exchange }: Pick<Route, 'exchange'>): boolean {
    return exchange === '' || (this.#types.has(exchange) && !this.#reachesPartlyKnown(exchange));
  }

  hasQueuesBehind(exchange: string): boolean {
    return exchange === '' || this.#toQueues.targets.has(exchange) || this.#toExchanges.targets.has(exchange);
  }

  /** The queues that a message on this route may go to now. */
  queuesOf(route: Route): string[] {
    const { sure, maybe } = this.routingOf(route, afterAllChanges, false);
    return [...sure, ...maybe].sort();
  }

  /** Whether a message on this route may pass this binding. */
  mayPass(route: Route, binding: Binding): boolean {
    const envelope = readEnvelope(route.envelope);
    const type = this.#routingTypeOf(binding.exchange) ?? likelyType(binding);
    return (
      accepts(type, binding, [route.routingKey, ...envelope.cc], envelope) !== 'no' &&
      this.routingOf(route, afterAllChanges, false).exchanges.includes(binding.exchange)
    );
  }

  /**
   * Where a message on this route went, if it was routed within `span`. `isComplete` says that all of the broker's
   * bindings are known. The result is the same for all spans that begin at `steadyFromMs` or later, so a caller may
   * cache it for those.
   */
  routingOf(route: Route, span: TimeSpan, isComplete: boolean): Routing & { steadyFromMs: number } {
    const envelope = readEnvelope(route.envelope);
    const moment = { span, isComplete, corrected: this.#corrected };
    let steadyFromMs = -Infinity;
    const way = (binding: Binding, isToQueue: boolean): TimedBinding => ({
      exchange: binding.exchange,
      target: binding.target,
      routingKey: binding.routingKey,
      condition: binding.condition,
      isToQueue,
      presence: () => {
        const found = this.#presenceOf(binding, isToQueue, moment);
        steadyFromMs = Math.max(steadyFromMs, found.steadyFromMs);
        return found.presence;
      },
    });
    const broker: Exchanges = {
      typeOf: (name) => this.#routingTypeOf(name),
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
    // Some queues delivered messages of this route through a binding that we never saw. If the exchange routes by
    // key alone, that binding takes every message of the route. Otherwise it may take only some.
    const isByKey =
      ['direct', 'fanout', 'topic', undefined].includes(broker.typeOf(route.exchange)) &&
      !this.#routesWithCc.has(routeName(route));
    if (!isByKey) return { ...routing, maybe: [...routing.maybe, ...unseen], steadyFromMs };
    const direct = walk(route.exchange, route.routingKey, envelope, {
      ...broker,
      alternateOf: () => undefined,
    });
    return { ...direct, sure: [...direct.sure, ...unseen].sort(), steadyFromMs };
  }

  /**
   * The queues that have delivered messages of this route, although no binding that we ever observed leads to them.
   */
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

  #routingTypeOf(exchange: string): string | undefined {
    return exchange === '' ? 'direct' : (this.#delayedTypes.get(exchange) ?? this.#types.get(exchange));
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

function record(changes: Map<string, PresenceChange[]>, name: string, change: PresenceChange): void {
  changes.set(name, withChange(changes.get(name), change));
}
