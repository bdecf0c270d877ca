import type { Event, Fields } from '../event.js';
import type { Formula } from '../formula.js';

export interface Atom {
  name: string | undefined;
  from: ReadonlySet<string>;
  where: Formula | undefined;
  /** The name of an earlier atom. */
  causedBy: string | undefined;
  /** Its name stands for a list. */
  repeats: boolean;
}

export interface PatternStep {
  atoms: readonly Atom[];
  /** Or else any one of them. */
  needsAll: boolean;
  least: number;
  most: number;
  take: 'first' | 'any' | 'next';
  order: 'weak' | 'strong' | 'arrival';
  afterMs: number;
  withinMs: number;
  /** None of these may come between the step before and this one. With no atoms, that is all there is to the step. */
  unless: readonly Atom[];
}

export interface EventInterval {
  start: number;
  time: number;
}

/** A match under way. It never changes, so forks can share what they have in common. */
export interface PartialMatch {
  step: number;
  /** How often the step has been met, and which of its atoms are. */
  count: number;
  filled: number;
  /** What the next event must follow. */
  previous: EventInterval | undefined;
  /** When the step before was met, on the rule's clock. */
  sinceMs: number;
  firstMs: number;
  bound: readonly (readonly [name: string | undefined, event: Event])[];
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

/** Each name of the pattern: its event, the list of them, or null. */
export function boundEventsOf(atoms: readonly Atom[], { bound }: Pick<PartialMatch, 'bound'>): Fields {
  const names: Fields = {};
  for (const { name, repeats } of atoms) {
    const own =
      name === undefined ? [] : bound.filter(([other]) => other === name).map(([, { fields }]) => fields);
    if (name !== undefined) names[name] = repeats ? own : (own[0] ?? null);
  }
  return names;
}
