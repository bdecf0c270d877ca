/** An AMQP field table: the arguments of a declaration, or the headers of a message. */
export type Table = Record<string, unknown>;

/**
 * The entries of a table that amqplib would send. They include inherited ones, because amqplib keeps the
 * application's entries on the prototype, and exclude those that are undefined.
 */
export function entriesOf(table: Table = {}): [name: string, value: unknown][] {
  const entries: [string, unknown][] = [];
  for (const name in table) if (table[name] !== undefined) entries.push([name, table[name]]);
  return entries;
}

/** The plain value of a field. It unwraps amqplib's `{ '!': type, value }` notation, and turns a Buffer into text. */
export function fieldValue(field: unknown): unknown {
  if (Buffer.isBuffer(field)) return String(field);
  const isWrapped = typeof field === 'object' && field !== null && '!' in field && 'value' in field;
  return isWrapped ? field.value : field;
}

export function textIn(field: unknown): string | undefined {
  const value = fieldValue(field);
  return typeof value === 'string' ? value : undefined;
}

/**
 * Reads a field as a number. Text is accepted too, because AMQP sends some numbers that way, such as `expiration`.
 */
export function numberIn(field: unknown): number | undefined {
  const value = fieldValue(field);
  const isNumeric = typeof value === 'number' || (typeof value === 'string' && value !== '');
  return isNumeric && Number.isFinite(Number(value)) ? Number(value) : undefined;
}

/**
 * Parses the JSON table in an observation's `detail`. Any client can send an observation, so invalid JSON counts as
 * empty.
 */
export function tableIn(detail: string): Table {
  if (!detail.startsWith('{')) return {};
  try {
    return JSON.parse(detail) as Table;
  } catch {
    return {};
  }
}

/** Writes a table as the `detail` of an observation. An empty table gives an empty string. */
export function detailOf(table: object): string {
  const json = JSON.stringify(table);
  return json === '{}' ? '' : json;
}
