import type { Column } from '../aggregates.js';
import type { Fields } from '../event.js';
import type { Operator } from './operator.js';

/** For a rule that has no window. `fields` also stand for the names of a pattern. */
export const valuesOf = (columns: readonly Column[], fields: Fields): Fields =>
  Object.fromEntries(columns.map(({ name, formula }) => [name, formula?.of(fields) ?? null]));

/** Each event is a situation. */
export const each = (columns: readonly Column[]): Operator => ({
  start: () => null,
  take(group, event, time, context) {
    context.forget(group);
    context.whole(group, {
      start: event.start,
      time,
      values: valuesOf(columns, event.fields),
      causes: [event],
    });
  },
});
