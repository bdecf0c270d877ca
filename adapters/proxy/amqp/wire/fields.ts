import { ProtocolError } from './frames.js';

export type FieldTable = Record<string, unknown>;

const maxDepth = 100;

const narrow = (value: bigint): number | bigint =>
  Number.isSafeInteger(Number(value)) ? Number(value) : value;

/** Reads AMQP's field types from a frame. It throws a ProtocolError rather than read past the payload. */
export class FieldReader {
  offset: number;
  readonly #bytes: Buffer;
  readonly #end: number;

  constructor(frame: Buffer, offset: number) {
    this.#bytes = frame;
    this.#end = frame.length - 1;
    this.offset = offset;
  }

  /** Returns where the skipped bytes begin. */
  skip(length: number): number {
    if (this.offset + length > this.#end) throw new ProtocolError('a field runs past the end of its frame');
    this.offset += length;
    return this.offset - length;
  }

  octet(): number {
    return this.#bytes.readUInt8(this.skip(1));
  }

  short(): number {
    return this.#bytes.readUInt16BE(this.skip(2));
  }

  long(): number {
    return this.#bytes.readUInt32BE(this.skip(4));
  }

  /** Reads 64 bits as a number. That is exact for tags and sizes, which stay far below 2^53. */
  longLong(): number {
    return this.long() * 2 ** 32 + this.long();
  }

  shortString(): string {
    return this.#bytes.toString('utf8', this.skip(this.octet()), this.offset);
  }

  bytes(): Buffer {
    return this.#bytes.subarray(this.skip(this.long()), this.offset);
  }

  /** Reads a field table. `onEntry` is called with the offsets in the frame of each entry. */
  table(onEntry?: (name: string, from: number, to: number) => void, depth = 0): FieldTable {
    // With no prototype, a header named __proto__ is a header like any other.
    const table = Object.create(null) as FieldTable;
    this.#within(depth, () => {
      const from = this.offset;
      const name = this.shortString();
      table[name] = this.#value(depth);
      onEntry?.(name, from, this.offset);
    });
    return table;
  }

  #within(depth: number, readOne: () => void): void {
    if (depth > maxDepth) throw new ProtocolError(`a table is nested more than ${maxDepth} deep`);
    const end = this.long() + this.offset;
    while (this.offset < end) readOne();
    if (this.offset > end) throw new ProtocolError('a field runs past the end of its table');
  }

  /** The type letters are RabbitMQ's, which differ from the specification's for `s` and `l`. */
  #value(depth: number): unknown {
    const bytes = this.#bytes;
    const type = String.fromCharCode(this.octet());
    switch (type) {
      case 'S':
        return this.bytes().toString();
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
        this.#within(depth + 1, () => items.push(this.#value(depth + 1)));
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

export function writeLongLong(bytes: Buffer, value: number, offset: number): Buffer {
  bytes.writeUInt32BE(Math.floor(value / 2 ** 32), offset);
  bytes.writeUInt32BE(value % 2 ** 32, offset + 4);
  return bytes;
}

export function shortString(text: string): Buffer {
  const bytes = Buffer.from(text);
  return Buffer.concat([unsigned(bytes.length, 1), bytes]);
}
