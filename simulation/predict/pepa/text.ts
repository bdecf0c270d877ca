import { counted, plain } from '../../../base/text.js';
import { clip } from '../../render/checks.js';
import { table } from '../../render/text-table.js';
import type { Measures, Solution, Sweep } from './solution.js';

const maxRows = 60;

const figure = (value: number): string =>
  value > 0 && value < 1e-3 ? value.toExponential(3) : value.toFixed(6);

const figureIn = (values: Record<string, number> = {}, name: string): string =>
  figure(Object.hasOwn(values, name) ? (values[name] ?? 0) : 0);

/** Writes a path of actions, with repeats shortened as in `send ×3`. */
function pathText(path: readonly string[]): string {
  const runs: [action: string, times: number][] = [];
  for (const action of path) {
    const last = runs.at(-1);
    if (last?.[0] === action) last[1]++;
    else runs.push([action, 1]);
  }
  return runs.map(([action, times]) => (times === 1 ? action : `${action} ×${times}`)).join(', ');
}

function section(head: string[], rows: string[][]): string[] {
  const more = rows.length > maxRows ? [`  and ${rows.length - maxRows} more with --json`] : [];
  return ['', ...table([head, ...rows.slice(0, maxRows)]), ...more];
}

export function solutionText(solution: Solution, sweep: Sweep | undefined): string {
  const { states, transitions, deadlocks, deadlock, transient } = solution;
  const columns: Measures[] = transient ? [solution, transient] : [solution];
  const titles = ['long run', ...(transient ? [`at ${transient.time}`] : [])];
  const actions = [
    ...new Set([solution, ...(sweep?.points ?? [])].flatMap(({ throughput }) => Object.keys(throughput))),
  ];
  const shares = solution.utilization.flatMap(({ process, states: locals }, leaf) =>
    Object.keys(locals).map((name, index) => [
      index === 0 ? `  ${clip(process)}` : '',
      clip(name),
      ...columns.map(({ utilization }) => figureIn(utilization[leaf]?.states, name)),
    ]),
  );
  const rows = (all: readonly Pick<Measures, 'throughput'>[]): string[][] =>
    actions.map((action) => [`  ${action}`, ...all.map(({ throughput }) => figureIn(throughput, action))]);
  const stuckAt = sweep?.points.filter((point) => point.deadlocks > 0).map(({ value }) => value) ?? [];
  return [
    `${counted(states, 'state')}, ${counted(transitions, 'transition')}, ${deadlock ? counted(deadlocks, 'deadlock') : 'no deadlock'}`,
    ...(deadlock
      ? [
          `It ends in a deadlock with probability ${figure(deadlock.probability)}. The nearest is`,
          `  ${plain(deadlock.state)}`,
          `  ${deadlock.path.length > 0 ? `after ${pathText(deadlock.path)}` : 'where it starts'}`,
        ]
      : []),
    ...section(['Throughput', ...titles], rows(columns)),
    ...section(['Utilization', '', ...titles], shares),
    ...(sweep
      ? section(
          [`Throughput by ${sweep.rate}`, ...sweep.points.map(({ value }) => String(value))],
          rows(sweep.points),
        )
      : []),
    ...(stuckAt.length > 0 ? [`It has a deadlock at ${stuckAt.join(', ')}.`] : []),
    '',
  ].join('\n');
}
