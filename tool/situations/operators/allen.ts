import type { Column } from '../aggregates.js';
import { type DetectorEvent, justAfterMs } from '../event.js';
import { valuesOf } from './each.js';
import { defineOperator, type RuleOperator } from './operator.js';
import type { EventInterval } from './steps.js';

/** Allen's thirteen relations between two intervals of time. */
export const relations = [
  'before',
  'meets',
  'overlaps',
  'starts',
  'during',
  'finishes',
  'equals',
  'finishedBy',
  'contains',
  'startedBy',
  'overlappedBy',
  'metBy',
  'after',
] as const;
export type Relation = (typeof relations)[number];

/**
 * The one relation that `a` has to `b`. An interval of no length at the edge of another `starts` or `finishes` it.
 */
export function relationOf(a: EventInterval, b: EventInterval): Relation {
  if (a.start === b.start) return a.time === b.time ? 'equals' : a.time < b.time ? 'starts' : 'startedBy';
  if (a.time === b.time) return a.start > b.start ? 'finishes' : 'finishedBy';
  if (a.time <= b.start) return a.time === b.start ? 'meets' : 'before';
  if (b.time <= a.start) return b.time === a.start ? 'metBy' : 'after';
  if (a.start < b.start) return a.time < b.time ? 'overlaps' : 'contains';
  return a.time < b.time ? 'during' : 'overlappedBy';
}

export interface Allen {
  /** For each of the two rules, the source whose events say that one of its situations is over. */
  sides: readonly [ReadonlySet<string>, ReadonlySet<string>];
  wanted: readonly Relation[];
  withinMs: number;
  maxPerKey: number;
}

/**
 * The operator for `relation`. When a situation of one rule ends, it is compared with those of the other rule that
 * ended at most `withinMs` earlier.
 */
export function allen(
  { sides, wanted, withinMs, maxPerKey }: Allen,
  columns: readonly Column[],
): RuleOperator {
  return defineOperator<{ ended: DetectorEvent[] }>({
    start: () => ({ ended: [] }),
    take(group, event, time, context) {
      const { ended } = group.state;
      const isFirst = sides[0].has(event.from);
      for (const other of ended.filter(({ from }) => sides[isFirst ? 1 : 0].has(from))) {
        const [a, b] = isFirst ? [event, other] : [other, event];
        const relation = relationOf(a, b);
        const values = { relation, ...valuesOf(columns, { a: a.fields, b: b.fields }) };
        if (wanted.includes(relation))
          context.whole(group, { start: Math.min(a.start, b.start), time, values, causes: [a, b] });
      }
      if (ended.length >= maxPerKey) context.overflowed('matches');
      else if (context.hold(group, 1)) ended.push(event);
      context.wake(group, time + withinMs + justAfterMs);
    },
    woken(group, time, context) {
      const kept = group.state.ended.filter((event) => event.time + withinMs >= time);
      context.hold(group, kept.length - group.state.ended.length);
      group.state.ended = kept;
      if (kept[0]) context.wake(group, kept[0].time + withinMs + justAfterMs);
      else context.forget(group);
    },
  });
}
