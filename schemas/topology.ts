import { Flag, type Observation } from './observation.js';
import { addTo, closure, type Containers, removeFrom } from './sets.js';
import { matchesTopic } from './topic.js';

export interface Route {
  exchange: string;
  routingKey: string;
}

export interface QueueState {
  exists: boolean;
  depth: number;
  consumers: number;
}

type Bindings = Map<string, Map<string, Set<string>>>;

/** Routing keys may hold an id, so there is no end to them. */
const maxLearntRoutes = 100_000;
const queuesPerRound = 25_000;
export const directReplyTo = 'amq.rabbitmq.reply-to';

/** Exchanges, queues, bindings and consumers, as ever declared or as shown by a delivery. */
export class Topology {
  readonly #types = new Map([
    ['amq.direct', 'direct'],
    ['amq.fanout', 'fanout'],
    ['amq.topic', 'topic'],
  ]);
  readonly #alternates = new Map<string, string>();
  readonly #queueBindings: Bindings = new Map();
  readonly #exchangeBindings: Bindings = new Map();
  readonly #deadLetters = new Map<string, Route>();
  readonly #consumers = new Map<string, Set<string>>();
  readonly #learnt = new Map<string, Set<string>>();
  readonly #autoAcked = new Set<string>();
  /** The queues that were used in this round of `forgetIdleQueues`. */
  readonly #used = new Set<string>();
  /** Exchanges with a binding that has been forgotten. */
  readonly #partlyKnown = new Set<string>();
  /** Every queue that was declared, consumed or sent to by name. */
  readonly queues = new Set<string>();
  readonly maxLengths = new Map<string, number>();

  get containers(): Containers {
    return {
      types: this.#types,
      alternates: this.#alternates,
      queueBindings: this.#queueBindings,
      exchangeBindings: this.#exchangeBindings,
      deadLetters: this.#deadLetters,
      consumers: this.#consumers,
      learnt: this.#learnt,
      autoAcked: this.#autoAcked,
      used: this.#used,
      partlyKnown: this.#partlyKnown,
      queues: this.queues,
      maxLengths: this.maxLengths,
    };
  }

  learn(row: Observation): void {
    const { queue, exchange, routingKey } = row;
    if (queue !== '') this.#use(queue);
    if (row.flags & Flag.autoAck) this.#autoAcked.add(queue);
    switch (row.kind) {
      case 'exchangeDeclared':
        this.#types.set(exchange, row.detail);
        if (row.peer !== '') this.#alternates.set(exchange, row.peer);
        return;
      case 'queueDeclared':
        if (row.detail !== '') this.maxLengths.set(queue, Number(row.detail));
        if (row.flags & Flag.deadLetters) this.#deadLetters.set(queue, { exchange, routingKey });
        return;
      case 'queueBound':
        return bind(this.#queueBindings, row, queue);
      case 'exchangeBound':
        return bind(this.#exchangeBindings, row, row.peer);
      case 'sent':
        if (exchange === '' && !(row.flags & Flag.http) && this.queues.size < maxLearntRoutes)
          this.#use(queueNamed(routingKey));
        return;
      case 'received':
        if (exchange !== '' && this.#learnt.size < maxLearntRoutes)
          addTo(this.#learnt, routeName(row), queue);
        return addTo(this.#consumers, queue, row.component);
      case 'consuming':
        return addTo(this.#consumers, queue, row.component);
      default:
    }
  }

  /**
   * For a holder that never stops, as a program may make a queue for each request. Of the queues that were idle for a
   * round, it keeps those that a program has named and that are part of a route.
   */
  forgetIdleQueues(): void {
    if (this.#used.size < queuesPerRound) return;
    const bound = new Set(
      [...this.#queueBindings.values()].flatMap((patterns) =>
        [...patterns.values()].flatMap((queues) => [...queues]),
      ),
    );
    const isKept = (queue: string): boolean =>
      this.#used.has(queue) ||
      (!queue.startsWith('amq.gen-') && (bound.has(queue) || this.#deadLetters.has(queue)));
    const idle = new Set([...this.queues].filter((queue) => !isKept(queue)));
    for (const byQueue of [this.queues, this.#consumers, this.#autoAcked, this.#deadLetters, this.maxLengths])
      for (const queue of idle) byQueue.delete(queue);
    for (const [exchange, patterns] of this.#queueBindings)
      if (removeFrom(patterns, idle)) this.#partlyKnown.add(exchange);
    removeFrom(this.#learnt, idle);
    this.#used.clear();
  }

  consumersOf(queue: string): string[] {
    return [...(this.#consumers.get(queue) ?? [])].sort();
  }

  bindingsOf(queue: string): Route[] {
    return [...this.#queueBindings].flatMap(([exchange, patterns]) =>
      [...patterns].flatMap(([routingKey, queues]) => (queues.has(queue) ? [{ exchange, routingKey }] : [])),
    );
  }

  typeOf(exchange: string): string | undefined {
    return this.#types.get(exchange);
  }

  isAutoAcked(queue: string): boolean {
    return this.#autoAcked.has(queue);
  }

  /** Whether each message on this route goes to all of `queuesOf`, and not to some by its headers or a hash. */
  isPredictable({ exchange }: Route): boolean {
    return ['direct', 'fanout', 'topic', undefined].includes(this.#types.get(exchange));
  }

  /** Whether we saw the exchange declared, so that a route with no queue is known to be a dead end. */
  knows({ exchange }: Route): boolean {
    return exchange === '' || (this.#types.has(exchange) && !this.#reachesPartlyKnown(exchange));
  }

  hasQueuesBehind(exchange: string): boolean {
    return exchange === '' || this.#queueBindings.has(exchange) || this.#exchangeBindings.has(exchange);
  }

  queuesOf(route: Route): string[] {
    if (route.exchange === '') return [queueNamed(route.routingKey)];
    const bound = (bindings: Bindings, exchange: string): string[] =>
      [...(bindings.get(exchange) ?? [])]
        .filter(([pattern]) => this.#accepts(exchange, pattern, route.routingKey))
        .flatMap(([, targets]) => [...targets]);
    const reached = closure([route.exchange], (exchange) => {
      const onward = bound(this.#exchangeBindings, exchange);
      const alternate = this.#alternates.get(exchange);
      const isUnrouted = onward.length + bound(this.#queueBindings, exchange).length === 0;
      return alternate !== undefined && isUnrouted ? [alternate] : onward;
    });
    const declared = [...reached].flatMap((exchange) => bound(this.#queueBindings, exchange));
    return [...new Set([...declared, ...(this.#learnt.get(routeName(route)) ?? [])])].sort();
  }

  /** Where a queue sends what is rejected or expires there. Undefined if it has no dead-letter exchange. */
  deadLetterRoute(queue: string, routingKey: string): Route | undefined {
    const route = this.#deadLetters.get(queue);
    return route && { exchange: route.exchange, routingKey: route.routingKey || routingKey };
  }

  #use(queue: string): void {
    this.queues.add(queue);
    this.#used.add(queue);
  }

  #reachesPartlyKnown(start: string): boolean {
    const onward = (exchange: string): string[] => [
      ...[...(this.#exchangeBindings.get(exchange)?.values() ?? [])].flatMap((targets) => [...targets]),
      this.#alternates.get(exchange) ?? exchange,
    ];
    return [...closure([start], onward)].some((exchange) => this.#partlyKnown.has(exchange));
  }

  #accepts(exchange: string, pattern: string, routingKey: string): boolean {
    const type = this.#types.get(exchange);
    if (type === 'direct') return pattern === routingKey;
    // With the type unknown, an empty pattern is how a fanout is bound.
    if (type === undefined) return pattern === '' || matchesTopic(pattern, routingKey);
    return type !== 'topic' || matchesTopic(pattern, routingKey);
  }
}

const routeName = ({ exchange, routingKey }: Route): string => `${exchange}\0${routingKey}`;

const queueNamed = (routingKey: string): string =>
  routingKey.startsWith(directReplyTo) ? directReplyTo : routingKey;

function bind(bindings: Bindings, { exchange, routingKey }: Route, target: string): void {
  const byPattern = bindings.get(exchange) ?? new Map<string, Set<string>>();
  addTo(byPattern, routingKey, target);
  bindings.set(exchange, byPattern);
}
