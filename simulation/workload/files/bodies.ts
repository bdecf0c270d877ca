import { resolve } from 'node:path';
import { InputError, messageOf } from '../../../base/errors.js';
import { quoted } from '../../../base/text.js';
import { firstLineOfError } from '../../../base/expressions/expression.js';
import { filledLinesOf, hasMoreLines, type LongText } from '../../../base/files/long-text.js';
import type { Sequence } from '../../../base/files/scratch-list.js';
import { extensionOf, isTableFile, readLongText } from '../../../base/files/text-file.js';
import { maxEvents, type WorkloadSpec } from '../../scenario/workload-section.js';
import { cellWriters } from './columns.js';
import { type Body, itemsOfArray } from './json-array.js';
import { parseTable, respelt } from './table.js';
import { compileTemplate, placeholderTextOf } from '../../scenario/template.js';

export const maxTotalLength = 2 ** 30;

const tooMany = (path: string): InputError =>
  new InputError(`${path} has more than ${maxEvents} events, which is the most for a workload. Split it.`);

/** The fields of a body that the scenario reads, and those of them that its key reads. */
interface Fields {
  read: readonly string[];
  keys: readonly string[];
}

/** The bodies are made only as they are asked for. A file is first checked to its end, even beyond `workload.count`. */
export function streamBodies(
  workload: WorkloadSpec,
  folder: string,
  skipped: number,
  fields: Fields,
): Iterable<Body> {
  const { file, template, count } = workload;
  if (file === undefined) return fromTemplate(template, count ?? 0, skipped);
  const text = readLongText(resolve(folder, file), "Give workload.file as a path from the scenario's folder");
  // In JSON Lines, an array on a line of its own is one event: a batch.
  const isOneLine = ['.jsonl', '.ndjson'].includes(extensionOf(file)) && !hasMoreLines(text, 1);
  const bodies = isTableFile(file)
    ? fromTable(text, file, workload, fields)
    : ((isOneLine ? undefined : itemsOfArray(text, file)) ?? fromJsonLines(text, file));
  if (bodies.length > maxEvents) throw tooMany(file);
  if (count !== undefined && count > bodies.length) {
    throw new InputError(`${file} has ${bodies.length} events, fewer than workload.count.`);
  }
  return firstOf(bodies, count ?? Infinity);
}

export function* firstOf<Value>(values: Iterable<Value>, count: number): Generator<Value> {
  let left = count;
  for (const value of values) {
    if (left-- === 0) return;
    yield value;
  }
}

function* fromTemplate(template: unknown, count: number, skipped: number): Generator<Body> {
  const fill = compileTemplate(template);
  const bodyAt = (index: number): Body => {
    try {
      return { text: placeholderTextOf(fill({ n: BigInt(skipped + index + 1) })), line: index + 1 };
    } catch (error) {
      throw new InputError(`workload.template, event ${index + 1}: ${firstLineOfError(error)}`);
    }
  };
  if (count > 0 && bodyAt(0).text.length * count > maxTotalLength)
    throw new InputError('The bodies of workload.template would take more than 1 GiB. Give a lower count.');
  for (let index = 0; index < count; index++) yield bodyAt(index);
}

/** Each line is sent as it is written. */
function fromJsonLines(source: LongText, path: string): Sequence<Body> {
  if (hasMoreLines(source, maxEvents)) throw tooMany(path);
  function* bodies(): Generator<Body> {
    for (const { text, line } of filledLinesOf(source)) yield { text: text.trim(), line };
  }
  let length = 0;
  for (const { text, line } of bodies()) {
    try {
      JSON.parse(text);
    } catch (error) {
      throw new InputError(
        `${path}:${line}: Each line must be one JSON value, or the whole file one array of events: ${messageOf(error)}.`,
      );
    }
    length++;
  }
  return { length, [Symbol.iterator]: bodies };
}

/** Each row becomes a JSON object. */
function fromTable(
  source: LongText,
  path: string,
  { decimal, columns = {} }: WorkloadSpec,
  fields: Fields,
): Sequence<Body> {
  const table = respelt(parseTable(source, path, fields.read), fields.read);
  const writers = cellWriters(table, {
    decimal,
    stated: columns,
    keys: fields.keys,
    matters: () => true,
    keepsStrays: false,
    options: {
      decimal: 'workload.decimal: point or comma',
      type: (column, type) => `workload.columns: { ${quoted(column)}: ${type} }`,
    },
  });
  const pair = (cell: string, column: number): string =>
    `${JSON.stringify(table.columns[column])}:${writers[column]?.(cell) ?? 'null'}`;
  return {
    length: table.rows.length,
    *[Symbol.iterator]() {
      for (const { line, cells } of table.rows) yield { text: `{${cells.map(pair).join()}}`, line };
    },
  };
}
