import { type Event, instant } from '../event.js';
import type { Formula } from '../formula.js';
import { erase, type Operator } from './operator.js';

/** It lasts while an expression over other situations is true. All that happens at one instant counts together. */
export function composite(when: Formula, isActive: (rule: string, group: string) => boolean): Operator {
  return erase<{ causes: Event[] }>({
    isEager: true,
    start: () => ({ causes: [] }),
    take(group, event, time, stage) {
      const rule = event.fields.situation;
      group.state.causes = [...group.state.causes.filter(({ fields }) => fields.situation !== rule), event];
      stage.wake(group, time + instant);
    },
    woken(group, woken, stage) {
      const values = Object.fromEntries(when.names.map((rule) => [rule, isActive(rule, group.name)]));
      const time = woken - instant;
      if (when.of(values))
        return stage.begin(group, { start: time, time, values, causes: group.state.causes });
      stage.end(group, time, values, group.state.causes);
      if (group.name !== '' && !Object.values(values).includes(true)) stage.forget(group);
    },
  });
}
