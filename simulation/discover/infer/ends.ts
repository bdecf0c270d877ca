import { isDeepStrictEqual } from 'node:util';
import { byText } from '../../../base/sets.js';
import { plain } from '../../../base/text.js';
import type { SeenDelivery } from '../watch/traffic.js';
import { conditionFor } from './conditions.js';
import type { SeenEvent, Target } from './events.js';
import { type Flow, type Passage, stepsOf } from './flow.js';
import { examplesOf, type Inference, listed, share } from './inference.js';
import { fieldsOf } from './message-fields.js';
import { type Components, filterFor, filterOrBug } from './stops.js';

/** A component at which events are done, or at which they take effect on their way. */
export interface End {
  component: string;
  where: string | undefined;
  /** The deliveries by which each event got there. */
  arrivals: Map<SeenEvent, SeenDelivery[]>;
  /** Each list must hold every event. One of several targets is enough where the component picks among them. */
  stores: Target[][];
  parts: number | string | undefined;
  /** Nothing is sent on from there. */
  isLast: boolean;
}

export interface Ends {
  ends: End[];
  /** The entries for `mayEndAt` of the ends that store only some events. */
  filters: Inference[];
  /** The stores that get only some of an end's events, which no entry of `endsAt` can ask for. */
  unchecked: Inference[];
  doubts: string[];
}

const maxStoresOfAnEnd = 10;

/** The steps after which a component sends nothing on. Undefined if it has none. */
function lastStepsOf(
  component: string,
  passages: readonly Passage[],
  doubts: string[],
): Pick<End, 'where' | 'arrivals'> | undefined {
  const steps = stepsOf(passages);
  const isLast = (step: (typeof steps)[number]): boolean =>
    step.every(({ passage, delivery }) => !passage.forwarded.some(({ atMs }) => atMs >= delivery.atMs));
  const [last, earlier] = [steps.filter(isLast).flat(), steps.filter((step) => !isLast(step)).flat()];
  if (last.length === 0) return undefined;
  const [lastMessages = [], earlierMessages = []] = [last, earlier].map((own) =>
    own.map(({ delivery }) => delivery.message),
  );
  const where = earlier.length > 0 ? conditionFor(lastMessages, earlierMessages) : undefined;
  if (earlier.length > 0 && where === undefined)
    doubts.push(
      `${plain(component)} gets an event several times, and no field tells its last message from the others. Give its entry in endsAt a where.`,
    );
  const arrivals = new Map<SeenEvent, SeenDelivery[]>();
  for (const { passage, delivery } of last)
    arrivals.set(passage.event, [...(arrivals.get(passage.event) ?? []), delivery]);
  return { where, arrivals };
}

