import { plain } from '../../base/text.js';
import { checksOf } from './checks.js';
import type { Report } from '../recording/report.js';
import { table } from './text-table.js';

type Value = string | number;

export interface Difference {
  what: string;
  /** The values in the two runs. One is null if its run has no such value. */
  before: Value | null;
  after: Value | null;
}

export interface Comparison {
  before: string;
  after: string;
  /** The verdict, followed by everything that differs between the runs. */
  rows: Difference[];
}

/** Two runs never take quite the same time, so a smaller change of latency is left out. */
const minRatio = 1.2;
const isTime = (what: string): boolean => what.startsWith('ms ');

function valuesOf(report: Report): Map<string, Value> {
  const values = new Map<string, Value>([
    ['verdict', report.verdict],
    ['rests on', report.restsOn],
  ]);
  const add = (what: string, count: number): unknown =>
    values.set(what, Number(values.get(what) ?? 0) + count);
  for (const { name, result } of checksOf(report)) values.set(`check ${name}`, result);
  for (const [name, count] of Object.entries<number>({ ...report.lifecycles })) add(name, count);
  if (report.effects) add('doubled effects', report.effects.doubled);
  if (report.order) add('out of order', report.order.outOfOrder);
  if (report.outputs) add('different outputs', report.outputs.different);
  for (const { from, to, cause, count } of report.losses)
    add(`lost ${from === to ? `in ${from}` : `on ${from} → ${to}`}: ${cause}`, count);
  for (const { symptom, at, count } of report.findings) add(`finding ${symptom} at ${at}`, count);
  for (const { kind, label, fired } of report.faults) add(`fired ${kind} ${label}`, fired);
  for (const part of ['p50', 'p99'] as const)
    if (report.latency) add(`ms ${part} end to end`, report.latency[part]);
  for (const [name, { latency }] of Object.entries(report.components))
    if (latency) add(`ms mean in ${name}`, latency.mean);
  return values;
}

function differs({ what, before, after }: Difference): boolean {
  if (!isTime(what) || before === null || after === null) return before !== after || what === 'verdict';
  return Math.max(Number(before), Number(after)) > minRatio * Math.min(Number(before), Number(after));
}

export function compare(before: Report, after: Report): Comparison {
  const [old, fresh] = [valuesOf(before), valuesOf(after)];
  const rows = [...new Set([...old.keys(), ...fresh.keys()])]
    .map((what) => ({ what, before: old.get(what) ?? null, after: fresh.get(what) ?? null }))
    .filter(differs)
    .sort((a, b) => Number(isTime(a.what)) - Number(isTime(b.what)));
  return { before: before.recording, after: after.recording, rows };
}

export function comparisonText({ before, after, rows }: Comparison): string {
  const cells = rows.map((row) => [row.what, String(row.before ?? '-'), String(row.after ?? '-')]);
  return [
    `Before: ${plain(before)}`,
    `After:  ${plain(after)}`,
    '',
    ...table([['', 'before', 'after'], ...cells]),
    '',
  ].join('\n');
}
