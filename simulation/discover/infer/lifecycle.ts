// Turns the ends into the entries of `endsAt`, and gathers the other keys of `lifecycle` that say where events go.
import { byText } from '../../../base/sets.js';
import { plain } from '../../../base/text.js';
import { isTemporary, type Traffic } from '../watch/traffic.js';
import { explanationFor } from './conditions.js';
import { type End, endsOf } from './ends.js';
import type { Followed, SeenEvent, Target } from './events.js';
import { Flow } from './flow.js';
import { examplesOf, type Inference, listed, share } from './inference.js';
import { looseEndsOf } from './loose-ends.js';
import { type Stop, stopsOf } from './stops.js';

export interface Lifecycle {
  endsAt: Inference[];
  mayEndAt: Inference[];
  parked: Inference<string[]> | undefined;
  accepted: Inference | undefined;
  unchecked: Inference[];
  ends: End[];
  /** What the user should look at. */
  doubts: string[];
}

/** One alternative of an entry. `only` narrows it to the events that no other alternative gets. */
interface Alternative {
  end: End;
  only?: string;
}

/** The other ends at which the events that `end` lacks are done instead. Undefined unless those account for all of them. */
function alternativesTo(
  end: End,
  lacking: readonly SeenEvent[],
  ends: readonly End[],
): Alternative[] | undefined {
  const alternatives: Alternative[] = [{ end }];
  let left = lacking;
  const isApart = ({ arrivals }: End): boolean =>
    ![...arrivals.keys()].some((event) => end.arrivals.has(event));
  for (const other of ends
    .filter(({ isLast }) => isLast)
    .sort((a, b) => Number(isApart(b)) - Number(isApart(a)))) {
    if (!left.some((event) => other.arrivals.has(event))) continue;
    const messagesOf = (isWanted: boolean) =>
      [...other.arrivals].flatMap(([event, [first]]) =>
        first && end.arrivals.has(event) !== isWanted ? first.message : [],
      );
    const only = isApart(other) ? undefined : explanationFor(messagesOf(true), messagesOf(false));
    if (!isApart(other) && only === undefined) continue;
    alternatives.push({ end: other, ...(only !== undefined && { only }) });
    left = left.filter((event) => !other.arrivals.has(event));
  }
  return left.length === 0 ? alternatives : undefined;
}

function placeOf(
  { end: { component, where }, only }: Alternative,
  target: Target | undefined,
): Record<string, unknown> {
  const condition = [where, only].filter(Boolean).join(' && ');
  return {
    component,
    ...(condition !== '' && { where: condition }),
    ...(target && { effects: target.source }),
  };
}

const shortest = (place: Record<string, unknown>): unknown =>
  Object.keys(place).length === 1 ? place.component : place;

function plainEntries(end: End, total: number): Inference[] {
  const { component, stores, arrivals, parts, isLast } = end;
  const split = parts === undefined ? {} : { parts };
  const inParts = parts === undefined ? '' : ', each in that many parts';
  const got = `${plain(component)} got ${share(arrivals.size, total)}${inParts}${isLast ? ', and sent nothing on' : ''}.`;
  if (stores.length === 0)
    return [{ value: shortest({ ...placeOf({ end }, undefined), ...split }), basis: got }];
  return stores.map((targets) => {
    const places = targets.map((target) => placeOf({ end }, target));
    const written = targets.map(({ writes, label }) => `${writes.size} to ${plain(label)}`);
    return {
      value: { ...(places.length > 1 ? { anyOf: places } : places[0]), ...split },
      basis: `${got} It wrote ${listed(written)}.`,
    };
  });
}

