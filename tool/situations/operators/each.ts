import type { Column } from '../aggregates.js';
import type { Fields } from '../event.js';
import type { RuleOperator } from './operator.js';

/**
 * Computes the `values` of a rule that has no window. For a pattern, `fields` holds the matched events by their
 * names.
 */
export const valuesOf = (columns: readonly Column[], fields: Fields): Fields =>
  Object.fromEntries(columns.map(({ name, formula }) => [name, formula?.of(fields) ?? null]));

/** The operator for a rule with no window or pattern, in which each event is a situation. */
export const each = (columns: readonly Column[]): RuleOperator => ({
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
