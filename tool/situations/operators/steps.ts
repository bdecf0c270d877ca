import type { DetectorEvent, Fields } from '../event.js';
import type { Formula } from '../formula.js';

/** A description of one event that a step of a pattern waits for. */
export interface Atom {
  name: string | undefined;
  from: ReadonlySet<string>;
  where: Formula | undefined;
  /** If set, the event must have been caused by the event that matched the earlier atom of this name. */
  causedBy: string | undefined;
  /** True if the step can repeat, so that the atom's name stands for a list of events. */
  repeats: boolean;
}

export interface PatternStep {
  atoms: readonly Atom[];
  /** True if all the atoms must be matched (`allOf`), and false if any one is enough. */
  needsAll: boolean;
  least: number;
  most: number;
  take: 'first' | 'any' | 'next';
  order: 'weak' | 'strong' | 'arrival';
  afterMs: number;
  withinMs: number;
  /**
   * No event that fits one of these may come between the previous step and this one. A step with no `atoms` is a
   * final `not`, which only waits to see that none comes.
   */
  unless: readonly Atom[];
}

export interface EventInterval {
  start: number;
  time: number;
}

/**
 * A match that has passed some of the steps. It is never changed, so the matches that branch from it can share its
 * parts.
 */
export interface PartialMatch {
  step: number;
  /** How many times the current step has been matched, for a step that repeats. */
  count: number;
  /** For an `allOf` step, a bit for each atom that has been matched. */
  filled: number;
  /** The interval of the previous step's events, which the next event must follow. */
  previous: EventInterval | undefined;
  /** When the previous step was matched, by the engine's clock. */
  sinceMs: number;
  firstMs: number;
  /** The events matched so far, each with the name of its atom. */
  bound: readonly (readonly [name: string | undefined, event: DetectorEvent])[];
}

export function follows(
  event: EventInterval,
  previous: EventInterval | undefined,
  order: PatternStep['order'],
): boolean {
  if (!previous || order === 'arrival') return true;
  if (order === 'strong') return previous.time < event.start;
  return previous.time < event.time || (previous.time === event.time && previous.start < event.start);
}

/** Those of `others` that have all the events of `match` and more, the longest first. */
export function extensionsOf({ bound }: PartialMatch, others: readonly PartialMatch[]): PartialMatch[] {
  const isExtension = (other: PartialMatch): boolean => {
    // Both lists are in the order of arrival, so one pass is enough.
    let found = 0;
    for (const [, event] of other.bound) if (event === bound[found]?.[1]) found++;
    return found === bound.length;
  };
  return others
    .filter((other) => other.bound.length > bound.length && isExtension(other))
    .sort((a, b) => b.bound.length - a.bound.length);
}

/**
 * The variables that a pattern's expressions can read. Each `as` name gives the fields of its event, or null if
 * none has matched yet. For a step that repeats, it gives a list.
 */
export function boundEventsOf(atoms: readonly Atom[], { bound }: Pick<PartialMatch, 'bound'>): Fields {
  const names: Fields = {};
  for (const { name, repeats } of atoms) {
    const own =
      name === undefined ? [] : bound.filter(([other]) => other === name).map(([, { fields }]) => fields);
    if (name !== undefined) names[name] = repeats ? own : (own[0] ?? null);
  }
  return names;
}
