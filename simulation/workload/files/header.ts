import { isMissing, numberText } from './numbers.js';

export const folded = (name: string): string =>
  name
    .normalize()
    .toLowerCase()
    .replace(/[\s_-]/g, '');

const isNumber = (cell: string): boolean => Boolean(numberText(cell, 'point') ?? numberText(cell, 'comma'));

/**
 * The column names, if a table's header has two rows: one of groups, such as a spreadsheet's merged cells, above one
 * of names. `sought` are the names that the table's reader looks for.
 */
export function namesInTwoRows(
  [upper = [], lower = [], ...data]: readonly (readonly string[])[],
  sought: readonly string[],
): string[] | undefined {
  if (lower.some((cell) => cell !== '' && (isNumber(cell) || isMissing(cell)))) return undefined;
  const found = (row: readonly string[]): number =>
    [...new Set(sought.map(folded))].filter((name) => row.some((cell) => folded(cell) === name)).length;
  const groups = upper.filter(Boolean);
  const cannotBeAlone = new Set(groups).size < groups.length || lower.some((cell, at) => cell && !upper[at]);
  const headsNumbers = lower.some((cell, at) => cell && data.some((row) => isNumber(row[at] ?? '')));
  const isHeader =
    (cannotBeAlone && headsNumbers) || (found(upper) === 0 && found(lower) > 0 && data.length > 0);
  if (!isHeader) return undefined;
  // A merged cell is saved in the first of its columns. A name that several groups have takes its group's before it.
  const groupAt = (at: number): string => upper.slice(0, at + 1).findLast(Boolean) ?? '';
  return Array.from({ length: Math.max(upper.length, lower.length) }, (_, at) => {
    const name = lower[at] ?? '';
    if (name === '') return upper[at] ?? '';
    return lower.indexOf(name) === lower.lastIndexOf(name) ? name : `${groupAt(at)} ${name}`.trim();
  });
}
