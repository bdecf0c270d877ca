import { isLosslessNumber } from 'lossless-json';

/** CEL does not take these words as the name of a field. */
const reservedWords = new Set(
  'true false null in as break const continue else for function if import let loop package namespace return var void while'.split(
    ' ',
  ),
);

/** The expression for a field of what `path` reads, such as `body.orderId` or `headers['x-id']`. */
const fieldPath = (path: string, name: string): string =>
  /^[A-Za-z_]\w*$/.test(name) && !reservedWords.has(name)
    ? `${path}.${name}`
    : `${path}['${JSON.stringify(name).slice(1, -1).replaceAll("'", "\\'")}']`;

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !isLosslessNumber(value) && !Buffer.isBuffer(value);

/** Copies a value, with each scalar in it replaced by what `change` gives for it and its path. */
export function mapScalars(
  value: unknown,
  path: string,
  change: (scalar: unknown, path: string) => unknown,
): unknown {
  if (Array.isArray(value)) return value.map((item, index) => mapScalars(item, `${path}[${index}]`, change));
  if (!isRecord(value)) return change(value, path);
  return Object.fromEntries(
    Object.entries(value).map(([name, item]) => [name, mapScalars(item, fieldPath(path, name), change)]),
  );
}
