import { type Frame, longAt, ProtocolError, shortAt } from './frames.js';

export type FieldTable = Record<string, unknown>;

const maxDepth = 100;

const narrow = (value: bigint): number | bigint =>
  Number.isSafeInteger(Number(value)) ? Number(value) : value;

/** With no inherited fields, a header named __proto__ is a header like any other. */
const noFields = Object.create(null) as object;

const recentNames = Array<string>(1024).fill('');

/**
 * Decodes a short string. Most are names that come again in every message, such as those of an exchange or a header, and
 * finding one among the recent ones costs far less than a call into Node.
 */
function nameAt(bytes: Buffer, from: number, to: number): string {
  if (from === to) return '';
  let hash = 0;
  for (let at = from; at < to; at++) hash = (Math.imul(hash, 31) + (bytes[at] as number)) | 0;
  const slot = hash & (recentNames.length - 1);
  const known = recentNames[slot] as string;
  let isSame = known.length === to - from;
  for (let at = from; isSame && at < to; at++) {
    const code = known.charCodeAt(at - from);
    isSame = code < 128 && code === bytes[at];
  }
  return isSame ? known : (recentNames[slot] = bytes.toString('utf8', from, to));
}

/** Reads AMQP's field types from a frame. It throws a ProtocolError rather than read past the payload. */
export class FieldReader {
  offset: number;
  readonly #bytes: Buffer;
  readonly #end: number;

  /** `start` counts from the frame's first byte. All other offsets are places in `frame.bytes`. */
  constructor(frame: Frame, start: number) {
    this.#bytes = frame.bytes;
    this.#end = frame.to - 1;
    this.offset = frame.from + start;
  }

  /** Returns where the skipped bytes begin. */
  skip(length: number): number {
    if (this.offset + length > this.#end) throw new ProtocolError('a field runs past the end of its frame');
    this.offset += length;
    return this.offset - length;
  }

  octet(): number {
    return this.#bytes[this.skip(1)] as number;
  }

  short(): number {
    return shortAt(this.#bytes, this.skip(2));
  }

  long(): number {
    return longAt(this.#bytes, this.skip(4));
  }

  /** Reads 64 bits as a number. That is exact for tags and sizes, which stay far below 2^53. */
  longLong(): number {
    return this.long() * 2 ** 32 + this.long();
  }

  shortString(): string {
    return nameAt(this.#bytes, this.skip(this.octet()), this.offset);
  }

  bytes(): Buffer {
    return this.#bytes.subarray(this.skip(this.long()), this.offset);
  }

  /** Reads a field table. `onEntry` is called with the offsets of each entry. */
  table(onEntry?: (name: string, from: number, to: number) => void, depth = 0): FieldTable {
    const table = Object.create(noFields) as FieldTable;
    for (const end = this.#enter(depth); this.#isBefore(end);) {
      const from = this.offset;
      const name = this.shortString();
      table[name] = this.#value(depth);
      onEntry?.(name, from, this.offset);
    }
    return table;
  }

  /** Reads the length of a table or an array, and returns where it ends. */
  #enter(depth: number): number {
    if (depth > maxDepth) throw new ProtocolError(`a table is nested more than ${maxDepth} deep`);
    return this.long() + this.offset;
  }

  #isBefore(end: number): boolean {
    if (this.offset > end) throw new ProtocolError('a field runs past the end of its table');
    return this.offset < end;
  }

  /** The type letters are RabbitMQ's, which differ from the specification's for `s` and `l`. */
  #value(depth: number): unknown {
    const bytes = this.#bytes;
    const type = String.fromCharCode(this.octet());
    switch (type) {
      case 'S':
        return bytes.toString('utf8', this.skip(this.long()), this.offset);
      case 'x':
        return this.bytes();
      case 't':
        return this.octet() !== 0;
      case 'b':
        return bytes.readInt8(this.skip(1));
      case 'B':
        return this.octet();
      case 's':
      case 'U':
        return bytes.readInt16BE(this.skip(2));
      case 'u':
        return this.short();
      case 'I':
        return bytes.readInt32BE(this.skip(4));
      case 'i':
        return this.long();
      case 'l':
      case 'L':
      case 'T':
        return narrow(bytes.readBigInt64BE(this.skip(8)));
      case 'f':
        return bytes.readFloatBE(this.skip(4));
      case 'd':
        return bytes.readDoubleBE(this.skip(8));
      case 'D': {
        const places = this.octet();
        return bytes.readInt32BE(this.skip(4)) / 10 ** places;
      }
      case 'V':
        return null;
      case 'F':
        return this.table(undefined, depth + 1);
      case 'A': {
        const items: unknown[] = [];
        for (const end = this.#enter(depth + 1); this.#isBefore(end);) items.push(this.#value(depth + 1));
        return items;
      }
      default:
        throw new ProtocolError(`there is no field type ${JSON.stringify(type)}`);
    }
  }
}

export function unsigned(value: number, length: 1 | 2 | 4): Buffer {
  const bytes = Buffer.allocUnsafe(length);
  bytes.writeUIntBE(value, 0, length);
  return bytes;
}

/** Returns where the number ends. */
export function writeLong(bytes: Buffer, value: number, offset: number): number {
  bytes[offset] = value >>> 24;
  bytes[offset + 1] = value >>> 16;
  bytes[offset + 2] = value >>> 8;
  bytes[offset + 3] = value;
  return offset + 4;
}

export function writeLongLong(bytes: Buffer, value: number, offset: number): Buffer {
  writeLong(bytes, value % 2 ** 32, writeLong(bytes, Math.floor(value / 2 ** 32), offset));
  return bytes;
}

export function shortString(text: string): Buffer {
  const bytes = Buffer.from(text);
  return Buffer.concat([unsigned(bytes.length, 1), bytes]);
}
