import { extname, resolve } from 'node:path';
import { InputError, messageOf } from '../../schemas/errors.js';
import { summaryOf } from '../../runtime/expression.js';
import { readTextFile } from '../../runtime/text-file.js';
import type { WorkloadSpec } from '../scenario/workload-section.js';
import { type Decimal, decimalOf, numberText } from './numbers.js';
import { parseTable } from './table.js';
import { compileTemplate, textOf } from './template.js';

export interface Body {
  text: string;
  /** Its line in the file, or its number. */
  line: number;
}

export function bodiesOf(
  { file, template, count, decimal }: WorkloadSpec,
  folder: string,
  skipped = 0,
): Body[] {
  if (file === undefined) return fromTemplate(template, count ?? 0, skipped);
  const text = readTextFile(resolve(folder, file));
  const isTable = ['.csv', '.tsv'].includes(extname(file).toLowerCase());
  const bodies = isTable ? fromTable(text, file, decimal) : fromJsonLines(text, file);
  if (count !== undefined && count > bodies.length) {
    throw new InputError(`${file} has ${bodies.length} events, fewer than workload.count.`);
  }
  return bodies.slice(0, count);
}

function fromTemplate(template: unknown, count: number, skipped: number): Body[] {
  const fill = compileTemplate(template);
  return Array.from({ length: count }, (_, index) => {
    try {
      return { text: textOf(fill({ n: BigInt(skipped + index + 1) })), line: index + 1 };
    } catch (error) {
      throw new InputError(`workload.template, event ${index + 1}: ${summaryOf(error)}`);
    }
  });
}

/** Each line is sent as it is written. */
function fromJsonLines(source: string, path: string): Body[] {
  return source.split(/\r\n?|\n/).flatMap((whole, index) => {
    const text = whole.trim();
    if (text === '') return [];
    try {
      JSON.parse(text);
    } catch (error) {
      throw new InputError(`${path}:${index + 1}: Each line must be one JSON value: ${messageOf(error)}`);
    }
    return [{ text, line: index + 1 }];
  });
}

/** Each row becomes a JSON object. A column is numeric only if all of it is, so no value changes type midway. */
function fromTable(source: string, path: string, stated: Decimal | undefined): Body[] {
  const table = parseTable(source, path);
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
