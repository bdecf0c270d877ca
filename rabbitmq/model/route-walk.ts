import type { Binding } from './bindings.js';
import type { Envelope } from './envelope.js';
import { conditionId } from './header-conditions.js';
import type { Presence } from './history.js';
import { matchesTopic } from './topic.js';

/** Where a message went. Only `sure` can convict. */
export interface Routing {
  sure: string[];
  /** It depends on a hash, on headers that its sender could not test, or on a binding that was just changing. */
  maybe: string[];
  /** It would have gone to these, had their binding been there at the time. */
  missed: string[];
  /** An exchange on the way gives each message to just one of its bindings. */
  picksOne: boolean;
  /** An exchange on the way may hold it for the time in its `x-delay` header. */
  isDelayed: boolean;
  /** No binding of `exchange` matched, so that it went to `alternate`. */
  detour: { exchange: string; alternate: string } | undefined;
  /** Those that it came to. */
  exchanges: string[];
}

/** A binding, with whether it was there when the message came. */
export interface TimedBinding extends Binding {
  isToQueue: boolean;
  presence: () => Presence;
}

/** What the walk needs to know of the exchanges. */
export interface Exchanges {
  /** Undefined for an exchange that nobody was seen to declare. */
  typeOf(exchange: string): string | undefined;
  isDelayed(exchange: string): boolean;
  alternateOf(exchange: string): string | undefined;
  bindingsFrom(exchange: string): TimedBinding[];
}

const singleTargetTypes = new Set(['x-consistent-hash', 'x-modulus-hash', 'x-random', 'x-local-random']);
const strength: Record<Presence, number> = { no: 0, maybe: 1, yes: 2 };
const weaker = (a: Presence, b: Presence): Presence => (strength[a] < strength[b] ? a : b);
const when = (isSo: boolean): Presence => (isSo ? 'yes' : 'no');

/** What the look of a binding says of an exchange that nobody was seen to declare. A hash exchange is bound by weight. */
function likelyType({ routingKey, condition }: Binding): string {
  if (condition !== '') return 'headers';
  return routingKey === '' ? 'fanout' : /^\d+$/.test(routingKey) ? 'x-consistent-hash' : 'topic';
}

function accepts(type: string, binding: TimedBinding, keys: readonly string[], { met, unmet }: Envelope): Presence {
  switch (type) {
    case 'fanout':
      return 'yes';
    case 'direct':
      return when(keys.includes(binding.routingKey));
    case 'topic':
      return when(keys.some((key) => matchesTopic(binding.routingKey, key)));
    case 'headers':
      // A binding with no arguments may come from an adapter that does not report them, and so stays in doubt.
      if (met.includes(conditionId(binding.condition))) return 'yes';
      return unmet.includes(conditionId(binding.condition)) ? 'no' : 'maybe';
    default:
      return 'maybe';
  }
}

/**
 * Routes a message as RabbitMQ does. Each exchange is visited once, with all of the message's keys, and hands it to
 * its alternate only if none of its own bindings match. A queue is as certain as the most certain way to it.
 */
export function walk(start: string, routingKey: string, envelope: Envelope, broker: Exchanges): Routing {
  const keys = [routingKey, ...envelope.cc];
  const [queues, exchanges] = [new Map<string, Presence>(), new Map<string, Presence>()];
  const routing: Pick<Routing, 'picksOne' | 'isDelayed' | 'detour'> = {
    picksOne: false,
    isDelayed: false,
    detour: undefined,
  };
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
      // An exchange that picks one binding always finds one.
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
