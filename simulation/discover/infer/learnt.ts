// Gathers what the traffic shows of the events, once it is decided how they are followed.
import { InputError } from '../../../base/errors.js';
import { groupBy } from '../../../base/sets.js';
import { counted } from '../../../base/text.js';
import { workloadComponent } from '../../../schemas/routing.js';
import type { SeenMessage, Traffic } from '../watch/traffic.js';
import type { WatchPlan } from '../watch/watch.js';
import { hopInWords, keylessHops } from './choice.js';
import { type Followed, followByKey, followByTime, writesByTarget } from './events.js';
import type { Key } from './key.js';
import type { Origin } from './origin.js';
import { withDrains } from './outside.js';
import { freshFieldsOf, type Samples, samplesOf, variedEntries } from './workload.js';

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

/** Whether the first messages came from the drive or from samples, and not from a part of the application. */
export const isDriven = ({ sources }: Origin, { drive }: WatchPlan): boolean =>
  sources.every((name) => name === drive || name === workloadComponent);

/** Why a workload can't send the events in place of their sources. Undefined if it can. */
function obstacleTo(origin: Origin, key: Key, plan: WatchPlan): string | undefined {
  const lacking = origin.first.length - key.entries.size;
  // Requests without the key may be what the others build on, such as those that log in or make a customer.
  const isIncomplete =
    lacking > 0.1 * origin.first.length &&
    origin.first.some(({ request }) => request) &&
    plan.drive !== undefined;
  const beginsWithSeveral =
    key.later.filter(({ item }) => origin.first.includes(item)).length > 0.2 * key.entries.size;
  return (
    origin.obstacle ??
    (beginsWithSeveral
      ? 'an event begins with several messages'
      : isIncomplete
        ? 'only some of its requests have the key'
        : undefined)
  );
}

export function learntByKey(watched: Traffic, plan: WatchPlan, origin: Origin, key: Key): Learnt {
  const { protocols, writes, cutoffMs } = watched;
  const entries = new Set(key.entries.values());
  // An output in which the key has no one place, as in the results of Celery's chains, could not be followed.
  const places = groupBy(key.later, ({ item }) => item.queues.join());
  const followable = key.later.filter(
    ({ item, place }) =>
      item.deliveries.length > 0 || places.get(item.queues.join())?.every((other) => other.place === place),
  );
  const { traffic, drains, drained } = withDrains(
    [...entries, ...followable.map(({ item }) => item)],
    watched,
    entries,
  );
  const drainedKey = { ...key, later: key.later.map((match) => ({ ...match, item: drained(match.item) })) };
  const followed = followByKey(drainedKey, writesByTarget(writes, protocols), protocols, cutoffMs);
  const doubts = keylessHops(key, origin).others.map(
    (hop) =>
      `The key is not in ${hopInWords(hop)} (${counted(hop.length, 'message')}), so that is not followed.`,
  );
  const lacking = origin.first.length - key.entries.size;
  const obstacle = obstacleTo(origin, key, plan);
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
    key: drainedKey,
    followed,
    samples,
    drains,
    doubts,
  };
}

/** For traffic in which the workload sent one event at a time, with new values in the `fresh` fields. */
export function learntByTime(watched: Traffic, plan: WatchPlan, origin: Origin, fresh: string[]): Learnt {
  const { protocols, writes, messages } = watched;
  const [first, later] = [true, false].map((isFirst) =>
    messages.filter(({ from }) => (from === workloadComponent) === isFirst),
  ) as [SeenMessage[], SeenMessage[]];
  const { traffic, drains, drained } = withDrains(messages, watched, new Set(first));
  const followed = followByTime(first, later.map(drained), writesByTarget(writes, protocols), protocols);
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
