import type { Binding } from './bindings.js';
import type { Envelope } from './envelope.js';
import { conditionId } from './header-conditions.js';
import type { Presence } from './history.js';
import { matchesTopic } from './topic.js';

/** The queues that a message was routed to, according to our model of the broker. */
export interface Routing {
  /** The queues that it certainly reached. Only these may be used as proof that a message was lost. */
  sure: string[];
  /**
   * The queues that it may have reached. That depends on a hash, on headers that were not tested, or on a binding
   * that was changing at the time.
   */
  maybe: string[];
  /** The queues that it would have reached if their binding had existed at the time. */
  missed: string[];
  /**
   * True if it passed an exchange that gives each message to only one binding, such as a consistent-hash exchange.
   */
  picksOne: boolean;
  /** True if it passed an exchange that may hold it for the time in its `x-delay` header. */
  isDelayed: boolean;
  /** Set if no binding of `exchange` matched, so that the message went to its alternate exchange. */
  detour: { exchange: string; alternate: string } | undefined;
  /** The exchanges that it passed, or may have passed. */
  exchanges: string[];
}

/** A binding that can say whether it existed when the message was routed. */
export interface TimedBinding extends Binding {
  isToQueue: boolean;
  presence: () => Presence;
}

/** What `walk` needs to know about the broker's exchanges. */
export interface Exchanges {
  /** Returns undefined if no declaration of the exchange was observed. */
  typeOf(exchange: string): string | undefined;
  isDelayed(exchange: string): boolean;
  alternateOf(exchange: string): string | undefined;
  bindingsFrom(exchange: string): TimedBinding[];
}

const singleTargetTypes = new Set(['x-consistent-hash', 'x-modulus-hash', 'x-random', 'x-local-random']);
const strength: Record<Presence, number> = { no: 0, maybe: 1, yes: 2 };
const weaker = (a: Presence, b: Presence): Presence => (strength[a] < strength[b] ? a : b);
const when = (isSo: boolean): Presence => (isSo ? 'yes' : 'no');

/**
 * Guesses the type of an exchange whose declaration was not observed, from one of its bindings. A routing key that
 * is a number suggests a consistent-hash exchange, where the key is a weight.
 */
export function likelyType({ routingKey, condition }: Binding): string {
  if (condition !== '') return 'headers';
  return routingKey === '' ? 'fanout' : /^\d+$/.test(routingKey) ? 'x-consistent-hash' : 'topic';
}

export function accepts(
  type: string,
  binding: Binding,
  keys: readonly string[],
  { met, unmet }: Envelope,
): Presence {
  switch (type) {
    case 'fanout':
      return 'yes';
    case 'direct':
      return when(keys.includes(binding.routingKey));
    case 'topic':
      return when(keys.some((key) => matchesTopic(binding.routingKey, key)));
    case 'headers':
      // A binding that the sender did not test is in neither list, and may or may not match. That includes one with
      // no arguments, since its adapter may simply not report them.
      if (met.includes(conditionId(binding.condition))) return 'yes';
      return unmet.includes(conditionId(binding.condition)) ? 'no' : 'maybe';
    default:
      return 'maybe';
  }
}

/**
 * Routes a message as RabbitMQ does. Each exchange tests its bindings against all of the message's routing keys,
 * and passes the message to its alternate exchange only if none matches. If several paths lead to a queue, the most
 * certain one counts.
 */
export function walk(start: string, routingKey: string, envelope: Envelope, broker: Exchanges): Routing {
  const keys = [routingKey, ...envelope.cc];
  const [queues, exchanges] = [new Map<string, Presence>(), new Map<string, Presence>()];
  const routing: Pick<Routing, 'picksOne' | 'isDelayed' | 'detour'> = {
    picksOne: false,
    isDelayed: false,
    detour: undefined,
  };
  // Records how certain it is that the message reached `name`. Returns false if it was at least that certain
  // before.
  const raise = (known: Map<string, Presence>, name: string, presence: Presence): boolean => {
    const before = known.get(name);
    if (before !== undefined && strength[before] >= strength[presence]) return false;
    known.set(name, presence);
    return true;
  };

  const pending: [string, Presence][] = [[start, 'yes']];
  for (const [exchange, arrival] of pending) {
    if (!raise(exchanges, exchange, arrival)) continue;
    if (arrival !== 'no' && (envelope.delayMs ?? 0) > 0) routing.isDelayed ||= broker.isDelayed(exchange);
    const taken: Presence[] = [];
    for (const binding of broker.bindingsFrom(exchange)) {
      const type = broker.typeOf(exchange) ?? likelyType(binding);
      const match = accepts(type, binding, keys, envelope);
      if (match === 'no') continue;
      const presence = binding.presence();
      routing.picksOne ||= singleTargetTypes.has(type);
      // We can't tell which binding such an exchange picks, but it always picks one, so its alternate is not used.
      taken.push(singleTargetTypes.has(type) ? presence : weaker(match, presence));
      const onward = weaker(arrival, weaker(match, presence));
      if (binding.isToQueue) raise(queues, binding.target, onward);
      else pending.push([binding.target, onward]);
    }
    const alternate = broker.alternateOf(exchange);
    if (alternate === undefined || taken.includes('yes')) continue;
    const onward = weaker(arrival, taken.includes('maybe') ? 'maybe' : 'yes');
    if (onward === 'yes') routing.detour ??= { exchange, alternate };
    pending.push([alternate, onward]);
  }

  const namesIn = (known: Map<string, Presence>, ...wanted: Presence[]): string[] =>
    [...known].flatMap(([name, presence]) => (wanted.includes(presence) ? [name] : [])).sort();
  return {
    ...routing,
    sure: namesIn(queues, 'yes'),
    maybe: namesIn(queues, 'maybe'),
    missed: namesIn(queues, 'no'),
    exchanges: namesIn(exchanges, 'yes', 'maybe'),
  };
}
