import avro from 'avsc';
import { type Records, schemaTexts } from './generated.js';

export type RecordName = keyof Records;

/** A decoded message, told apart by its schema's name. */
export type Decoded = { [Name in RecordName]: { name: Name; value: Records[Name] } }[RecordName];

const schemaVersion = 1;
const types = new Map<RecordName, avro.Type>();

interface Tap {
  buf: Buffer;
  pos: number;
  readLong(): number;
  writeLong(value: number): void;
}

interface Writer {
  _write(tap: Tap, value: unknown): void;
}

interface Reader {
  _read(tap: Tap): unknown;
}

/** avsc believes an array's stated length, so a few bytes of garbage could fill the heap. */
export function boundArrays(schema: unknown, options: avro.ForSchemaOptions): avro.Type | undefined {
  if ((schema as { type?: unknown }).type !== 'array') return undefined;
  const type = new avro.types.ArrayType(schema as avro.Schema, options);
  const items = type.itemsType as unknown as Reader;
  const isInts = type.itemsType.typeName === 'int';
  const read = (tap: Tap): unknown[] => {
    const values = [];
    for (let count = tap.readLong(); count !== 0; count = tap.readLong()) {
      // Avro: a negative count is followed by the block's size in bytes.
      if (count < 0) tap.readLong();
      if (!(Math.abs(count) <= tap.buf.length - tap.pos)) throw new Error('an array outruns the message');
      for (let left = Math.abs(count); left > 0; left--)
        values.push(isInts ? tap.readLong() : items._read(tap));
    }
    return values;
  };
  const writeNumbers = (tap: Tap, values: readonly number[]): void => {
    if (values.length > 0) tap.writeLong(values.length);
    for (const value of values) {
      // Most fit the one byte of a small zig-zag number.
      if ((value & 63) === value) tap.buf[tap.pos++] = value << 1;
      else (type.itemsType as unknown as Writer)._write(tap, value);
    }
    tap.writeLong(0);
  };
  const isNumbers = isInts || type.itemsType.typeName === 'long';
  return Object.create(type, {
    _read: { value: read },
    ...(isNumbers && { _write: { value: writeNumbers } }),
  }) as avro.Type;
}

export function avroType(name: RecordName): avro.Type {
  let type = types.get(name);
  if (!type) {
    type = avro.Type.forSchema(JSON.parse(schemaTexts[name]) as avro.Schema, { typeHook: boundArrays });
    types.set(name, type);
  }
  return type;
}

/** The AMQP `type` property of a message in this schema. */
export const wireType = (name: RecordName): string => `eventsim.${name}.v${schemaVersion}`;

const namesByWireType = new Map<unknown, RecordName>(
  (Object.keys(schemaTexts) as RecordName[]).map((name) => [wireType(name), name]),
);

/** avsc's own has 1 KiB, and it encodes twice whatever is larger. */
const scratch = Buffer.allocUnsafeSlow(256 * 1024);

export function encode<Name extends RecordName>(name: Name, value: Records[Name]): Buffer {
  const type = avroType(name);
  const end = type.encode(value, scratch) as number;
  return end < 0 ? type.toBuffer(value) : Buffer.from(scratch.subarray(0, end));
}

export function decode<Name extends RecordName>(name: Name, bytes: Buffer): Records[Name] {
  return avroType(name).fromBuffer(bytes) as Records[Name];
}

/** Throws if `type` names no schema of this release, or if the bytes don't fit it. */
export function decodeMessage(type: unknown, bytes: Buffer): Decoded {
  const name = namesByWireType.get(type);
  if (!name) throw new Error(`unknown message type ${JSON.stringify(type) ?? '(none)'}`);
  return { name, value: decode(name, bytes) } as Decoded;
}

/** avsc's own `long` is a double, which would round a 19-digit id. */
export const exactLong = (): avro.Type =>
  avro.types.LongType.__with({
    fromBuffer: (bytes: Buffer) => bytes.readBigInt64LE(),
    toBuffer: (value: bigint | number) => Buffer.from(BigInt64Array.of(BigInt(value)).buffer),
    fromJSON: BigInt,
    toJSON: Number,
    isValid: (value: unknown) => typeof value === 'bigint' || Number.isSafeInteger(value),
    compare: (a: bigint, b: bigint) => Number(a - b),
  }) as avro.Type;
