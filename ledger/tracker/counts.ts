import { count, type Outcome, type Tally } from '../outcome.js';

/** How the lifecycles of a running system stand. Constraints read this as `lifecycles`. */
export interface LifecycleCounts {
  /** The sum of `succeeded` and `open`. */
  emitted: number;
  succeeded: number;
  /** All that have not succeeded, including the overdue ones. */
  open: number;
  /** The open ones that have been silent for `within`, including the lost ones. */
  overdue: number;
  /** The overdue ones whose loss was observed. */
  lost: number;
}

/** The counts for a tally of lifecycles whose time is up, and a number of others that are still under way. */
export function countsOf({ emitted, succeeded, lost, unknown }: Tally, underWay: number): LifecycleCounts {
  const overdue = lost + unknown;
  return { emitted: emitted + underWay, succeeded, open: overdue + underWay, overdue, lost };
}

/** Adds the lifecycles that are not closed yet. `open` has the outcome of each, which is undefined until it is overdue. */
export function liveCountsOf(
  closed: Tally,
  succeeded: number,
  open: (Outcome | undefined)[],
): LifecycleCounts {
  const tally = { ...closed, emitted: closed.emitted + succeeded, succeeded: closed.succeeded + succeeded };
  const overdue = open.filter((outcome) => outcome !== undefined);
  for (const outcome of overdue) count(tally, outcome);
  return countsOf(tally, open.length - overdue.length);
}
