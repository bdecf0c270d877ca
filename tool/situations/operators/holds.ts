import type { Summary } from '../aggregates.js';
import { type Event, instant, maxCauses } from '../event.js';
import type { Formula } from '../formula.js';
import { erase, type Operator } from './operator.js';

interface State {
  sinceMs: number;
  columns: unknown[];
  causes: Event[];
}

/** It begins once the condition has been true of every event for that long, and ends with the first of which it is false. */
export function holdsFor(condition: Formula, forMs: number, summary: Summary): Operator {
  return erase<State>({
    start: (sinceMs) => ({ sinceMs, columns: summary.start(), causes: [] }),
    opens: ({ fields }) => condition.of(fields) === true,
    take(group, event, time, stage) {
      const { sinceMs, columns, causes } = group.state;
      const holds = condition.of(event.fields, undefined, true);
      if (holds === false) {
        stage.end(group, time, summary.values(columns, group.key), [event]);
        stage.forget(group);
      } else if (holds) {
        if (causes.length === 0) stage.wake(group, sinceMs + forMs + instant);
        if (causes.length < maxCauses) causes.push(event);
        if (!summary.keepsValues || stage.hold(group, 1)) summary.add(columns, event.fields);
      }
    },
    woken(group, time, stage) {
      const { sinceMs, columns, causes } = group.state;
      stage.begin(group, {
        start: sinceMs,
        time: time - instant,
        values: summary.values(columns, group.key),
        causes,
      });
    },
  });
}
