import { count, type Outcome, type Tally } from '../outcome.js';

/** How the lifecycles of a running system stand. Constraints read this as `lifecycles`. */
export interface LifecycleCounts {
  /** The sum of `succeeded`, `open`, and those that got to an end which is only guessed. */
  emitted: number;
  succeeded: number;
  /** All that have not got to their end, including the overdue ones. */
  open: number;
  /** The open ones that have been silent for `within`, including the lost ones. */
  overdue: number;
  /** The overdue ones whose loss was observed. */
  lost: number;
}

/** Lifecycles whose time is up. `atGuessedEnds` says how many of the unknown ones got to a guessed end. */
export interface Counted {
  standing: Tally;
  atGuessedEnds: number;
}

/** The counts for lifecycles whose time is up, and a number of others that are still under way. */
export function countsOf({ standing, atGuessedEnds }: Counted, underWay: number): LifecycleCounts {
  const { emitted, succeeded, lost, unknown } = standing;
  const overdue = lost + unknown - atGuessedEnds;
  return { emitted: emitted + underWay, succeeded, open: overdue + underWay, overdue, lost };
}

/** Adds the lifecycles that are not closed yet. `open` has the outcome of each, which is undefined until it is overdue. */
export function liveCountsOf(
  closed: Counted,
  ended: { count: number; isGuess: boolean },
  open: (Outcome | undefined)[],
): LifecycleCounts {
  const standing = { ...closed.standing, emitted: closed.standing.emitted + ended.count };
  standing[ended.isGuess ? 'unknown' : 'succeeded'] += ended.count;
  const overdue = open.filter((outcome) => outcome !== undefined);
  for (const outcome of overdue) count(standing, outcome);
  const atGuessedEnds = closed.atGuessedEnds + (ended.isGuess ? ended.count : 0);
  return countsOf({ standing, atGuessedEnds }, open.length - overdue.length);
}
