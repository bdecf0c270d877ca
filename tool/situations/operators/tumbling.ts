import type { Summary } from '../aggregates.js';
import type { Event } from '../event.js';
import type { Formula } from '../formula.js';
import type { Group } from '../groups.js';
import { erase, type Operator, type OperatorContext } from './operator.js';

interface State {
  start: number;
  columns: unknown[];
  causes: Event[];
}

/** Most windows come to nothing, and every key has one. */
const maxCauses = 3;

/** Windows that follow each other, from `originMs()`. One with no event says nothing. */
export function tumbling(
  sizeMs: number,
  originMs: () => number,
  summary: Summary,
  having: Formula | undefined,
): Operator {
  function close(group: Group<State>, stage: OperatorContext<State>, partial?: true): void {
    const { start, columns, causes } = group.state;
    const values = summary.values(columns, group.key);
    stage.forget(group);
    if (!having || having.of(values, group.key))
      stage.whole(group, { start, time: start + sizeMs, values, causes, partial });
  }
  return erase<State>({
    start: (time) => ({
      start: originMs() + Math.floor((time - originMs()) / sizeMs) * sizeMs,
      columns: summary.start(),
      causes: [],
    }),
    take(group, event, _time, stage) {
      const { start, columns, causes } = group.state;
      stage.wake(group, start + sizeMs);
      if (summary.keepsValues && !stage.hold(group, 1)) return;
      summary.add(columns, event.fields);
      if (causes.length < maxCauses) causes.push(event);
    },
    woken: (group, _time, stage) => close(group, stage),
    finish: (group, stage) => close(group, stage, true),
  });
}
