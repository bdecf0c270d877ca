import { type DetectorEvent, justAfterMs } from '../event.js';
import type { Formula } from '../formula.js';
import { defineOperator, type RuleOperator } from './operator.js';

/**
 * The operator for `when`. Its situation lasts while an expression over other rules' situations is true. The
 * expression is evaluated only after all the changes at one instant, so that a state in between can't begin or end
 * a situation.
 */
export function composite(when: Formula, isActive: (rule: string, group: string) => boolean): RuleOperator {
  return defineOperator<{ causes: DetectorEvent[] }>({
    isEager: true,
    start: () => ({ causes: [] }),
    take(group, event, time, context) {
      const rule = event.fields.situation;
      group.state.causes = [...group.state.causes.filter(({ fields }) => fields.situation !== rule), event];
      context.wake(group, time + justAfterMs);
    },
    woken(group, woken, context) {
      const values = Object.fromEntries(when.names.map((rule) => [rule, isActive(rule, group.name)]));
      const time = woken - justAfterMs;
      if (when.of(values))
        return context.begin(group, { start: time, time, values, causes: group.state.causes });
      context.end(group, time, values, group.state.causes);
      if (group.name !== '' && !Object.values(values).includes(true)) context.forget(group);
    },
  });
}
