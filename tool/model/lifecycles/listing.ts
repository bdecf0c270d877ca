import { byText } from '../../../base/sets.js';
import { causes, doubts, isLost, type Outcome } from '../../../ledger/outcome.js';
import { type LifecycleView, viewOf } from '../../../ledger/trace/lifecycle-view.js';
import type { ClosedLifecycles } from '../../../ledger/tracker/closed-lifecycles.js';
import { type Group, groups, type KeptLifecycle } from '../../../ledger/tracker/kept-lifecycles.js';
import { padded } from '../cursors.js';

/** With these causes, an unknown event is known to be somewhere, and not to be getting on. */
const stuckCauses: ReadonlySet<string> = new Set([
  doubts.queued,
  doubts.delayed,
  doubts.held,
  doubts.cycling,
  doubts.sprawling,
  doubts.overflowing,
  causes.noConsumer,
  causes.skippedOffset,
]);

interface OutcomeFilter {
  /** The groups in which a lifecycle that passes can be. */
  groups: readonly Group[];
  passes(outcome: Outcome): boolean;
}

const ofClass = (name: Outcome['class'], ...within: Group[]): OutcomeFilter => ({
  groups: within,
  passes: (outcome) => outcome.class === name,
});

const ofSuccess = (part: 'late' | 'duplicated'): OutcomeFilter => ({
  groups: ['lateOrDuplicated'],
  passes: (outcome) => outcome.class === 'succeeded' && outcome[part],
});

export const outcomeFilters = {
  lost: { groups: ['lost'], passes: isLost },
  failed: ofClass('failed', 'lost'),
  neverEntered: ofClass('neverEntered', 'lost'),
  unknown: ofClass('unknown', 'unknown', 'ordinary'),
  stuck: {
    groups: ['unknown'],
    passes: (outcome) => outcome.class === 'unknown' && stuckCauses.has(outcome.loss.cause),
  },
  late: ofSuccess('late'),
  duplicated: ofSuccess('duplicated'),
  succeeded: ofClass('succeeded', 'lateOrDuplicated', 'ordinary'),
  refused: ofClass('refused', 'ordinary'),
} satisfies Record<string, OutcomeFilter>;

export interface ListFilter {
  /** A lifecycle must pass one of these, if there are any. */
  outcome: (keyof typeof outcomeFilters)[];
  from?: string | undefined;
  to?: string | undefined;
  cause?: string | undefined;
  sinceMs?: number | undefined;
  after?: string | undefined;
  limit: number;
}

export interface Listing {
  /** The oldest first. There is one more than the limit if there is a further page. */
  items: { cursor: string; view: LifecycleView }[];
  /** How many lifecycles that might pass the filter were counted, and are no longer kept. */
  forgotten: number;
}

/** Cursors are in the order in which lifecycles were counted, over all partitions. */
const cursorOf = ({ closedAtMs, ordinal }: KeptLifecycle, partition: number): string =>
  `${padded(closedAtMs)}-${padded(ordinal)}-${partition}`;

export const cursorPattern = /^\d{16}-\d{16}-\d+$/;

/** How many lifecycles of these groups were counted, and are no longer kept. */
export const forgottenIn = ({ counts, kept }: ClosedLifecycles, among: readonly Group[] = groups): number =>
  among.reduce((sum, group) => sum + Math.max(0, counts.of(group) - kept.in(group).size), 0);

function groupsFor({ counts }: ClosedLifecycles, { outcome }: ListFilter): Group[] {
  const mayHave = (name: ListFilter['outcome'][number], group: Group): boolean =>
    (outcomeFilters[name] as OutcomeFilter).groups.includes(group) &&
    // An ordinary lifecycle is unknown only at a guessed end.
    (name !== 'unknown' || group !== 'ordinary' || counts.atGuessedEnds > 0);
  return groups.filter((group) => outcome.length === 0 || outcome.some((name) => mayHave(name, group)));
}

function passes({ outcome, closedAtMs }: KeptLifecycle, filter: ListFilter): boolean {
  const loss = 'loss' in outcome ? outcome.loss : undefined;
  return (
    closedAtMs >= (filter.sinceMs ?? -Infinity) &&
    (['from', 'to', 'cause'] as const).every((field) => (filter[field] ?? loss?.[field]) === loss?.[field]) &&
    (filter.outcome.length === 0 || filter.outcome.some((name) => outcomeFilters[name].passes(outcome)))
  );
}

export function merged(listings: readonly Listing[], limit: number): Listing {
  return {
    items: listings
      .flatMap(({ items }) => items)
      .sort((a, b) => byText(a.cursor, b.cursor))
      .slice(0, limit + 1),
    forgotten: listings.reduce((sum, { forgotten }) => sum + forgotten, 0),
  };
}

/** One page of the kept lifecycles of one partition. */
export function listingOf(closed: ClosedLifecycles, partition: number, filter: ListFilter): Listing {
  const { after = '', limit } = filter;
  const afterMs = Number(after.slice(0, 16));
  const listings = groupsFor(closed, filter).map((group): Listing => {
    const items: Listing['items'] = [];
    for (const [key, kept] of closed.kept.in(group)) {
      if (kept.closedAtMs < afterMs || !passes(kept, filter)) continue;
      const cursor = cursorOf(kept, partition);
      if (cursor > after && items.push({ cursor, view: viewOf(key, kept.outcome, kept.closedAtMs) }) > limit)
        break;
    }
    // The forgotten ones are older than all that are kept, so a list from a later time lacks none.
    const [oldest] = closed.kept.in(group).values();
    const isWhole = oldest !== undefined && (filter.sinceMs ?? -Infinity) > oldest.closedAtMs;
    return { items, forgotten: isWhole ? 0 : forgottenIn(closed, [group]) };
  });
  return merged(listings, limit);
}