/** An entry for each store of the first alternative. The others stand in with their own first store. */
function routedEntries(alternatives: readonly Alternative[], total: number, doubts: string[]): Inference[] {
  const names = alternatives.map(({ end }) => end.component);
  const haveStores = alternatives.every(({ end }) => end.stores.length > 0);
  if (!haveStores && alternatives.some(({ end }) => end.stores.length > 0))
    doubts.push(
      `Only some of ${plain(listed(names))} were seen to store their events, so all of them are judged by their acks.`,
    );
  const sorted = alternatives.toSorted((a, b) => byText(a.end.component, b.end.component));
  const counts = alternatives.map(({ end, only }) =>
    only
      ? `the others go only to ${plain(end.component)}`
      : `${end.arrivals.size} go to ${plain(end.component)}`,
  );
  const [own, ...others] = alternatives;
  // Two ends also share the events out if they read one queue by mistake, and then every event rests on the guess.
  const areSharedOut = others.some(({ only }) => only === undefined);
  if (areSharedOut)
    doubts.push(
      `Each event went to only one of ${plain(listed(names.toSorted(byText)))}. If that is meant, delete guess: true from their entry in endsAt. If each should get all, give each its own entry.`,
    );
  return (haveStores ? (own?.end.stores ?? []) : [[]]).map((ownTargets) => ({
    value: {
      anyOf: sorted.flatMap((each) => {
        const targets = haveStores ? (each === own ? ownTargets : (each.end.stores[0] ?? [])) : [undefined];
        const mark = each.only !== undefined && !areSharedOut && { guess: true };
        return targets.map((target) => shortest({ ...placeOf(each, target), ...mark }));
      }),
      ...(areSharedOut && { guess: true }),
    },
    basis: `Each event takes one of these ways. Of ${total}, ${listed(counts)}.`,
    isGuess: true,
  }));
}

function entriesFor(
  end: End,
  ends: readonly End[],
  flow: Flow,
  stops: readonly Stop[],
  doubts: string[],
): Inference[] {
  const upstream = flow.upstreamOf(end.component).add(end.component);
  const stopped = new Set(stops.flatMap(({ component, events }) => (upstream.has(component) ? events : [])));
  const lacking = flow.events.filter((event) => !end.arrivals.has(event) && !stopped.has(event));
  const total = flow.events.length;
  if (lacking.length === 0) return plainEntries(end, total);
  const alternatives = alternativesTo(
    end,
    lacking,
    ends.filter((other) => other !== end),
  );
  const seen = `${plain(end.component)} did not get ${share(lacking.length, total)}`;
  const only = alternatives?.find((each) => each.only)?.only;
  if (only !== undefined)
    doubts.push(
      `${seen}: just those with ${plain(only)}. If that is routing, delete guess: true from its entry in endsAt. If it is a bug, put ${plain(end.component)} in endsAt by itself.`,
    );
  if (alternatives) return routedEntries(alternatives, total, doubts);
  doubts.push(
    `${seen}, and nothing shows why. That may be a bug, so a run counts them as lost.${examplesOf(lacking)}`,
  );
  return plainEntries(end, total);
}

/** The store in which the component that takes events in, or makes them, keeps each one. */
function acceptedOf({ events, targets }: Followed): Inference | undefined {
  const sources = new Set(
    events.map(({ entry }) => (entry.request ? entry.deliveries[0]?.component : entry.from)),
  );
  const isFirst = (event: SeenEvent, atMs = Infinity): boolean =>
    !event.deliveries.some(
      (delivery) => delivery.queue !== '' && sources.has(delivery.component) && delivery.atMs <= atMs,
    );
  const target = targets.find(
    ({ component, isBookkeeping, writes, source }) =>
      sources.has(component) &&
      !isBookkeeping &&
      !source.path &&
      events.every((event) => writes.has(event) && isFirst(event, writes.get(event)?.[0]?.atMs)),
  );
  return (
    target && {
      value: target.source,
      basis: `${plain(target.component)} wrote ${share(target.writes.size, events.length)} there as it took them on.`,
    }
  );
}

/** `readsWorkload` says that the scenario will have a workload, whose events an expression for `parts` can read. */
export function lifecycleOf(followed: Followed, traffic: Traffic, readsWorkload: boolean): Lifecycle {
  const flow = new Flow(followed.events, traffic.topology);
  const { stops, doubts } = stopsOf(flow, traffic.components);
  const {
    ends,
    filters,
    unchecked,
    doubts: aboutEnds,
  } = endsOf(flow, followed.targets, traffic.components, readsWorkload);
  const loose = looseEndsOf(flow, ends, traffic);
  doubts.push(...aboutEnds, ...loose.doubts);
  const entries = ends.flatMap((end) => entriesFor(end, ends, flow, stops, doubts)).concat(loose.entries);
  const errorQueues = [...flow.errorQueues].filter((queue) => !isTemporary(queue)).sort();
  return {
    endsAt: [...new Map(entries.map((entry) => [JSON.stringify(entry.value), entry])).values()],
    mayEndAt: [...stops.flatMap(({ filter }) => filter ?? []), ...filters],
    parked:
      errorQueues.length > 0
        ? {
            value: errorQueues,
            basis: 'These get what is rejected, or are named like error queues.',
            isGuess: true,
          }
        : undefined,
    accepted: acceptedOf(followed),
    unchecked,
    ends,
    doubts: [...new Set(doubts)],
  };
}
