import { InputError } from '../../../base/errors.js';
import { groupBy } from '../../../base/sets.js';
import { counted, plain } from '../../../base/text.js';
import { workloadComponent } from '../../../schemas/routing.js';
import { isTemporary, type SeenMessage, type Traffic } from '../watch/traffic.js';
import { listed } from './inference.js';

/** The messages with which events begin, and all the others. */
export interface Origin {
  first: SeenMessage[];
  later: SeenMessage[];
  /** Who sent the first ones. */
  sources: string[];
  /** Why a workload could not send the first ones in place of their sources. Undefined if it can. */
  obstacle: string | undefined;
}

export const leastEvents = 10;

function obstacleTo(
  first: readonly SeenMessage[],
  sources: readonly string[],
  { components, messages, writes }: Traffic,
): string | undefined {
  const others = [...components]
    .filter(([name]) => !sources.includes(name))
    .map(([, { declared }]) => declared);
  const destinations = new Set(first.map(({ request }) => request?.url.origin));
  for (const name of sources.filter((each) => each !== workloadComponent)) {
    const { declared = [], ports = [] } = components.get(name) ?? {};
    if (ports.length > 0) return `${name} makes the keys of the events itself`;
    if (messages.some(({ deliveries }) => deliveries.some(({ component }) => component === name)))
      return `${name} also gets messages`;
    if (writes.some(({ component }) => component === name)) return `${name} also writes to a store`;
    const needed = [...declared].filter((each) => !isTemporary((JSON.parse(each) as string[])[1] ?? ''));
    if (needed.some((each) => !others.some((theirs) => theirs.has(each))))
      return `only ${name} declares a part of the topology`;
  }
  return destinations.size > 1 ? 'the events enter at several addresses' : undefined;
}

function originOf(first: SeenMessage[], all: readonly SeenMessage[], traffic: Traffic): Origin {
  const [own, sources] = [new Set(first), [...new Set(first.map(({ from }) => from))]];
  return {
    first,
    later: all.filter((message) => !own.has(message)),
    sources,
    obstacle: obstacleTo(first, sources, traffic),
  };
}

/** The messages that were sent before their sender had got any, and the later ones from it to the same queues. */
function unpromptedIn(messages: readonly SeenMessage[]): SeenMessage[] {
  const deliveries = groupBy(
    messages.flatMap((message) => message.deliveries),
    ({ component }) => component,
  );
  return [
    ...groupBy(messages, ({ from, exchange, queues }) => JSON.stringify([from, exchange, queues])).values(),
  ]
    .filter(([first]) => first && !deliveries.get(first.from)?.some(({ atMs }) => atMs <= first.atMs))
    .flat()
    .sort((a, b) => a.atMs - b.atMs);
}

function tooLittle(
  count: number,
  { components, refusedRequests = new Map<number, number>() }: Traffic,
  drivers: readonly string[],
): InputError {
  const refused = [...refusedRequests].map(
    ([status, times]) => `${counted(times, 'request')} got the status ${status}`,
  );
  const silent = count === 0 ? drivers.flatMap((name) => components.get(name)?.trouble ?? []) : [];
  const advice =
    drivers.length === 0
      ? 'Give --drive a command that makes traffic, give --samples, or watch for longer with --for.'
      : count === 0
        ? "It must send to the application's HTTP port, or to the broker at an address from .env or $AMQP_URL."
        : 'Have it send more, with every kind of event among them.';
  return new InputError(
    [
      `There was too little traffic to learn from: ${counted(count, 'event')}${drivers.length > 0 ? ` from ${plain(listed(drivers))}` : ''}, and it takes ${leastEvents}.`,
      ...(refused.length > 0 ? [`${listed(refused)}.`] : []),
      ...silent.map((trouble) => `${trouble}\n`),
      advice,
    ]
      .join(' ')
      .replace('\n ', '\n'),
  );
}

/**
 * The ways to see where events begin, the better one first. They begin with what the `drivers` send. If that is HTTP, they
 * may instead begin where the API publishes, as when it makes its own keys. Throws if there are too few.
 */
export function originsOf(traffic: Traffic, drivers: readonly string[]): Origin[] {
  const { messages } = traffic;
  const published = messages.filter(({ request }) => !request);
  const driven = unpromptedIn(messages).filter(({ from }) => drivers.includes(from));
  const isSentByUs = drivers.includes(workloadComponent);
  const origins = [
    originOf(driven, messages, traffic),
    ...(isSentByUs || driven.some(({ request }) => !request)
      ? []
      : [originOf(unpromptedIn(published), published, traffic)]),
  ];
  const enough = origins.filter(({ first }) => first.length >= leastEvents);
  if (enough.length === 0)
    throw tooLittle(Math.max(...origins.map(({ first }) => first.length)), traffic, drivers);
  // The API made these messages for requests that a workload could not repeat.
  return enough.map((origin) =>
    origin === origins[0] || drivers.length === 0
      ? origin
      : { ...origin, obstacle: origin.obstacle ?? 'it does not send the first messages itself' },
  );
}
