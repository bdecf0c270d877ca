import type { Summary } from '../aggregates.js';
import { type Event, instant, maxCauses } from '../event.js';
import type { Formula } from '../formula.js';
import type { Group } from '../groups.js';
import { erase, type Operator, type OperatorContext } from './operator.js';

interface State {
  /** Those before `gone` have left. */
  entries: [time: number, added: unknown[]][];
  gone: number;
  columns: unknown[];
  /** The latest. */
  causes: Event[];
}

export interface Sliding {
  sizeMs: number;
  length: number;
  /** With this it reports only at its multiples, on the window that ends just before. */
  everyMs: number | undefined;
}

/** The events of the last while, or the last so many. One that is exactly as old as the window has left it. */
export function sliding(
  { sizeMs, length, everyMs }: Sliding,
  summary: Summary,
  having: Formula | undefined,
): Operator {
  const sizeOf = ({ entries, gone }: State): number => entries.length - gone;
  const oldestMs = ({ entries, gone }: State): number => entries[gone]?.[0] ?? Infinity;

  function drop(group: Group<State>, stage: OperatorContext<State>): void {
    const { state } = group;
    summary.remove(state.columns, state.entries[state.gone++]?.[1] ?? []);
    stage.hold(group, -1);
    if (state.causes.length > sizeOf(state)) state.causes.shift();
    if (state.gone * 2 >= state.entries.length)
      Object.assign(state, { entries: state.entries.slice(state.gone), gone: 0 });
  }

  /** A situation ends only once its instant is over, as another event may still take the place of one that left. */
  function report(group: Group<State>, time: number, stage: OperatorContext<State>, isOver: boolean): void {
    const { state, key } = group;
    const values = summary.values(state.columns, key);
    const holds = sizeOf(state) > 0 && (!having || having.of(values, key) === true);
    const finding = { start: Math.min(time, oldestMs(state)), time, values, causes: state.causes };
    if (everyMs !== undefined)
      return holds ? stage.whole(group, { ...finding, start: time - sizeMs }) : undefined;
    if (!having) stage.whole(group, finding);
    else if (holds) stage.begin(group, { ...finding, start: time });
    else if (isOver) stage.end(group, time, values);
    else stage.wake(group, time + instant);
  }

  function schedule(group: Group<State>, time: number, stage: OperatorContext<State>): void {
    if (sizeOf(group.state) === 0) return stage.forget(group);
    stage.wake(
      group,
      everyMs === undefined
        ? oldestMs(group.state) + sizeMs + instant
        : (Math.floor(time / everyMs) + 1) * everyMs,
    );
  }

  return erase<State>({
    start: () => ({ entries: [], gone: 0, columns: summary.start(), causes: [] }),
    take(group, event, time, stage) {
      const { state } = group;
      while (everyMs === undefined && oldestMs(state) + sizeMs <= time) drop(group, stage);
      if (sizeOf(state) === length) drop(group, stage);
      if (stage.hold(group, 1)) {
        const added: unknown[] = [];
        summary.add(state.columns, event.fields, added);
        state.entries.push([time, added]);
        if (state.causes.push(event) > maxCauses) state.causes.shift();
        if (everyMs === undefined) report(group, time, stage, false);
      }
      schedule(group, time, stage);
    },
    woken(group, time, stage) {
      while (oldestMs(group.state) + sizeMs < time) drop(group, stage);
      report(group, everyMs === undefined ? time - instant : time, stage, true);
      schedule(group, time, stage);
    },
  });
}
