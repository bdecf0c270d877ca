import { extname, resolve } from 'node:path';
import { InputError, messageOf } from '../../schemas/errors.js';
import { summaryOf } from '../../runtime/expression.js';
import { readTextFile } from '../../runtime/text-file.js';
import { maxEvents, type WorkloadSpec } from '../scenario/workload-section.js';
import { type Decimal, decimalOf, numberText } from './numbers.js';
import { hasMoreLines, parseTable, respelt } from './table.js';
import { compileTemplate, textOf } from './template.js';

export interface Body {
  text: string;
  /** Its line in the file, or its number. */
  line: number;
}

const maxTotalLength = 2 ** 30;

const tooMany = (path: string): InputError =>
  new InputError(`${path} has more than ${maxEvents} events, which is the most for a workload. Split it.`);

/** `fields` are those that the scenario reads of a body. */
export function bodiesOf(
  { file, template, count, decimal }: WorkloadSpec,
  folder: string,
  skipped = 0,
  fields: readonly string[] = [],
): Body[] {
  if (file === undefined) return fromTemplate(template, count ?? 0, skipped);
  const text = readTextFile(resolve(folder, file), "Give workload.file as a path from the scenario's folder");
  const isTable = ['.csv', '.tsv'].includes(extname(file).toLowerCase());
  const bodies = isTable ? fromTable(text, file, decimal, fields) : fromJsonLines(text, file);
  if (bodies.length > maxEvents) throw tooMany(file);
  if (count !== undefined && count > bodies.length) {
    throw new InputError(`${file} has ${bodies.length} events, fewer than workload.count.`);
  }
  return bodies.slice(0, count);
}

function fromTemplate(template: unknown, count: number, skipped: number): Body[] {
  const fill = compileTemplate(template);
  const bodyAt = (index: number): Body => {
    try {
      return { text: textOf(fill({ n: BigInt(skipped + index + 1) })), line: index + 1 };
    } catch (error) {
      throw new InputError(`workload.template, event ${index + 1}: ${summaryOf(error)}`);
    }
  };
  if (count > 0 && bodyAt(0).text.length * count > maxTotalLength)
    throw new InputError('The bodies of workload.template would take more than 1 GiB. Give a lower count.');
  return Array.from({ length: count }, (_, index) => bodyAt(index));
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
      const hint = /^\s*\[/.test(source) ? " To make such lines of a JSON array: jq -c '.[]'" : '';
      throw new InputError(
        `${path}:${index + 1}: Each line must be one JSON value: ${messageOf(error)}.${hint}`,
      );
    }
    return [{ text, line: index + 1 }];
  });
}

/** Each row becomes a JSON object. A column is numeric only if all of it is, so no value changes type midway. */
function fromTable(
  source: string,
  path: string,
  stated: Decimal | undefined,
  fields: readonly string[],
): Body[] {
  const table = respelt(parseTable(source, path), fields);
  const writers = table.columns.map((name, column) => {
    const decimal = stated ?? decimalOf(table, column, 'workload.decimal: point or comma');
    const cells = table.rows.flatMap((row) => row.cells[column] || []);
    const isNumeric = cells.length > 0 && cells.every((cell) => numberText(cell, decimal));
    return (cell = ''): string =>
      `${JSON.stringify(name)}:${isNumeric ? (numberText(cell, decimal) ?? 'null') : JSON.stringify(cell)}`;
  });
  return table.rows.map(({ line, cells }) => ({
    text: `{${writers.map((write, column) => write(cells[column])).join(',')}}`,
    line,
  }));
}
