import { once } from 'node:events';
import { appendFileSync, createReadStream } from 'node:fs';
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { wallMs } from '../base/clock.js';
import { namesIn } from '../base/expressions/expression.js';
import { isGzipped, isTableFile, maxFileBytes, readLongText } from '../base/files/text-file.js';
import { InputError, messageOf } from '../base/errors.js';
import { jsonOf } from '../schemas/model/values.js';
import { counted, nearest, plain, plainJson, quoted } from '../base/text.js';
import { cellWriters, type ColumnType } from '../simulation/workload/files/columns.js';
import { itemsOfArray } from '../simulation/workload/files/json-array.js';
import type { Decimal } from '../simulation/workload/files/numbers.js';
import { parseTable, respelt } from '../simulation/workload/files/table.js';
import { makesCalls } from '../tool/situations/action.js';
import { Detector } from '../tool/situations/detector.js';
import { isoMs, maxAheadMs } from '../tool/situations/input.js';
import { Lines } from '../tool/situations/lines.js';
import type { RuleSet } from '../tool/situations/rule-set.js';
import type { formats } from '../tool/situations/rules-file.js';
import { assignment } from './options.js';
import { matchesChecksum, writeOutputFile, writeChecksum } from './output-file.js';

export interface FileFlags {
  input: string;
  format?: (typeof formats)[number] | undefined;
  as?: string;
  until?: string;
  late?: string;
  decimal?: Decimal;
  column?: string[];
}

type NumberedLine = [line: number, text: string];

const maxLinesNamed = 20;

const say = (line: string): void => void process.stderr.write(`${plain(line)}\n`);

/** The name of the rules' input that the file replaces: the one given with `--as`, or the only one whose format fits. */
function inputFor({ inputs }: RuleSet, { as, format }: FileFlags): string {
  const names = Object.keys(inputs);
  const family = (own: string | undefined): string | undefined =>
    own === 'csv' || own === 'changes' ? 'json' : own;
  if (as !== undefined && !names.includes(as))
    throw new InputError(`The rules have no input ${quoted(as)}.${nearest(as, names)}`);
  const [only, other] = (as === undefined ? names : [as]).filter(
    (name) => !format || family(inputs[name]?.format) === family(format),
  );
  if (only === undefined) throw new InputError(`No input of the rules has the format ${format}.`);
  if (other !== undefined)
    throw new InputError(`Say with --as which input the file is: ${names.join(', ')}.`);
  return only;
}

async function* piecesOf(path: string): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  try {
    const stored = path === '-' ? process.stdin : createReadStream(path);
    // An error in either stream ends the loop below.
    for await (const bytes of isGzipped(path) ? pipeline(stored, createGunzip(), () => {}) : stored)
      yield decoder.decode(bytes as Buffer, { stream: true });
  } catch (error) {
    throw new InputError(`Cannot read ${path}: ${messageOf(error)}`);
  }
}

/**
 * Yields a file's lines as they arrive, so that a pipe can be followed. A file that begins like a JSON array of objects
 * is read to its end first, and each item then counts as a line.
 */
