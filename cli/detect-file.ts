import { once } from 'node:events';
import { appendFileSync, createReadStream, writeFileSync } from 'node:fs';
import { wallMs } from '../runtime/clock.js';
import { namesIn } from '../runtime/expression.js';
import { readTextFile } from '../runtime/text-file.js';
import { InputError, messageOf } from '../schemas/errors.js';
import { jsonOf } from '../schemas/model/values.js';
import { counted, nearest, plain, plainJson, quoted } from '../schemas/text.js';
import { type Decimal, decimalOf, numberText } from '../simulation/workload/numbers.js';
import { parseTable, respelt } from '../simulation/workload/table.js';
import { Detector } from '../tool/situations/detector.js';
import { isoMs, maxAheadMs } from '../tool/situations/input.js';
import { Lines } from '../tool/situations/lines.js';
import type { RuleSet } from '../tool/situations/rule-set.js';
import type { formats } from '../tool/situations/rules-file.js';

export interface FileFlags {
  input: string;
  format?: (typeof formats)[number] | undefined;
  as?: string;
  until?: string;
  late?: string;
  decimal?: Decimal;
}

type Numbered = [line: number, text: string];

const maxLinesNamed = 20;

const say = (line: string): void => void process.stderr.write(`${plain(line)}\n`);

/** The input that the file stands for, which then has the file's format. */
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

async function* linesOf(path: string): AsyncGenerator<Numbered[]> {
  const [lines, decoder] = [new Lines(), new TextDecoder()];
  let number = 0;
  const numbered = (texts: string[]): Numbered[] => texts.map((text) => [++number, text]);
  try {
    for await (const bytes of path === '-' ? process.stdin : createReadStream(path))
      yield numbered(lines.take(decoder.decode(bytes as Buffer, { stream: true })));
  } catch (error) {
    throw new InputError(`Cannot read ${path}: ${messageOf(error)}`);
  }
  yield numbered(lines.end());
}

/** The fields that may be read of the input's events. */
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

/** Each row as JSON. A cell is a number if it reads as one, and an empty one is missing, unless it is the time. */
function rowsOf(
  { input, decimal }: FileFlags,
  name: string,
  fields: readonly string[],
  skip: (line: number, reason: string) => void,
): Numbered[] {
  const table = respelt(parseTable(readTextFile(input === '-' ? '/dev/stdin' : input), name, skip), fields);
  if (table.rows.length === 0) throw new InputError(`${name} has no rows below its header.`);
  const marks = table.columns.map(
    (_, column) => decimal ?? decimalOf(table, column, '--decimal point or --decimal comma'),
  );
  const pair = (cell: string, column: number): string[] =>
    cell === '' && !['time', 'timestamp'].includes(table.columns[column] ?? '')
      ? []
      : [
          `${JSON.stringify(table.columns[column])}:${numberText(cell, marks[column] ?? 'point') ?? JSON.stringify(cell)}`,
        ];
  return table.rows.map(({ line, cells }) => [line, `{${cells.flatMap(pair).join()}}`]);
}

export async function detectInFile(set: RuleSet, flags: FileFlags, signal: AbortSignal): Promise<void> {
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
  try {
    if (late !== undefined) writeFileSync(late, '');
  } catch (error) {
    throw new InputError(`Cannot write ${late}: ${messageOf(error)}`);
  }
  let output = '';
  const detector = new Detector(set, {
    situation: (situation) => (output += `${plainJson(jsonOf(situation))}\n`),
    late: (_, text) => late !== undefined && appendFileSync(late, `${text}\n`),
    overflowed() {},
  });
  Object.assign(detector.inputs.get(input) ?? {}, { isRecorded: true });
  let named = 0;
  const skipped = (line: number, reason: string): void => {
    if (++named <= maxLinesNamed) say(`${name}:${line}: skipped: ${reason}`);
  };
  const write = async (): Promise<void> => {
    const text = output;
    output = '';
    if (!process.stdout.write(text)) await once(process.stdout, 'drain', { signal });
  };
  const isTable =
    (flags.format ?? (/\.[ct]sv$/i.test(flags.input) ? 'csv' : set.inputs[input]?.format)) === 'csv';
  const skipRow = (line: number, reason: string): void => {
    detector.counts.malformed++;
    skipped(line, reason);
  };
  signal.addEventListener('abort', () => process.stdin.destroy());
  for await (const chunk of isTable
    ? [rowsOf(flags, name, fieldsRead(set, input), skipRow)]
    : linesOf(flags.input)) {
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
        : `${name} has no event that could be read as ${set.inputs[input]?.format}. It must be in UTF-8, with one on each line. To read it otherwise, give --format.`,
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
  for (const line of [
    ...new Set(detector.shortfalls),
    `${counted(counts.events, 'event')}, ${counted(counts.situations, 'situation')}.`,
  ])
    say(line);
}
