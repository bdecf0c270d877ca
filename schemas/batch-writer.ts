import { NumberList } from '../base/number-list.js';
import { encode } from './codec.js';
import { type ObservationBatch, schemaTexts } from './generated.js';
import { type BatchHeader, extendedKinds, type Observation } from './observation.js';

interface Field {
  name: keyof ObservationBatch;
  type: { items?: { symbols?: string[] } };
}

const { fields } = JSON.parse(schemaTexts.ObservationBatch) as { fields: Field[] };
/** The fields from `kind` on, which are all arrays of numbers. */
const columns = fields.slice(fields.findIndex(({ name }) => name === 'kind'));
const emptyColumns = Object.fromEntries(columns.map(({ name }) => [name, []]));
const kindCodes = new Map<string, number>(columns[0]?.type.items?.symbols?.map((kind, code) => [kind, code]));
/** The kinds that the schema has no symbol for travel as this one, with their own name in `group`. */
const extendedCode = kindCodes.get('queueDeclared') ?? 0;
const extended: ReadonlySet<string> = new Set(extendedKinds);

/** Every column but `keys` and `parents` has one cell for each observation. `add` fills them in the schema's order. */
const cellsEach = 20;
const repeatingColumns = 6;
const distanceCell = 2;
const maxBytesEach = 8;

let scratch = Buffer.allocUnsafeSlow(0);

/** Writes an int or a long as Avro does: the sign in the lowest bit, and then seven bits to a byte. */
function writeNumber(value: number, offset: number): number {
  let at = offset;
  if ((value | 0) === value) {
    let rest = (value << 1) ^ (value >> 31);
    for (; rest >>> 7 !== 0; rest >>>= 7) scratch[at++] = rest | 128;
    scratch[at] = rest;
    return at + 1;
  }
  if (!Number.isInteger(value) || Math.abs(value) >= 2 ** 52)
    throw new Error(`an observation has ${value} where a whole number belongs`);
  let rest = value < 0 ? -2 * value - 1 : 2 * value;
  for (; rest >= 128; rest = Math.floor(rest / 128)) scratch[at++] = (rest % 128) | 128;
  scratch[at] = rest;
  return at + 1;
}

/** Writes every `step`th of the first `end` values, from `first` on, as an Avro array. */
function writeColumn(values: Float64Array, first: number, end: number, step: number, offset: number): number {
  const bytes = scratch;
  let at = end === 0 ? offset : writeNumber(end / step, offset);
  for (let index = first; index < end; index += step) {
    const value = values[index] as number;
    if ((value & 63) === value) bytes[at++] = value << 1;
    else at = writeNumber(value, at);
  }
  bytes[at] = 0;
  return at + 1;
}

/**
 * Encodes observations as an `ObservationBatch`. Each is turned into numbers as soon as it is added, so the caller may
 * change it or let go of it. Each distinct string is stored once, and the columns hold its index.
 *
 * An adapter does this several times for every message of the application. So avsc encodes only the batch's header and
 * its strings, and the columns are written here, with no array made for each.
 */
export class BatchWriter {
  readonly #cells = new NumberList();
  readonly #keys = new NumberList();
  readonly #parents = new NumberList();
  #strings = new Map([['', 0]]);
  /** The last text in each of the columns that seldom change, and its index. */
  readonly #lastTexts = Array<string>(repeatingColumns).fill('');
  readonly #lastIndexes = Array<number>(repeatingColumns).fill(0);
  #baseMs = 0;

  /** The number of observations added since the last `take`. */
  get length(): number {
    return this.#cells.length / cellsEach;
  }

  add(row: Observation): void {
    const { kind, keys, parents, bytes } = row;
    const index = this.length;
    if (index === 0) this.#baseMs = row.timeMs;
    const code = kindCodes.get(kind);
    // Version 1 of the schema has no column for a body's size, and a new column would break its readers. A delivery has
    // no parents, and those readers ignore any that it has, so its size travels as its one entry in `parents`.
    const hasSize = bytes !== undefined && kind === 'received';
    for (const key of keys) this.#keys.push(this.#indexOf(key));
    if (hasSize) this.#parents.push(bytes);
    else for (const parent of parents) this.#parents.push(parent);

    let at = this.#cells.length;
    const values = this.#cells.extend(cellsEach);
    values[at++] = code ?? (extended.has(kind) ? extendedCode : NaN);
    values[at++] = Math.round((row.timeMs - this.#baseMs) * 1000);
    values[at++] = index - row.subject;
    values[at++] = row.ageUs;
    values[at++] = this.#repeatedIndexOf(row.component, 0);
    values[at++] = this.#repeatedIndexOf(row.queue, 1);
    values[at++] = this.#repeatedIndexOf(row.exchange, 2);
    values[at++] = this.#repeatedIndexOf(row.routingKey, 3);
    values[at++] = this.#repeatedIndexOf(row.peer, 4);
    values[at++] = this.#repeatedIndexOf(row.originIncarnation, 5);
    values[at++] = row.originNumber;
    values[at++] = row.flags;
    values[at++] = row.matches;
    values[at++] = row.undecided;
    values[at++] = this.#indexOf(row.fault);
    values[at++] = this.#indexOf(row.detail);
    values[at++] = row.digest;
    values[at++] = this.#indexOf(code === undefined ? kind : row.group);
    values[at++] = keys.length;
    values[at] = hasSize ? 1 : parents.length;
  }

  /** Returns the encoded batch, and starts an empty one. It does the latter even if a bad value makes it throw. */
  take(header: BatchHeader): Buffer {
    try {
      const strings = [...this.#strings.keys()];
      const batch = { ...header, ...emptyColumns, baseMs: this.#baseMs, strings } as ObservationBatch;
      // An empty array is one byte.
      const head = encode('ObservationBatch', batch).subarray(0, -columns.length);
      return Buffer.concat([head, this.#encodeColumns(header.first)]);
    } finally {
      this.clear();
    }
  }

  clear(): void {
    this.#strings = new Map([['', 0]]);
    this.#lastTexts.fill('');
    this.#baseMs = 0;
    for (const list of [this.#cells, this.#keys, this.#parents]) list.clear();
  }

  #encodeColumns(first: number): Buffer {
    const { values, length } = this.#cells;
    const mostBytes = maxBytesEach * (length + this.#keys.length + this.#parents.length + 2 * columns.length);
    if (scratch.length < mostBytes) scratch = Buffer.allocUnsafeSlow(2 * mostBytes);
    for (let at = distanceCell; at < length; at += cellsEach) values[at] = (values[at] as number) + first;
    let [end, cell] = [0, 0];
    for (const { name } of columns) {
      const list = name === 'keys' ? this.#keys : name === 'parents' ? this.#parents : undefined;
      end = list
        ? writeColumn(list.values, 0, list.length, 1, end)
        : writeColumn(values, cell++, length, cellsEach, end);
    }
    return scratch.subarray(0, end);
  }

  #repeatedIndexOf(text: string, column: number): number {
    if (text === '') return 0;
    if (text === this.#lastTexts[column]) return this.#lastIndexes[column] as number;
    this.#lastTexts[column] = text;
    return (this.#lastIndexes[column] = this.#indexOf(text));
  }

  #indexOf(text: string): number {
    if (text === '') return 0;
    let index = this.#strings.get(text);
    if (index === undefined) this.#strings.set(text, (index = this.#strings.size));
    return index;
  }
}