async function* linesOf(path: string, name: string): AsyncGenerator<NumberedLine[]> {
  const lines = new Lines();
  let number = 0;
  const numbered = (texts: string[]): NumberedLine[] => texts.map((text) => [++number, text]);
  // The text so far, for as long as it may be an array. It is undefined once we know that the file is made of lines.
  let held: string | undefined = '';
  let isArray = false;
  for await (const piece of piecesOf(path)) {
    const text: string = (held ?? '') + piece;
    isArray ||= held !== undefined && /^\s*\[\s*\{/.test(text);
    held = isArray || (held !== undefined && /^\s*(\[\s*)?$/.test(text)) ? text : undefined;
    if (held === undefined) yield numbered(lines.take(text));
    else if (held.length > maxFileBytes)
      throw new InputError(`${name} is an array of more than 256 MiB. Put one event on each line.`);
  }
  const items = held === undefined ? undefined : itemsOfArray([held], name);
  yield items
    ? Array.from(items, ({ line, text }) => [line, text])
    : numbered([...lines.take(held ?? ''), ...lines.end()]);
}

/** The fields that the input's settings or any rule may read from an event. */
function fieldsRead({ inputs, rules }: RuleSet, input: string): string[] {
  const { time = 'time + timestamp', start, id, causes } = inputs[input] ?? {};
  const sources = [
    time,
    start,
    id,
    causes,
    ...rules.flatMap(({ formulas }) => formulas.map(({ source }) => source)),
  ];
  // `it.field` and `step.field` read a field too.
  return sources.flatMap((source = '') => [
    ...namesIn(source),
    ...(source.match(/(?<=\.)[a-z_]\w*(?![\w(])/gi) ?? []),
  ]);
}

function statedColumns(texts: readonly string[]): Record<string, ColumnType> {
  return Object.fromEntries(
    texts.map((text) => {
      const [name, type] = assignment('--column', text);
      if (type === 'text' || type === 'number') return [name, type];
      throw new InputError(`--column: ${quoted(text)} is neither NAME=text nor NAME=number.`);
    }),
  );
}

/** Each row of a table as a JSON object. An empty cell is left out, except for the time, which becomes empty text. */
function rowsOf(
  { input, decimal, column = [] }: FileFlags,
  name: string,
  fields: readonly string[],
  skip: (line: number, reason: string) => void,
): NumberedLine[] {
  const text = readLongText(input === '-' ? '/dev/stdin' : input);
  const table = respelt(parseTable(text, name, fields, skip), fields);
  if (table.rows.length === 0) throw new InputError(`${name} has no rows below its header.`);
  const isTime = (field = ''): boolean => field === 'time' || field === 'timestamp';
  const writers = cellWriters(table, {
    decimal,
    stated: statedColumns(column),
    keys: [],
    // The type of a time column does not matter, since its digits are read the same way as text and as a number.
    matters: (field) => fields.includes(field) && !isTime(field),
    keepsStrays: true,
    options: {
      decimal: '--decimal point or --decimal comma',
      type: (field, type) => `--column ${quoted(`${field}=${type}`)}`,
    },
  });
  const pair = (cell: string, at: number): string[] => {
    const field = table.columns[at];
    const json = (cell === '' ? undefined : writers[at]?.(cell)) ?? (isTime(field) ? '""' : undefined);
    return json === undefined ? [] : [`${JSON.stringify(field)}:${json}`];
  };
  return Array.from(table.rows, ({ line, cells }) => [line, `{${cells.flatMap(pair).join()}}`]);
}

async function detectSituations(set: RuleSet, flags: FileFlags, signal: AbortSignal): Promise<void> {
  const input = inputFor(set, flags);
  const name = flags.input === '-' ? 'standard input' : flags.input;
  const untilMs =
    flags.until === undefined
      ? undefined
      : /^\d+$/.test(flags.until)
        ? Number(flags.until)
        : isoMs(flags.until);
  if (Number.isNaN(untilMs))
    throw new InputError('--until takes milliseconds since 1970, or a time such as 2030-01-31T12:00Z.');
  const { late } = flags;
  let output = '';
  const detector = new Detector(set, {
    situation: (situation) => (output += `${plainJson(jsonOf(situation))}\n`),
    late: (_, text) => late !== undefined && appendFileSync(late, `${text}\n`),
    overflowed() {},
  });
  Object.assign(detector.inputs.get(input) ?? {}, { isRecorded: true });
  let skippedLines = 0;
  const skipped = (line: number, reason: string): void => {
    if (++skippedLines <= maxLinesNamed) say(`${name}:${line}: skipped: ${reason}`);
  };
  const write = async (): Promise<void> => {
    const text = output;
    output = '';
    if (!process.stdout.write(text)) await once(process.stdout, 'drain', { signal });
  };
  const isTable = (flags.format ?? (isTableFile(flags.input) ? 'csv' : set.inputs[input]?.format)) === 'csv';
  const skipRow = (line: number, reason: string): void => {
    detector.counts.malformed++;
    skipped(line, reason);
  };
  signal.addEventListener('abort', () => process.stdin.destroy());
  for await (const chunk of isTable
    ? [rowsOf(flags, name, fieldsRead(set, input), skipRow)]
    : linesOf(flags.input, name)) {
    signal.throwIfAborted();
    const arrivedAtMs = wallMs();
    for (const [line, text] of chunk) {
      const reason =
        text.trim() === '' ? undefined : detector.take(input, text, arrivedAtMs, arrivedAtMs + maxAheadMs);
      if (reason !== undefined) skipped(line, reason);
      if (output.length > 2 ** 16) await write();
    }
    await write();
  }
  const { counts } = detector;
  if (counts.events === 0)
    throw new InputError(
      isTable
        ? `${name} has no row that could be read.`
        : `${name} has no event that could be read as ${set.inputs[input]?.format}. It must be in UTF-8, with one on each line, or all in one array. To read it otherwise, give --format.`,
    );
  const lastMs = detector.state.inputs.get(input)?.latestMs ?? 0;
  if (untilMs !== undefined && untilMs < lastMs)
    throw new InputError(
      `--until is before the last event, at ${new Date(lastMs).toISOString()}. A number is in milliseconds.`,
    );
  detector.finish(untilMs);
  await write();
  const untimed = detector.inputs.get(input)?.untimed ?? 0;
  if (untimed > 0)
    say(
      `${counted(untimed, 'event')} had no time or timestamp, and got the time of reading. Give the input a time.`,
    );
  if (set.rules.some(({ spec }) => makesCalls(spec.action)))
    say('No webhook or command was called, since only a live detector calls them.');
  for (const line of [
    ...new Set(detector.shortfalls),
    `${counted(counts.events, 'event')}, ${counted(counts.situations, 'situation')}.`,
  ])
    say(line);
}

export async function detectInFile(set: RuleSet, flags: FileFlags, signal: AbortSignal): Promise<void> {
  const { late } = flags;
  if (late !== undefined) writeOutputFile('--late', late, '', matchesChecksum(late));
  try {
    await detectSituations(set, flags, signal);
  } finally {
    if (late !== undefined) writeChecksum(late);
  }
}
