/** An AMQP field table: the arguments of a declaration, or the headers of a message. */
export type Table = Record<string, unknown>;

/** The entries that go on the wire. amqplib keeps a program's own on the prototype, and leaves out the undefined. */
export function entriesOf(table: Table = {}): [name: string, value: unknown][] {
  const entries: [string, unknown][] = [];
  for (const name in table) if (table[name] !== undefined) entries.push([name, table[name]]);
  return entries;
}

/** A field without the wrapping by which an amqplib program can state its type, and with bytes as text. */
export function fieldValue(field: unknown): unknown {
  if (Buffer.isBuffer(field)) return String(field);
  const isWrapped = typeof field === 'object' && field !== null && '!' in field && 'value' in field;
  return isWrapped ? field.value : field;
}

export function textIn(field: unknown): string | undefined {
  const value = fieldValue(field);
  return typeof value === 'string' ? value : undefined;
}

/** RabbitMQ takes some numbers as text, such as a message's expiration. */
export function numberIn(field: unknown): number | undefined {
  const value = fieldValue(field);
  const isNumeric = typeof value === 'number' || (typeof value === 'string' && value !== '');
  return isNumeric && Number.isFinite(Number(value)) ? Number(value) : undefined;
}

/** The table that an observation's `detail` holds as JSON. Anyone can send one, so anything else counts as empty. */
export function tableIn(detail: string): Table {
  if (!detail.startsWith('{')) return {};
  try {
    return JSON.parse(detail) as Table;
  } catch {
    return {};
  }
}

/** The `detail` that holds this table, which is empty if the table is. */
export function detailOf(table: object): string {
  const json = JSON.stringify(table);
  return json === '{}' ? '' : json;
}
