// Finds the cycles in what an application has declared. It follows routing keys, so two routes that only share their
// exchanges are no cycle.
import { byText } from '../../base/sets.js';
import { afterAllChanges } from './history.js';
import type { Routing } from './route-walk.js';
import { delayedType, type Route } from './router.js';
import type { Topology } from './topology.js';

export interface DeadLetterCycle {
  /**
   * `drops`: each queue dead-letters by itself, through a TTL or a length limit. RabbitMQ drops a message that returns to
   * a queue in this way, unless it was rejected on the way.
   *
   * `spins`: no queue makes a message wait, so one that is rejected comes straight back, with no limit.
   */
  kind: 'drops' | 'spins';
  /** In the order in which a message passes them. The last dead-letters into the first. */
  queues: string[];
}

/** A queue, and the route on which it dead-letters some message. */
interface Hop extends Route {
  queue: string;
}

const maxCycles = 20;

/** Gives a function that routes a message by the topology as it is now, and remembers its answers. */
function routerOf(topology: Topology): (route: Route) => Routing {
  const known = new Map<string, Routing>();
  return ({ exchange, routingKey }) => {
    const name = `${exchange}\0${routingKey}`;
    const routing = known.get(name) ?? topology.routingOf({ exchange, routingKey }, afterAllChanges, false);
    known.set(name, routing);
    return routing;
  };
}

/** The queues on the shortest way from this hop back to itself, if there is one. */
function wayBack(start: Hop, onward: (hop: Hop) => Hop[]): string[] | undefined {
  const nameOf = ({ queue, routingKey }: Hop): string => `${queue}\0${routingKey}`;
  const ways = new Map([[nameOf(start), { hop: start, queues: [start.queue] }]]);
  for (const { hop, queues } of ways.values())
    for (const next of onward(hop)) {
      if (nameOf(next) === nameOf(start)) return queues;
      if (!ways.has(nameOf(next))) ways.set(nameOf(next), { hop: next, queues: [...queues, next.queue] });
    }
  return undefined;
}

/**
 * The cycles of dead-letter routes that can lose a message or keep it going round. A retry loop, in which a consumer
 * rejects into a queue with a TTL, is neither: its rejection keeps RabbitMQ from dropping the message, and the TTL paces it.
 */
export function deadLetterCycles(topology: Topology): DeadLetterCycle[] {
  const route = routerOf(topology);
  const hopOf = (queue: string, routingKey: string): Hop[] => {
    const own = topology.deadLetterRoute(queue, routingKey);
    return own ? [{ queue, ...own }] : [];
  };
  const isAutomatic = ({ queue }: Hop): boolean => {
    const { ttlMs, maxLength, maxBytes, overflow } = topology.settingsOf(queue);
    return ttlMs !== undefined || ((maxLength ?? maxBytes) !== undefined && overflow !== 'reject-publish');
  };
  // A queue that nobody reads may be a delay queue whose messages each carry a TTL.
  const isInstant = (hop: Hop): boolean =>
    topology.consumersOf(hop.queue).length > 0 &&
    !route(hop).exchanges.some((exchange) => topology.typeOf(exchange) === delayedType);

  // A dead letter keeps its routing key unless the queue sets one, so try each key by which a message can get in.
  const starts = [...topology.queues].sort().flatMap((queue) => {
    if (!topology.deadLetterRoute(queue, '')) return [];
    const keys = topology.bindingsOf(queue).map(({ routingKey }) => routingKey);
    return (keys.length > 0 ? keys : [queue]).flatMap((key) => hopOf(queue, key));
  });
  const cycles = new Map<string, DeadLetterCycle>();
  for (const [kind, passes] of [
    ['drops', isAutomatic],
    ['spins', isInstant],
  ] as const) {
    const onward = (hop: Hop): Hop[] =>
      route(hop)
        .sure.flatMap((queue) => hopOf(queue, hop.routingKey))
        .filter(passes);
    for (const start of starts.filter(passes)) {
      const queues = cycles.size < maxCycles ? wayBack(start, onward) : undefined;
      const name = [...new Set(queues)].sort().join('\0');
      if (queues && !cycles.has(name)) cycles.set(name, { kind, queues });
    }
  }
  return [...cycles.values()];
}

/**
 * Each group of exchanges that pass some routing key round among themselves, by bindings or as alternate exchanges. That
 * does no harm, because RabbitMQ takes a message through each exchange only once.
 */
export function exchangeCycles(topology: Topology): string[][] {
  const route = routerOf(topology);
  const cycles = new Map<string, string[]>();
  for (const { exchange, target, routingKey } of topology.exchangeBindings) {
    const reached = (from: string): string[] => route({ exchange: from, routingKey }).exchanges;
    const members = reached(exchange).filter((other) => reached(other).includes(exchange));
    if (members.includes(target) && cycles.size < maxCycles) cycles.set(members.join('\0'), members);
  }
  return [...cycles].sort(([a], [b]) => byText(a, b)).map(([, members]) => members);
}
