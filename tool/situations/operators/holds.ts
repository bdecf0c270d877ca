import type { Summary } from '../aggregates.js';
import { type DetectorEvent, justAfterMs, maxCauses } from '../event.js';
import type { Formula } from '../formula.js';
import { defineOperator, type RuleOperator } from './operator.js';

interface State {
  sinceMs: number;
  columns: unknown[];
  causes: DetectorEvent[];
}

/**
 * The operator for `window: { holds, for }`. A situation begins once the condition has been true of every event for
 * `forMs`, and ends at the first event for which it is false.
 */
export function holdsFor(condition: Formula, forMs: number, summary: Summary): RuleOperator {
  return defineOperator<State>({
    start: (sinceMs) => ({ sinceMs, columns: summary.start(), causes: [] }),
    opens: ({ fields }) => condition.of(fields) === true,
    take(group, event, time, context) {
      const { sinceMs, columns, causes } = group.state;
      const holds = condition.of(event.fields, undefined, true);
      if (holds === false) {
        context.end(group, time, summary.values(columns, group.key), [event]);
        context.forget(group);
      } else if (holds) {
        if (causes.length === 0) context.wake(group, sinceMs + forMs + justAfterMs);
        if (causes.length < maxCauses) causes.push(event);
        if (!summary.keepsValues || context.hold(group, 1)) summary.add(columns, event.fields);
      }
    },
    woken(group, time, context) {
      const { sinceMs, columns, causes } = group.state;
      context.begin(group, {
        start: sinceMs,
        time: time - justAfterMs,
        values: summary.values(columns, group.key),
        causes,
      });
    },
  });
}
