import { relative } from 'node:path';
import { styleText } from 'node:util';
import { partsOfSuccess } from '../../ledger/outcome.js';
import { counted, plain, seconds } from '../../schemas/text.js';
import { checksOf, clip } from './checks.js';
import type { FaultReport, HopReport, Latency, LossRow, Report, Verdict } from './report.js';
import { ms, table } from './text-table.js';

/** Rows of each list that the screen has room for. The report has them all. */
const room = { losses: 5, findings: 3, faults: 6, components: 12, hops: 3, notes: 3, steps: 8 };

const colours = { pass: 'green', fail: 'red', inconclusive: 'yellow' } as const;
const marks: Record<Verdict, string> = { pass: '✓', fail: '✗', inconclusive: '?' };

/** From the working directory, unless it lies outside. */
export function nearby(path: string): string {
  const own = relative('.', path);
  return own.startsWith('..') ? path : own || '.';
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

function faultDetail({ kills = [], stops = [], details, reproducible, fired, planned }: FaultReport): string {
  const back = (recoveryMs: number | null): string =>
    recoveryMs === null ? 'never back' : `back in ${seconds(recoveryMs)}`;
  const all = [
    ...kills.map(
      ({ instance, inFlight, recoveryMs }) => `${instance}: ${inFlight} in flight, ${back(recoveryMs)}`,
    ),
    ...stops.map(({ instance, tookMs, wasForced, recoveryMs }) => {
      return `${instance}: ${wasForced ? 'killed after its grace of' : 'exited in'} ${seconds(tookMs)}, ${back(recoveryMs)}`;
    }),
    ...details,
  ];
  if (all.length > 0) return all.slice(0, 2).join('; ') + (all.length > 2 ? '; …' : '');
  return reproducible || fired === 0 || planned === null ? '' : 'hit on arrival, so not reproducible';
}

function resultLines({ effects, order, situations }: Report): string[] {
  const found = Object.entries(situations).map(([name, { count }]) => `${count} ${name}`);
  return [
    ...(found.length > 0 ? [plain(`Situations: ${found.join(', ')}`)] : []),
    ...(effects
      ? [
          `${effects.stored} stored: ${effects.doubled} more than once, ${effects.harmless} redelivered harmlessly`,
        ]
      : []),
    ...(order ? [`${order.outOfOrder} out of order, in ${counted(order.groups, 'group')}`] : []),
  ];
}

function pathLines({ criticalPath }: Report): string[] {
  if (!criticalPath || criticalPath.steps.length < 2) return [];
  const steps = criticalPath.steps.map(
    ({ component, waitMs, workMs }) => `${component} ${ms(waitMs + workMs)}`,
  );
  const shown = steps.length > room.steps ? [...steps.slice(0, room.steps), '…'] : steps;
  return [
    plain(`Critical path of ${counted(criticalPath.lifecycles, 'lifecycle')}, in ms: ${shown.join(' → ')}`),
  ];
}

function hopLines({ quality: { hops, reliability, throughput }, losses }: Report): string[] {
  const waitMs = ({ publication, queueing }: HopReport): number =>
    (publication?.mean ?? 0) + (queueing?.mean ?? 0);
  return [
    ...firstOf(
      // Losses need the room more.
      losses.length > 0 ? [] : hops.toSorted((a, b) => waitMs(b) - waitMs(a)),
      room.hops,
      (shown) =>
        table([
          ['Hops, mean ms', 'publication', 'queueing', 'handling'],
          ...shown.map(({ from, to, publication, queueing, handling }) => [
            `  ${clip(`${from} → ${to}`)}`,
            ...[publication, queueing, handling].map((part) => (part ? ms(part.mean) : '-')),
          ]),
        ]),
    ),
    // Rounded down, so that one loss in a million doesn't read as none.
    ...(reliability === null
      ? []
      : [
          `Reliability ${(Math.floor(reliability * 1e4 + 1e-9) / 100).toFixed(2)} %, throughput ${ms(throughput)}/s`,
        ]),
  ];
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
  const rank = (name: string): number => report.components[name]?.latency?.mean ?? -1;
  const components = Object.entries(report.components).toSorted(([a], [b]) => rank(b) - rank(a));

  return [
    `${paint(verdict, verdict.toUpperCase())}  ${plain(report.name)} (seed ${report.seed}, ${seconds(report.runTimeMs)})`,
    ...checksOf(report).map(
      ({ name, result, detail }) => `  ${paint(result, marks[result])} ${plain(`${name}   ${detail}`)}`,
    ),
    ...report.reasons.flatMap((reason) =>
      reason
        .split('\n')
        .map((line, index) => `  ${index === 0 ? paint('inconclusive', '?') : ' '} ${plain(line)}`),
    ),
    '',
    `${lifecycles.emitted} emitted = ${lifecycles.succeeded} succeeded${parts.length > 0 ? ` (${parts.join(', ')})` : ''}` +
      ` + ${lifecycles.failed} failed + ${lifecycles.neverEntered} never entered + ${lifecycles.unknown} unknown` +
      (lifecycles.refused > 0 ? `; ${lifecycles.refused} refused` : '') +
      (report.untracked > 0 ? `; ${report.untracked} messages untracked` : ''),
    ...resultLines(report),
    ...lossLines('Lost', report.losses),
    ...lossLines('Unknown', report.unknowns),
    ...firstOf(report.findings, room.findings, (shown) => [
      'Findings',
      ...shown.flatMap(({ symptom, evidence, remedy }) => [
        `  ${symptom}: ${plain(evidence)}`,
        `    ${remedy}`,
      ]),
    ]),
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
        ['Latency in ms', 'received', 'mean', 'p50', 'p99', 'load', 'busy'],
        ['  end to end', '', ...latencyCells(report.latency)],
        ...shown.map(([name, { received, latency, load }]) => [
          `  ${clip(name)}`,
          String(received),
          ...latencyCells(latency),
          load.toFixed(2),
          report.quality.utilization[name]?.toFixed(2) ?? '-',
        ]),
      ]),
    ),
    ...hopLines(report),
    ...pathLines(report),
    ...firstOf(report.notes, room.notes, (shown) => shown.map((note) => `Note: ${plain(note)}`)),
    '',
    `The HTML report, every key, the logs and the recording: ${plain(nearby(report.recording))}`,
    '',
  ].join('\n');
}