/** How many messages each event is split into: a number, or the size of a list in its first message. */
function partsOf(arrivals: End['arrivals'], readsWorkload: boolean): End['parts'] {
  const counts = [...arrivals].map(([{ entry }, deliveries]) => {
    const messages = new Set(deliveries.map(({ message }) => message));
    const isSplit =
      new Set([...messages].map(({ from, queues }) => [from, queues].join())).size === 1 &&
      !messages.has(entry);
    const paths = [...fieldsOf(entry).keys()];
    return { count: isSplit ? messages.size : 1, paths };
  });
  const [first] = counts;
  if (!first || counts.every(({ count }) => count === 1)) return undefined;
  const lists = new Set(first.paths.flatMap((path) => /^(body[^[]*)\[0\]/.exec(path)?.[1] ?? []));
  const hasItem = (paths: string[], list: string, index: number): boolean =>
    paths.some((path) => path.startsWith(`${list}[${index}]`));
  const list = [...lists].find((each) =>
    counts.every(({ count, paths }) => hasItem(paths, each, count - 1) && !hasItem(paths, each, count)),
  );
  if (list !== undefined && readsWorkload) return `size(${list})`;
  // Two equal messages for each event may be a bug that sends everything twice.
  const differ = [...arrivals.values()].every(
    (own) => new Set(own.map(({ message }) => message.content.toString('base64'))).size === first.count,
  );
  return differ ? first.count : undefined;
}

/** Picks the targets that show an end's work, among those that it writes events to. */
function storesOf(
  component: string,
  passages: readonly Passage[],
  targets: readonly Target[],
  components: Components,
  found: Ends,
): Target[][] {
  const lacking = (some: readonly Target[]): Passage[] =>
    passages.filter(({ event, hasFailed }) => !hasFailed && !some.some(({ writes }) => writes.has(event)));
  const isApart = (one: Target, other: Target): boolean =>
    ![...one.writes.keys()].some((event) => other.writes.has(event));
  // Targets that share the events out are one store. Those that get the same events are checked one by one.
  const stores: Target[][] = [];
  for (const target of targets.toSorted((a, b) => b.writes.size - a.writes.size)) {
    const shared = stores.find((store) => store.every((other) => isApart(target, other)));
    if (shared) shared.push(target);
    else stores.push([target]);
  }
  const unstored = lacking(targets);
  return stores.slice(0, maxStoresOfAnEnd).filter((store) => {
    const missing = lacking(store);
    if (missing.length === 0) return true;
    const where = filterFor(
      missing,
      passages.filter((passage) => !missing.includes(passage)),
      components,
    );
    const labels = plain(listed(store.map(({ label }) => label)));
    const filter = { component, where, guess: true };
    const seen = `${plain(component)} wrote nothing to ${labels} for ${share(missing.length, passages.length)}`;
    // `mayEndAt` would excuse those events from the end's other stores too.
    if (missing.length > unstored.length && (where !== undefined || 2 * missing.length > passages.length)) {
      found.doubts.push(
        `${seen}, so those writes are not checked. If that is meant, delete it from lifecycle.unchecked.`,
      );
      found.unchecked.push({ value: `${labels} of ${plain(component)}`, basis: `${seen}.` });
      return false;
    }
    if (where === undefined) {
      found.doubts.push(
        `${seen}. That may be a bug, so a run counts them as lost.${examplesOf(missing.map(({ event }) => event))}`,
      );
    } else if (!found.filters.some(({ value }) => isDeepStrictEqual(value, filter))) {
      found.doubts.push(`${seen}: just those with ${plain(where)}. ${filterOrBug}`);
      found.filters.push({
        value: filter,
        basis: `${seen}, and this is true of just those.`,
        isGuess: true,
      });
    }
    return true;
  });
}

/** Finds the components that send nothing on, and those that store events on the way. */
export function endsOf(
  flow: Flow,
  targets: readonly Target[],
  components: Components,
  readsWorkload: boolean,
): Ends {
  const found: Ends = { ends: [], filters: [], unchecked: [], doubts: [] };
  for (const [component, all] of [...flow.passages].sort(([a], [b]) => byText(a, b))) {
    // What an HTTP entry stores is what it has accepted.
    const passages = all.filter(({ deliveries }) => deliveries.some(({ queue }) => queue !== ''));
    const last = lastStepsOf(component, all, found.doubts);
    const own = targets.filter((target) => target.component === component && !target.isBookkeeping);
    if (passages.length === 0 || (!last && own.length === 0)) continue;
    const arrivals =
      last?.arrivals ?? new Map(passages.map(({ event, deliveries }) => [event, [...deliveries]]));
    // An earlier step may write to a target too. Its rows would then stand in for those of the last step.
    const isOfThisStep = ({ writes }: Target): boolean =>
      [...writes].every(([event, [first]]) => (first?.atMs ?? 0) >= (arrivals.get(event)?.[0]?.atMs ?? 0));
    const arrived = passages.filter(({ event }) => arrivals.has(event));
    // One that sends only some events on is judged by that, so its writes need only be there for those.
    const judged = last ? arrived : arrived.filter(({ forwarded }) => forwarded.length > 0);
    const stores = storesOf(component, judged, own.filter(isOfThisStep), components, found);
    const aside = targets
      .filter((target) => target.component === component && target.isBookkeeping)
      .map(({ label }) => plain(label));
    if (last && stores.length === 0 && aside.length > 0)
      found.doubts.push(
        `${plain(component)} writes events to ${listed(aside)}, which looks like an inbox, a lock or a cache. If that is its result, give it as this end's effects.`,
      );
    if (last || stores.length > 0)
      found.ends.push({
        component,
        where: last?.where,
        arrivals,
        stores,
        parts: partsOf(arrivals, readsWorkload),
        isLast: last !== undefined,
      });
  }
  return found;
}
