import type { Report } from '../../simulation/recording/report.js';
import { ms, table } from '../../simulation/render/text-table.js';
import { allSeries, type Measure, pairs, runSeconds, type ExperimentTrial } from './series.js';

export interface Row {
  series: string;
  trial: string;
  ours: Record<Measure | 'events' | 'SL' | 'unknown' | 'LAEL' | 'HAEL' | 'fired', number>;
  original: ExperimentTrial['original'] & { events: number };
}

type Direction = 'rises' | 'falls' | 'is level';

export interface Trend {
  what: string;
  ours: Direction;
  original: Direction;
}

export function rowOf(series: string, { label, load, original }: ExperimentTrial, report: Report): Row {
  const { emitted, succeeded, failed, neverEntered, unknown } = report.lifecycles;
  const means = Object.entries(report.components).flatMap(([name, { latency }]) =>
    latency && name !== 'Output' ? [latency.mean] : [],
  );
  const ours = {
    events: emitted,
    SL: succeeded,
    FL: failed,
    LE: neverEntered,
    unknown,
    LAEL: Math.min(...means),
    HAEL: Math.max(...means),
    ART: report.runTimeMs / 1000 / runSeconds,
    fired: report.faults[0]?.fired ?? 0,
  };
  return { series, trial: label, ours, original: { ...original, events: load * 10 } };
}

/** A change of a tenth or less counts as level. */
function directionOf(from: number, to: number): Direction {
  if (Math.abs(to - from) <= Math.max(from, to) / 10) return 'is level';
  return to > from ? 'rises' : 'falls';
}

function trend(what: string, measure: Measure, from: readonly Row[], to: readonly Row[]): Trend[] {
  const on = (side: 'ours' | 'original'): Direction => {
    const sum = (rows: readonly Row[]): number =>
      rows.reduce((total, row) => total + (row[side][measure] ?? 0), 0);
    return directionOf(sum(from), sum(to));
  };
  return from.length > 0 && to.length > 0
    ? [{ what: `${what}: ${measure}`, ours: on('ours'), original: on('original') }]
    : [];
}

export function trendsIn(rows: readonly Row[]): Trend[] {
  const of = (name: string): Row[] => rows.filter(({ series }) => series === name);
  return [
    ...allSeries.flatMap(({ name, measure, trials }) =>
      trend(
        `${name}, ${trials[0]?.label} to ${trials.at(-1)?.label}`,
        measure,
        of(name).slice(0, 1),
        of(name).slice(-1),
      ),
    ),
    ...pairs.flatMap(([first, second]) => trend(`${first} to ${second}`, 'FL', of(first), of(second))),
  ];
}

export function resultsText(rows: readonly Row[], trends: readonly Trend[]): string {
  const cells = rows.map(({ series, trial, ours, original }) => [
    `${series} ${trial}`,
    ...[ours.events, ours.fired, ours.FL, ours.LE, ours.unknown].map(String),
    ms(ours.LAEL),
    ms(ours.HAEL),
    ours.ART.toFixed(2),
    '│',
    ...[original.events, original.FL, original.LE, original.ART?.toFixed(2)].map((value) =>
      String(value ?? '-'),
    ),
  ]);
  const head = [
    'EventSim',
    'events',
    'fired',
    'FL',
    'LE',
    'unknown',
    'LAEL',
    'HAEL',
    'ART',
    '│ Original',
    'events',
    'FL',
    'LE',
    'ART',
  ];
  return [
    ...table([head, ...cells]),
    '',
    ...trends.map(({ what, ours, original }) =>
      ours === original
        ? `same     ${what} ${ours}`
        : `DIFFERS  ${what} ${ours} here, and ${original} in the original`,
    ),
    '',
    'FL: failed lifecycles. LE: never entered. LAEL, HAEL: the lowest and highest mean latency of a component, in ms.',
    'ART: the time until the last event was processed, over the time that sending took.',
    '',
  ].join('\n');
}
