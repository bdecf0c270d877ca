import type { Summary } from '../aggregates.js';
import { type DetectorEvent, justAfterMs, maxCauses } from '../event.js';
import type { Formula } from '../formula.js';
import type { Group } from '../groups.js';
import { defineOperator, type RuleOperator, type OperatorContext } from './operator.js';

interface State {
  /**
   * The events' times and values, oldest first. The first `gone` entries have left the window, and are removed in
   * bulk later.
   */
  entries: [time: number, added: unknown[]][];
  gone: number;
  columns: unknown[];
  /** The latest few events in the window. */
  causes: DetectorEvent[];
}

export interface Sliding {
  sizeMs: number;
  length: number;
  /** If set, the rule reports only at multiples of this time, each time on the window that ends just before. */
  everyMs: number | undefined;
}

/**
 * The operator for `window: { sliding }` and `window: { length }`, which hold the events of the last `sizeMs` or
 * the last `length` events. An event that is exactly `sizeMs` old has left the window.
 */
export function sliding(
  { sizeMs, length, everyMs }: Sliding,
  summary: Summary,
  having: Formula | undefined,
): RuleOperator {
  const sizeOf = ({ entries, gone }: State): number => entries.length - gone;
  const oldestMs = ({ entries, gone }: State): number => entries[gone]?.[0] ?? Infinity;

  function drop(group: Group<State>, context: OperatorContext<State>): void {
    const { state } = group;
    summary.remove(state.columns, state.entries[state.gone++]?.[1] ?? []);
    context.hold(group, -1);
    if (state.causes.length > sizeOf(state)) state.causes.shift();
    if (state.gone * 2 >= state.entries.length)
      Object.assign(state, { entries: state.entries.slice(state.gone), gone: 0 });
  }

  /**
   * Reports the window's state. A situation ends only when `isOver` says that no more events can come at this time,
   * because another one could still replace an event that has just left.
   */
  function report(group: Group<State>, time: number, context: OperatorContext<State>, isOver: boolean): void {
    const { state, key } = group;
    const values = summary.values(state.columns, key);
    const holds = sizeOf(state) > 0 && (!having || having.of(values, key) === true);
    const detection = { start: Math.min(time, oldestMs(state)), time, values, causes: state.causes };
    if (everyMs !== undefined)
      return holds ? context.whole(group, { ...detection, start: time - sizeMs }) : undefined;
    if (!having) context.whole(group, detection);
    else if (holds) context.begin(group, { ...detection, start: time });
    else if (isOver) context.end(group, time, values);
    else context.wake(group, time + justAfterMs);
  }

  function schedule(group: Group<State>, time: number, context: OperatorContext<State>): void {
    if (sizeOf(group.state) === 0) return context.forget(group);
    context.wake(
      group,
      everyMs === undefined
        ? oldestMs(group.state) + sizeMs + justAfterMs
        : (Math.floor(time / everyMs) + 1) * everyMs,
    );
  }

  return defineOperator<State>({
    start: () => ({ entries: [], gone: 0, columns: summary.start(), causes: [] }),
    take(group, event, time, context) {
      const { state } = group;
      while (everyMs === undefined && oldestMs(state) + sizeMs <= time) drop(group, context);
      if (sizeOf(state) === length) drop(group, context);
      if (context.hold(group, 1)) {
        const added: unknown[] = [];
        summary.add(state.columns, event.fields, added);
        state.entries.push([time, added]);
        if (state.causes.push(event) > maxCauses) state.causes.shift();
        if (everyMs === undefined) report(group, time, context, false);
      }
      schedule(group, time, context);
    },
    woken(group, time, context) {
      while (oldestMs(group.state) + sizeMs < time) drop(group, context);
      report(group, everyMs === undefined ? time - justAfterMs : time, context, true);
      schedule(group, time, context);
    },
  });
}
