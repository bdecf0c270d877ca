import { type Ending, type ObservationBatch, type ObservationKind, schemaTexts } from './generated.js';

interface Field {
  name: string;
  type: { items?: { symbols: string[] } } & { symbols: string[] }[];
}

const { fields } = JSON.parse(schemaTexts.ObservationBatch) as { fields: Field[] };
const typeOf = (name: string): Field['type'] | undefined => fields.find((field) => field.name === name)?.type;
const kinds = typeOf('kind')?.items?.symbols as ObservationKind[];
const endings = typeOf('ending')?.[1]?.symbols as Ending[];
/** In seven bits a byte, a long takes at most ten. */
const maxLongScale = 128 ** 9;

function cutShort(): never {
  throw new Error('truncated buffer');
}

/** Reads Avro values from a buffer, one after another. */
class Cursor {
  readonly #bytes: Buffer;
  #at = 0;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  get bytesLeft(): number {
    return this.#bytes.length - this.#at;
  }

  /** Avro's zig-zag encoding has the sign in the lowest bit. */
  long(): number {
    const bytes = this.#bytes;
    let byte = bytes[this.#at++] ?? cutShort();
    const sign = byte & 1;
    let low = (byte & 127) >> 1;
    for (let shift = 6; byte > 127 && shift < 27; shift += 7)
      low |= ((byte = bytes[this.#at++] ?? cutShort()) & 127) << shift;
    if (byte <= 127) return low ^ -sign;
    let size = low;
    for (let scale = 2 ** 27; byte > 127; scale *= 128) {
      if (scale > maxLongScale) throw new Error('a number is too long');
      size += ((byte = bytes[this.#at++] ?? cutShort()) & 127) * scale;
    }
    if (size >= Number.MAX_SAFE_INTEGER) throw new Error('potential precision loss');
    const value = sign ? -size - 1 : size;
    // An integer that was computed as a double would turn its whole column into doubles.
    return (value | 0) === value ? value | 0 : value;
  }

  double(): number {
    return this.#bytes.readDoubleLE(this.#skip(8));
  }

  text(): string {
    return this.#bytes.toString('utf8', this.#skip(this.long()), this.#at);
  }

  /** For a union of null and one other type, whether a value of that type follows. */
  isPresent(): boolean {
    return symbolAt([false, true], this.long());
  }

  texts(): string[] {
    const values = [];
    for (let count = this.#count(); count > 0; count = this.#count())
      while (count-- > 0) values.push(this.text());
    return values;
  }

  longs(): number[] {
    const bytes = this.#bytes;
    const values: number[] = [];
    for (let count = this.#count(); count > 0; count = this.#count()) {
      let [index, at] = [values.length, this.#at];
      for (values.length += count; count > 0; count--) {
        const byte = bytes[at] ?? cutShort();
        if (byte <= 127) {
          values[index++] = (byte >> 1) ^ -(byte & 1);
          at++;
          continue;
        }
        this.#at = at;
        values[index++] = this.long();
        at = this.#at;
      }
      this.#at = at;
    }
    return values;
  }

  /** How many items the next block of an array has. A negative count is followed by the block's size in bytes. */
  #count(): number {
    const count = this.long();
    if (count < 0) this.long();
    if (Math.abs(count) > this.bytesLeft)
      throw new Error('an array or a map claims more items than the message has bytes');
    return Math.abs(count);
  }

  /** Moves past this many bytes, and returns where they begin. */
  #skip(length: number): number {
    if (length < 0 || length > this.bytesLeft) cutShort();
    return (this.#at += length) - length;
  }
}

function symbolAt<Value>(symbols: readonly Value[], index: number): Value {
  const symbol = symbols[index];
  if (symbol === undefined) throw new Error(`invalid index of an enum or a union: ${index}`);
  return symbol;
}

/**
 * Decodes a batch in place of avsc, which makes a call for each number. Nearly all that the Tool reads is the columns of
 * batches. The fields stand in the order of ObservationBatch.avsc.
 */
export function readBatch(bytes: Buffer): ObservationBatch {
  const cursor = new Cursor(bytes);
  const batch: ObservationBatch = {
    system: cursor.text(),
    systemVersion: cursor.text(),
    run: cursor.text(),
    instance: cursor.text(),
    incarnation: cursor.text(),
    components: cursor.texts(),
    first: cursor.long(),
    ending: cursor.isPresent() ? symbolAt(endings, cursor.long()) : null,
    sentAtMs: cursor.isPresent() ? cursor.double() : null,
    baseMs: cursor.double(),
    strings: cursor.texts(),
    kind: cursor.longs().map((index) => symbolAt(kinds, index)),
    offsetUs: cursor.longs(),
    distance: cursor.longs(),
    ageUs: cursor.longs(),
    component: cursor.longs(),
    queue: cursor.longs(),
    exchange: cursor.longs(),
    routingKey: cursor.longs(),
    peer: cursor.longs(),
    originIncarnation: cursor.longs(),
    originNumber: cursor.longs(),
    flags: cursor.longs(),
    matches: cursor.longs(),
    undecided: cursor.longs(),
    fault: cursor.longs(),
    detail: cursor.longs(),
    digest: cursor.longs(),
    group: cursor.longs(),
    keyCount: cursor.longs(),
    keys: cursor.longs(),
    parentCount: cursor.longs(),
    parents: cursor.longs(),
  };
  if (cursor.bytesLeft > 0) throw new Error('trailing data');
  return batch;
}
