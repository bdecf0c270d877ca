import { plain } from '../../base/text.js';

export const ms = (value: number): string =>
  value < 100 ? value.toFixed(value < 10 ? 2 : 1) : value.toFixed(0);

/** Lays rows out as lines of text, with the first row as the heading. Columns of numbers are aligned to the right. */
export function table(rows: readonly (readonly string[])[]): string[] {
  const cells = rows.map((row) => row.map(plain));
  const column = (index: number): string[] => cells.map((row) => row[index] ?? '');
  const isNumeric = (index: number): boolean =>
    column(index)
      .slice(1)
      .every((cell) => /^[\d.,+-]*(e-\d+)?$/.test(cell));
  const pad = (cell: string, index: number): string => {
    const width = Math.max(...column(index).map((other) => other.length));
    return index > 0 && isNumeric(index) ? cell.padStart(width) : cell.padEnd(width);
  };
  return cells.map((row) => row.map(pad).join('  ').trimEnd());
}

/** Renders at most `most` items after a blank line, and says how many were left out. An empty list gives no lines. */
export function firstOf<Item>(
  items: readonly Item[],
  most: number,
  render: (shown: readonly Item[]) => string[],
): string[] {
  if (items.length === 0) return [];
  const more = items.length > most ? [`  and ${items.length - most} more in report.json`] : [];
  return ['', ...render(items.slice(0, most)), ...more];
}
