import { InputError } from '../../base/errors.js';
import { groupBy } from '../../base/sets.js';
import { counted, plain } from '../../base/text.js';
import { workloadComponent } from '../../schemas/routing.js';
import { type Followed, followByKey, followByTime, writesByTarget } from './infer/events.js';
import { listed } from './infer/inference.js';
import { inferKey, isReplayable, type Key, statedKey } from './infer/key.js';
import { type Origin, originsOf } from './infer/origin.js';
import { addDrains, withoutDeliveriesTo } from './infer/outside.js';
import { freshFieldsOf, type Samples, samplesOf, variedEntries } from './infer/workload.js';
import type { SeenMessage, Traffic } from './watch/traffic.js';
import { neverConnected } from './watch/start.js';
import type { WatchPlan } from './watch/watch.js';

/** What was learnt of an application's events. */
export interface Learnt {
  traffic: Traffic;
  /** The components that make traffic and end, and are to stay in the scenario. */
  jobs: readonly string[];
  /** The sources in whose place the workload sends. */
  replaced: readonly string[];
  origin: Origin;
  /** Undefined if events are to be sent one at a time. */
  key: Key | undefined;
  followed: Followed;
  /** Undefined if the sources have to send the events themselves. */
  samples: Samples | undefined;
  /** The components that are added to read the application's output, each with its queue. */
  drains: ReadonlyMap<string, string>;
  doubts: string[];
}

export type Watch = (plan: WatchPlan) => Promise<Traffic>;

const eventsSentSingly = 20;

/** The messages that a component sent to a consumer for most of the events that it got, and in which the key is not. */
function keylessHops(key: Key, { later }: Origin): { caused: SeenMessage[][]; others: SeenMessage[][] } {
  const keyed = new Set([...key.entries.values(), ...key.later.map(({ item }) => item)]);
  const received = groupBy(
    [...keyed].flatMap(({ deliveries }) => deliveries),
    ({ component }) => component,
  );
  const keyless = later.filter((message) => !keyed.has(message) && message.deliveries.length > 0);
  const hops = [...groupBy(keyless, ({ from, queues }) => JSON.stringify([from, queues])).values()];
  const isCaused = (hop: SeenMessage[]): boolean =>
    2 * hop.length >= (received.get(hop[0]?.from ?? '')?.length ?? Infinity);
  return { caused: hops.filter(isCaused), others: hops.filter((hop) => !isCaused(hop)) };
}

const hopInWords = ([first]: readonly SeenMessage[]): string =>
  `what ${plain(first?.from ?? '')} sends to ${plain(listed(first?.deliveries.map(({ component }) => component) ?? []))}`;

/** A component that has no part in the events is most likely a worker that is talking to another broker. */
function assertAllTookPart({ components, writes, messages, calledPorts }: Traffic, plan: WatchPlan): void {
  for (const [name, { usesBroker, ports, hasFinished, trouble }] of components) {
    const isCalled =
      ports.some((port) => calledPorts.includes(port)) ||
      messages.some(({ deliveries }) => deliveries[0]?.component === name);
    const mayHavePart = isCalled || writes.some(({ component }) => component === name);
    // An API with no broker of its own may rely on a relay, but then that has published.
    const isStuck =
      messages.some(({ deliveries }) => deliveries[0]?.component === name) &&
      messages.every(({ request }) => request);
    if (!usesBroker && !hasFinished && !plan.jobs.includes(name) && (!mayHavePart || isStuck))
      throw neverConnected(name, 'while it was watched', trouble, isStuck);
  }
}

/** Whether the first messages came from the drive or from samples, and not from a part of the application. */
const isDriven = ({ sources }: Origin, { drive }: WatchPlan): boolean =>
  sources.every((name) => name === drive || name === workloadComponent);

function byKey(traffic: Traffic, plan: WatchPlan, origin: Origin, key: Key): Learnt {
  const { protocols, writes, cutoffMs } = traffic;
  const entries = new Set(key.entries.values());
  // An output in which the key has no one place, as in the results of Celery's chains, could not be followed.
  const places = groupBy(key.later, ({ item }) => item.queues.join());
  const followable = key.later.filter(
    ({ item, place }) =>
      item.deliveries.length > 0 || places.get(item.queues.join())?.every((other) => other.place === place),
  );
  const drains = addDrains([...entries, ...followable.map(({ item }) => item)], traffic, entries);
  const followed = followByKey(key, writesByTarget(writes, protocols), protocols, cutoffMs);
  const doubts = keylessHops(key, origin).others.map(
    (hop) =>
      `The key is not in ${hopInWords(hop)} (${counted(hop.length, 'message')}), so that is not followed.`,
  );
  const lacking = origin.first.length - key.entries.size;
  // Requests without the key may be what the others build on, such as those that log in or make a customer.
  const isIncomplete =
    lacking > 0.1 * origin.first.length &&
    origin.first.some(({ request }) => request) &&
    plan.drive !== undefined;
  const beginsWithSeveral =
    key.later.filter(({ item }) => origin.first.includes(item)).length > 0.2 * entries.size;
  const obstacle =
    origin.obstacle ??
    (beginsWithSeveral
      ? 'an event begins with several messages'
      : isIncomplete
        ? 'only some of its requests have the key'
        : undefined);
  if (obstacle !== undefined && plan.replay)
    throw new InputError(
      `A workload can't send these samples, since ${obstacle}. Give --drive a command that sends them.`,
    );
  if (lacking > 0 && obstacle === undefined)
    doubts.push(
      `${lacking} of the ${origin.first.length} first messages lack the key or repeat one, and are left out of the workload.`,
    );
  const samples =
    obstacle === undefined
      ? samplesOf(
          variedEntries(followed.events),
          freshFieldsOf([...key.entries.values()], key),
          isDriven(origin, plan),
        )
      : undefined;
  const replaced = samples ? origin.sources : [];
  return {
    traffic,
    jobs: plan.jobs.filter((name) => !replaced.includes(name)),
    replaced,
    origin: { ...origin, obstacle },
    key,
    followed,
    samples,
    drains,
    doubts,
  };
}

