import { isInteger, parse, stringify } from 'lossless-json';
import type { Primitive } from './descriptor.js';

/** Converts the values of one attribute type to Avro and back. */
export interface ValueCodec {
  avro: unknown;
  /** Describes the valid values, for the error about one that doesn't fit. */
  expected: string;
  /**
   * Converts a value for Avro, or returns undefined if it doesn't fit. It also accepts the value's JSON form, such
   * as base64.
   */
  write(value: unknown): unknown;
  /**
   * Converts a decoded value back. Returns undefined for one that is valid Avro but not valid here, such as an
   * empty id.
   */
  read?(value: never): unknown;
}

const numberOf = (value: unknown): number | undefined =>
  typeof value === 'number' || typeof value === 'bigint' ? Number(value) : undefined;

function whole(value: unknown, limit: number): number | undefined {
  const number = numberOf(value) ?? NaN;
  return Number.isInteger(number) && number >= -limit && number < limit ? number : undefined;
}

/** Parses JSON. An integer that a JavaScript number can't hold exactly becomes a BigInt. */
export const parseExactly = (text: string): unknown =>
  parse(text, null, (digits) =>
    isInteger(digits) && !Number.isSafeInteger(Number(digits)) ? BigInt(digits) : Number(digits),
  );

/** Writes JSON that keeps every digit of a BigInt, and gives bytes as base64. */
export const jsonOf = (value: unknown): string =>
  stringify(value, (_key, field) =>
    field instanceof Uint8Array ? Buffer.from(field).toString('base64') : field,
  ) ?? 'null';

export const primitiveCodecs: Record<Primitive, ValueCodec> = {
  string: {
    avro: 'string',
    expected: 'text',
    write: (value) => (typeof value === 'string' ? value : undefined),
  },
  boolean: {
    avro: 'boolean',
    expected: 'true or false',
    write: (value) => (typeof value === 'boolean' ? value : undefined),
  },
  int: { avro: 'int', expected: 'a whole number of 32 bits', write: (value) => whole(value, 2 ** 31) },
  long: {
    avro: 'long',
    expected: 'a whole number of 64 bits',
    write(value) {
      const exact = Number.isSafeInteger(value) ? BigInt(value as number) : value;
      return typeof exact === 'bigint' && BigInt.asIntN(64, exact) === exact ? exact : undefined;
    },
  },
  float: {
    avro: 'float',
    expected: 'a number that fits 32 bits',
    write: (value) => (Number.isFinite(Math.fround(numberOf(value) ?? NaN)) ? numberOf(value) : undefined),
    // Return the shortest decimal that rounds to this float, so that 0.1 comes back as 0.1 and not as
    // 0.10000000149.
    read: (value: number) =>
      [6, 7, 8]
        .map((digits) => Number(value.toPrecision(digits)))
        .find((each) => Math.fround(each) === value) ?? value,
  },
  double: { avro: 'double', expected: 'a number', write: numberOf },
  bytes: {
    avro: 'bytes',
    expected: 'bytes, or their base64',
    write(value) {
      if (value instanceof Uint8Array) return Buffer.from(value);
      return typeof value === 'string' && /^[A-Za-z0-9+/]*={0,2}$/.test(value)
        ? Buffer.from(value, 'base64')
        : undefined;
    },
  },
  timestamp: {
    avro: { type: 'long', logicalType: 'timestamp-millis' },
    expected: 'whole milliseconds since 1970',
    write: (value) => whole(value, 2 ** 52),
    read: Number,
  },
  json: {
    avro: 'string',
    expected: 'JSON',
    write: jsonOf,
    read(text: string) {
      try {
        return parseExactly(text);
      } catch {
        return undefined;
      }
    },
  },
};

export const idCodec: ValueCodec = {
  avro: 'string',
  expected: 'an id',
  write: (value) => (typeof value === 'string' && value !== '' ? value : undefined),
  read: (value: string) => value || undefined,
};
