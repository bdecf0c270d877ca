export type Decimal = 'point' | 'comma';

export const numberForms: Record<Decimal, RegExp> = {
  point: /^-?(0|[1-9]\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?(e[+-]?\d+)?$/i,
  comma: /^-?(0|[1-9]\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?(e[+-]?\d+)?$/i,
};

/** An empty cell, or one of the ways in which people, spreadsheets and databases write that a number is missing. */
export const isMissing = (cell: string): boolean =>
  /^(|#?n[./]?a\.?|nan|null|nil|none|\\N|[-–—]+|[.?])$/i.test(cell);

/** The cell as a JSON number, or undefined if it is none. `007` is none, and neither is an id too long for a double. */
export function numberText(written: string, decimal: Decimal): string | undefined {
  const signed = written.replace(/^\u2212/, '-').replace(/^(-?)([.,]\d)/, '$10$2');
  // With no decimals, digits in groups could as well be a phone number.
  const cell = /^-?\d{1,3}(\s\d{3})+[.,]\d+$/.test(signed) ? signed.replace(/\s/g, '') : signed;
  if (!numberForms[decimal].test(cell)) return undefined;
  const text = decimal === 'point' ? cell.replaceAll(',', '') : cell.replaceAll('.', '').replace(',', '.');
  const isExact = /^-?\d+$/.test(text) ? Number.isSafeInteger(Number(text)) : Number.isFinite(Number(text));
  return isExact ? text : undefined;
}

/** Only a column that is stated to hold numbers can have `007` or `+7` in it. */
export const statedNumberText = (cell: string, decimal: Decimal): string | undefined =>
  numberText(cell, decimal) ??
  (/^[+-]?\d+$/.test(cell) ? String(BigInt(cell)) : numberText(cell.replace(/^\+/, ''), decimal));
