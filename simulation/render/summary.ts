import { relative } from 'node:path';
import { styleText } from 'node:util';
import { partsOfSuccess } from '../../ledger/outcome.js';
import { counted, plain, seconds } from '../../base/text.js';
import { checksOf, clip } from './checks.js';
import { nodeFailureRows } from './cluster-text.js';
import { findingText } from './finding-text.js';
import { outputsText } from './outputs-text.js';
import { grounds } from './grounds.js';
import type { FaultReport, Finding, LossRow, Report, Verdict } from '../recording/report.js';
import { firstOf, table } from './text-table.js';

/** How many rows of each list fit on one screen. report.json has them all. */
const maxShown = { losses: 5, details: 3, findings: 2, faults: 4, remedies: 3, notes: 2 };

const colours = { pass: 'green', fail: 'red', inconclusive: 'yellow' } as const;
const marks: Record<Verdict, string> = { pass: '✓', fail: '✗', inconclusive: '?' };

/** Gives a path relative to the working directory if it lies inside, and unchanged otherwise. */
export function nearby(path: string): string {
  const own = relative('.', path);
  return own.startsWith('..') ? path : own || '.';
}

const lossLines = (title: string, rows: readonly LossRow[]): string[] =>
  firstOf(rows, maxShown.losses, (shown) => [
    ...table([
      [title, 'count', 'cause', 'for example'],
      ...shown.map(({ from, to, count, cause, examples }) => [
        `  ${clip(from === to ? `in ${from}` : `${from} → ${to}`)}`,
        String(count),
        cause,
        clip(examples.slice(0, 3).join(', ')),
      ]),
    ]),
    ...[...new Set(shown.flatMap(({ detail }) => detail ?? []))]
      .slice(0, maxShown.details)
      .map((detail) => `  ${plain(detail)}`),
  ]);

/** Shows one finding for each symptom. Those about lost events come first. */
function findingLines({ findings, losses }: Report): string[] {
  const lostKeys = new Set(losses.flatMap(({ examples }) => examples));
  const isAboutLosses = ({ examples }: Finding): number => Number(examples.some((key) => lostKeys.has(key)));
  const ranked = findings.toSorted((a, b) => isAboutLosses(b) - isAboutLosses(a));
  return firstOf(
    ranked.filter((finding) => finding === ranked.find(({ symptom }) => symptom === finding.symptom)),
    maxShown.findings,
    (shown) => ['Findings', ...shown.flatMap(findingText).map((line) => `  ${line}`)],
  );
}

const remedyLines = ({ remedies }: Report): string[] =>
  firstOf(remedies, maxShown.remedies, (shown) => [
    'To settle it, add to the scenario',
    ...shown.flatMap(({ purpose, under, line }) => [
      plain(`  # ${purpose}. Under ${under}:`),
      `  ${plain(line)}`,
    ]),
  ]);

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
  return reproducible || fired === 0 || planned === null
    ? ''
    : 'chose messages as they arrived, so not reproducible';
}

function resultLines({ effects, order, outputs, situations }: Report): string[] {
  const found = Object.entries(situations).map(([name, { count }]) => `${count} ${name}`);
  return [
    ...(found.length > 0 ? [plain(`Situations: ${found.join(', ')}`)] : []),
    ...(effects
      ? [
          `${effects.stored} stored: ${effects.doubled} more than once, ${effects.harmless} redelivered harmlessly${effects.writtenAgain > 0 ? `, ${effects.writtenAgain} written again` : ''}`,
        ]
      : []),
    ...(order ? [`${order.outOfOrder} out of order, in ${counted(order.groups, 'group')}`] : []),
    ...(outputs ? [plain(outputsText(outputs))] : []),
  ];
}

/**
 * Gives a report as the text that `eventsim run` prints, which fits on one screen. It makes a good message for a failed
 * assertion: `assert.equal(report.verdict, 'pass', summaryOf(report))`.
 *
 * @param report What `runScenario` resolved with, or the contents of a run's report.json.
 * @param inColour Whether to colour the verdict and the results with ANSI escape codes. The default is false.
 * @returns Several lines, of which the last ends with a newline.
 */
export function summaryOf(report: Report, inColour = false): string {
  const { verdict, lifecycles } = report;
  const paint = (result: Verdict, text: string): string =>
    inColour ? styleText(['bold', colours[result]], text, { validateStream: false }) : text;
  const parts = partsOfSuccess
    .filter((part) => lifecycles[part] > 0)
    .map((part) => `${lifecycles[part]} ${part}`);

  return [
    `${paint(verdict, verdict.toUpperCase())}  ${plain(report.name)} (seed ${report.seed}, ${seconds(report.runTimeMs)}) ${grounds[report.restsOn]}`,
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
    ...findingLines(report),
    ...firstOf(report.faults, maxShown.faults, (shown) =>
      table([
        ['Faults', 'fired', ''],
        ...shown.map((fault) => [
          `  ${clip(`${fault.kind} ${fault.label}`)}`,
          String(fault.fired),
          faultDetail(fault),
        ]),
      ]),
    ),
    ...firstOf(report.cluster?.failures ?? [], maxShown.faults, (shown) =>
      table(
        nodeFailureRows(shown).map(([first = '', ...rest], index) => [
          index > 0 ? `  ${first}` : first,
          ...rest,
        ]),
      ),
    ),
    ...remedyLines(report),
    ...firstOf(report.notes, maxShown.notes, (shown) => shown.map((note) => `Note: ${plain(note)}`)),
    '',
    plain(
      `${report.broker ? `RabbitMQ ${report.broker.version}. ` : ''}The full report, every key and the logs: ${nearby(report.recording)}`,
    ),
    '',
  ].join('\n');
}
