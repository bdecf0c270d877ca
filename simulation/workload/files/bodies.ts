import { resolve } from 'node:path';
import { InputError, messageOf } from '../../../base/errors.js';
import { quoted } from '../../../base/text.js';
import { firstLineOfError } from '../../../base/expressions/expression.js';
import { extensionOf, isTableFile, readTextFile } from '../../../base/files/text-file.js';
import { maxEvents, type WorkloadSpec } from '../../scenario/workload-section.js';
import { cellWriters } from './columns.js';
import { type Body, itemsOfArray } from './json-array.js';
import { hasMoreLines, parseTable, respelt } from './table.js';
import { compileTemplate, placeholderTextOf } from '../../scenario/template.js';

export const maxTotalLength = 2 ** 30;

const tooMany = (path: string): InputError =>
  new InputError(`${path} has more than ${maxEvents} events, which is the most for a workload. Split it.`);

/** The fields of a body that the scenario reads, and those of them that its key reads. */
interface Fields {
  read: readonly string[];
  keys: readonly string[];
}

/** A file is read whole. A template's bodies are made only as they are asked for. */
export function streamBodies(
  workload: WorkloadSpec,
  folder: string,
  skipped: number,
  fields: Fields,
): Iterable<Body> {
  const { file, template, count } = workload;
  if (file === undefined) return fromTemplate(template, count ?? 0, skipped);
  const text = readTextFile(resolve(folder, file), "Give workload.file as a path from the scenario's folder");
  // In JSON Lines, an array on a line of its own is one event: a batch.
  const isOneLine = ['.jsonl', '.ndjson'].includes(extensionOf(file)) && !hasMoreLines(text, 1);
  const bodies = isTableFile(file)
    ? fromTable(text, file, workload, fields)
    : ((isOneLine ? undefined : itemsOfArray(text, file)) ?? fromJsonLines(text, file));
  if (bodies.length > maxEvents) throw tooMany(file);
  if (count !== undefined && count > bodies.length) {
    throw new InputError(`${file} has ${bodies.length} events, fewer than workload.count.`);
  }
  return bodies.slice(0, count);
}

export const bodiesOf = (...source: Parameters<typeof streamBodies>): Body[] => [...streamBodies(...source)];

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
function fromJsonLines(source: string, path: string): Body[] {
  if (hasMoreLines(source, maxEvents)) throw tooMany(path);
  return source.split(/\r\n?|\n/).flatMap((whole, index) => {
    const text = whole.trim();
    if (text === '') return [];
    try {
      JSON.parse(text);
    } catch (error) {
      throw new InputError(
        `${path}:${index + 1}: Each line must be one JSON value, or the whole file one array of events: ${messageOf(error)}.`,
      );
    }
    return [{ text, line: index + 1 }];
  });
}

/** Each row becomes a JSON object. */
function fromTable(
  source: string,
  path: string,
  { decimal, columns = {} }: WorkloadSpec,
  fields: Fields,
): Body[] {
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
  return table.rows.map(({ line, cells }) => ({ text: `{${cells.map(pair).join()}}`, line }));
}