/** Sends the first messages again, one at a time, so that all which follows each is known to be its work. */
async function oneAtATime(watch: Watch, plan: WatchPlan, origin: Origin): Promise<Learnt> {
  const fresh = freshFieldsOf(origin.first, undefined);
  const { samples, to } = samplesOf(origin.first, fresh, isDriven(origin, plan));
  const components = Object.entries(plan.system.components).filter(
    ([name]) => !origin.sources.includes(name) && !plan.jobs.includes(name),
  );
  const traffic = await watch({
    ...plan,
    system: { ...plan.system, components: Object.fromEntries(components) },
    jobs: [],
    replay: { samples, workload: { to, fresh, count: eventsSentSingly, oneAtATime: true } },
  });
  const { protocols, writes, messages } = traffic;
  const [first, later] = [true, false].map((isFirst) =>
    messages.filter(({ from }) => (from === workloadComponent) === isFirst),
  ) as [SeenMessage[], SeenMessage[]];
  const drains = addDrains(messages, traffic, new Set(first));
  const followed = followByTime(first, later, writesByTarget(writes, protocols), protocols);
  return {
    traffic,
    jobs: [],
    replaced: origin.sources,
    origin,
    key: undefined,
    followed,
    samples: samplesOf(variedEntries(followed.events), fresh, isDriven(origin, plan)),
    drains,
    doubts: [],
  };
}

/** Watches the application, and finds how its events can be followed. Throws an InputError if they can't be. */
export async function learn(
  watch: Watch,
  given: WatchPlan,
  keySource: string | undefined,
  say: (line: string) => void,
): Promise<Learnt> {
  let [plan, traffic] = [given, await watch(given)];
  const finished = [...traffic.components].filter(
    ([name, { hasFinished }]) => hasFinished && !plan.jobs.includes(name),
  );
  const producers = finished
    .filter(([name]) => traffic.messages.some(({ from }) => from === name))
    .map(([name]) => name);
  if (producers.length > 0) {
    // It may have sent its events before the consumers were there.
    say(`${listed(producers)} published and ended. Starting again, with that after the others`);
    plan = { ...plan, jobs: [...plan.jobs, ...producers] };
    traffic = await watch(plan);
  }
  assertAllTookPart(traffic, plan);

  const drivers = [...plan.jobs, ...(plan.replay ? [workloadComponent] : [])];
  if (plan.drive !== undefined && traffic.components.get(plan.drive)?.queues.length) {
    const replayed = withoutDeliveriesTo(traffic, plan.drive);
    if (originsOf(replayed, drivers)[0]?.obstacle === undefined) {
      traffic = replayed;
      traffic.topology.forgetConsumers(new Set([plan.drive]));
      traffic.components.get(plan.drive)?.queues.splice(0);
    }
  }
  const origins = originsOf(traffic, drivers);
  const writes = writesByTarget(traffic.writes, traffic.protocols).map((target) => target.writes);
  let why = 'no id differs between the first messages, and --key names no other field';
  for (const origin of origins) {
    const { first, later } = origin;
    const evidence = {
      first,
      later,
      writes,
    };
    const key = keySource === undefined ? inferKey(evidence) : statedKey(keySource, evidence);
    const [gap] = key ? keylessHops(key, origin).caused : [];
    const isUsable = key && (isReplayable(key) || origin.obstacle !== undefined);
    if (key && isUsable && !gap) return byKey(traffic, plan, origin, key);
    if (gap) why = `no value of the first messages comes again in ${hopInWords(gap)}`;
    if (gap && keySource !== undefined)
      throw new InputError(
        `--key: Its values are not in ${hopInWords(gap)}. Leave it out, to have a key looked for.`,
      );
  }
  const origin = origins.find(
    ({ first, obstacle }) => obstacle === undefined && !first.some(({ request }) => request),
  );
  if (!origin) {
    const obstacle = origins.at(-1)?.obstacle ?? 'they enter by HTTP';
    throw new InputError(
      `The events have no key: ${why}. Nor can they be sent one at a time, since ${plain(obstacle)}. Give --samples for the first queue, or put an id in each message.`,
    );
  }
  say(`The events have no key: ${why}. Starting again, to send them one at a time`);
  return oneAtATime(watch, plan, origin);
}
