import type { Summary } from '../aggregates.js';
import type { DetectorEvent } from '../event.js';
import type { Formula } from '../formula.js';
import type { Group } from '../groups.js';
import { defineOperator, type RuleOperator, type OperatorContext } from './operator.js';

interface State {
  start: number;
  columns: unknown[];
  causes: DetectorEvent[];
}

/**
 * A tumbling window keeps fewer events as causes than other rules do, because every key has a window and most are
 * never reported.
 */
const maxCauses = 3;

/**
 * The operator for `window: { tumbling }`: windows of equal length, back to back, counted from `originMs()`. A
 * window with no events is not reported.
 */
export function tumbling(
  sizeMs: number,
  originMs: () => number,
  summary: Summary,
  having: Formula | undefined,
): RuleOperator {
  function close(group: Group<State>, context: OperatorContext<State>, partial?: true): void {
    const { start, columns, causes } = group.state;
    const values = summary.values(columns, group.key);
    context.forget(group);
    if (!having || having.of(values, group.key))
      context.whole(group, { start, time: start + sizeMs, values, causes, partial });
  }
  return defineOperator<State>({
    start: (time) => ({
      start: originMs() + Math.floor((time - originMs()) / sizeMs) * sizeMs,
      columns: summary.start(),
      causes: [],
    }),
    take(group, event, _time, context) {
      const { start, columns, causes } = group.state;
      context.wake(group, start + sizeMs);
      if (summary.keepsValues && !context.hold(group, 1)) return;
      summary.add(columns, event.fields);
      if (causes.length < maxCauses) causes.push(event);
    },
    woken: (group, _time, context) => close(group, context),
    finish: (group, context) => close(group, context, true),
  });
}
