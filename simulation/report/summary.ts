import { relative } from 'node:path';
import { styleText } from 'node:util';
import { partsOfSuccess } from '../../ledger/outcome.js';
import { plain } from '../../runtime/text.js';
import type { FaultReport, Latency, LossRow, Report, Verdict } from './report.js';

/** Rows of each list that the screen has room for. The report has them all. */
const room = { losses: 5, faults: 6, components: 12, notes: 3 };
const maxCellLength = 60;

const colours = { pass: 'green', fail: 'red', inconclusive: 'yellow' } as const;
const marks: Record<Verdict, string> = { pass: '✓', fail: '✗', inconclusive: '?' };

const clip = (text: string): string =>
  text.length > maxCellLength ? `${text.slice(0, maxCellLength - 1)}…` : text;
const ms = (value: number): string => (value < 100 ? value.toFixed(value < 10 ? 2 : 1) : value.toFixed(0));
const seconds = (value: number): string => `${(value / 1000).toFixed(1)} s`;

/** Columns of numbers are set to the right. */
function table(rows: readonly (readonly string[])[]): string[] {
  const cells = rows.map((row) => row.map(plain));
  const column = (index: number): string[] => cells.map((row) => row[index] ?? '');
  const isNumeric = (index: number): boolean =>
    column(index)
      .slice(1)
      .every((cell) => /^[\d.-]*$/.test(cell));
  const pad = (cell: string, index: number): string => {
    const width = Math.max(...column(index).map((other) => other.length));
    return index > 0 && isNumeric(index) ? cell.padStart(width) : cell.padEnd(width);
  };
  return cells.map((row) => row.map(pad).join('  ').trimEnd());
}

function firstOf<Item>(
  items: readonly Item[],
  most: number,
  render: (shown: readonly Item[]) => string[],
): string[] {
  if (items.length === 0) return [];
  const more = items.length > most ? [`  and ${items.length - most} more in report.json`] : [];
  return ['', ...render(items.slice(0, most)), ...more];
}

const lossLines = (title: string, rows: readonly LossRow[]): string[] =>
  firstOf(rows, room.losses, (shown) =>
    table([
      [title, 'count', 'cause', 'for example'],
      ...shown.map(({ from, to, count, cause, examples }) => [
        `  ${clip(from === to ? `in ${from}` : `${from} → ${to}`)}`,
        String(count),
        cause,
        clip(examples.slice(0, 3).join(', ')),
      ]),
    ]),
  );

function faultDetail({ kills = [], reproducible, fired, planned }: FaultReport): string {
  if (kills.length === 0)
    return reproducible || fired === 0 || planned === null ? '' : 'hit on arrival, so not reproducible';
  const details = kills.map(({ instance, inFlight, recoveryMs }) => {
    return `${instance}: ${inFlight} in flight, ${recoveryMs === null ? 'never back' : `back in ${seconds(recoveryMs)}`}`;
  });
  return details.join('; ');
}

const latencyCells = (latency: Latency | null): string[] =>
  latency ? [latency.mean, latency.p50, latency.p99].map(ms) : ['-', '-', '-'];

/** The report on one screen. */
export function summaryOf(report: Report, inColour = false): string {
  const { verdict, lifecycles } = report;
  const paint = (result: Verdict, text: string): string =>
    inColour ? styleText(['bold', colours[result]], text, { validateStream: false }) : text;
  const parts = partsOfSuccess
    .filter((part) => lifecycles[part] > 0)
    .map((part) => `${lifecycles[part]} ${part}`);
  const slowestFirst = Object.entries(report.components).toSorted(
    ([, a], [, b]) => (b.latency?.p99 ?? 0) - (a.latency?.p99 ?? 0),
  );
  const components = slowestFirst.length > room.components ? slowestFirst : Object.entries(report.components);
  const nearby = relative('.', report.recording);

  return [
    `${paint(verdict, verdict.toUpperCase())}  ${plain(report.name)} (seed ${report.seed}, ${seconds(report.runTimeMs)})`,
    ...report.expectations.map(({ expression, result, observed, reason }) => {
      const values = Object.entries(observed).map(([path, value], _, all) => {
        return `${all.length > 1 ? `${path} = ` : ''}${clip(JSON.stringify(value))}`;
      });
      return `  ${paint(result, marks[result])} ${plain(`${expression}   observed ${values.join(', ')}${reason ? `, but ${reason}` : ''}`)}`;
    }),
    ...report.reasons.flatMap((reason) =>
      `${paint('inconclusive', '?')} ${reason.split('\n').map(plain).join('\n')}`
        .split('\n')
        .map((line) => `  ${line}`),
    ),
    '',
    `${lifecycles.emitted} emitted = ${lifecycles.succeeded} succeeded${parts.length > 0 ? ` (${parts.join(', ')})` : ''}` +
      ` + ${lifecycles.failed} failed + ${lifecycles.neverEntered} never entered + ${lifecycles.unknown} unknown` +
      (lifecycles.refused > 0 ? `; ${lifecycles.refused} refused` : '') +
      (report.untracked > 0 ? `; ${report.untracked} messages untracked` : ''),
    ...lossLines('Lost', report.losses),
    ...lossLines('Unknown', report.unknowns),
    ...firstOf(report.faults, room.faults, (shown) =>
      table([
        ['Faults', 'fired', ''],
        ...shown.map((fault) => [
          `  ${clip(`${fault.kind} ${fault.label}`)}`,
          String(fault.fired),
          faultDetail(fault),
        ]),
      ]),
    ),
    ...firstOf(components, room.components, (shown) =>
      table([
        ['Latency in ms', 'received', 'mean', 'p50', 'p99'],
        ['  end to end', '', ...latencyCells(report.latency)],
        ...shown.map(([name, { received, latency }]) => [
          `  ${clip(name)}`,
          String(received),
          ...latencyCells(latency),
        ]),
      ]),
    ),
    ...firstOf(report.notes, room.notes, (shown) => shown.map((note) => `Note: ${plain(note)}`)),
    '',
    `Every key, the logs and the recording: ${plain(nearby.startsWith('..') ? report.recording : nearby || '.')}`,
    '',
  ].join('\n');
}
