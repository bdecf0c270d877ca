// Decides where events begin, and whether they are followed by a key or sent one at a time.
import { InputError } from '../../../base/errors.js';
import { groupBy } from '../../../base/sets.js';
import { plain } from '../../../base/text.js';
import { workloadComponent } from '../../../schemas/routing.js';
import type { SeenMessage, Traffic } from '../watch/traffic.js';
import type { WatchPlan } from '../watch/watch.js';
import { writesByTarget } from './events.js';
import { listed } from './inference.js';
import { inferKey, isReplayable, type Key, statedKey } from './key.js';
import { type Origin, originsOf } from './origin.js';
import { withoutDeliveriesTo } from './outside.js';

export type Choice = { origin: Origin; key: Key } | { origin: Origin; whyKeyless: string };

/** The messages that a component sent to a consumer for most of the events that it got, and in which the key is not. */
export function keylessHops(
  key: Key,
  { later }: Origin,
): { caused: SeenMessage[][]; others: SeenMessage[][] } {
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

export const hopInWords = ([first]: readonly SeenMessage[]): string =>
  `what ${plain(first?.from ?? '')} sends to ${plain(listed(first?.deliveries.map(({ component }) => component) ?? []))}`;

/** The ways to see where events begin. If a workload can take the drive's place, the traffic is as it would then be. */
export function originsIn(
  watched: Traffic,
  { jobs, replay, drive }: WatchPlan,
): { traffic: Traffic; origins: Origin[] } {
  const drivers = [...jobs, ...(replay ? [workloadComponent] : [])];
  if (drive !== undefined && watched.components.get(drive)?.queues.length) {
    const traffic = withoutDeliveriesTo(watched, drive);
    const origins = originsOf(traffic, drivers);
    if (origins[0]?.obstacle === undefined) return { traffic, origins };
  }
  return { traffic: watched, origins: originsOf(watched, drivers) };
}

/** `keySource` is the expression of `--key`. Throws an InputError if the events can't be followed in either way. */
export function choiceOf(
  traffic: Traffic,
  origins: readonly Origin[],
  keySource: string | undefined,
): Choice {
  const writes = writesByTarget(traffic.writes, traffic.protocols).map((target) => target.writes);
  let why = 'no id differs between the first messages, and --key names no other field';
  for (const origin of origins) {
    const { first, later } = origin;
    const evidence = { first, later, writes };
    const key = keySource === undefined ? inferKey(evidence) : statedKey(keySource, evidence);
    const [gap] = key ? keylessHops(key, origin).caused : [];
    const isUsable = key && (isReplayable(key) || origin.obstacle !== undefined);
    if (key && isUsable && !gap) return { origin, key };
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
  return { origin, whyKeyless: why };
}
