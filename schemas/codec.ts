import avro from 'avsc';
import { readBatch } from './batch-reader.js';
import { type Records, schemaTexts } from './generated.js';

export type RecordName = keyof Records;

/** A decoded message of any of EventSim's schemas. Switch on `name` to find out which. */
export type Decoded = { [Name in RecordName]: { name: Name; value: Records[Name] } }[RecordName];

const schemaVersion = 1;
const types = new Map<RecordName, avro.Type>();

/** avsc's cursor in a buffer. This and the next interface are internals of avsc, which its types leave out. */
interface Tap {
  buf: Buffer;
  pos: number;
  readLong(): number;
  readString(): string;
}

interface Reader {
  _read(tap: Tap): unknown;
}

/**
 * Reads how many items the next block of an array or a map has. Throws if the message has fewer bytes left than
 * that.
 */
function readCount(tap: Tap): number {
  const count = tap.readLong();
  // In Avro, a negative count is followed by the block's size in bytes.
  if (count < 0) tap.readLong();
  if (!(Math.abs(count) <= tap.buf.length - tap.pos))
    throw new Error('an array or a map claims more items than the message has bytes');
  return Math.abs(count);
}

function boundedMap(schema: unknown, options: avro.ForSchemaOptions): avro.Type {
  const type = new avro.types.MapType(schema as avro.Schema, options);
  const values = type.valuesType as Reader;
  const read = (tap: Tap): object => {
    const entries: [string, unknown][] = [];
    for (let count = readCount(tap); count > 0; count = readCount(tap))
      while (count-- > 0) entries.push([tap.readString(), values._read(tap)]);
    return Object.fromEntries(entries);
  };
  return Object.create(type, { _read: { value: read } }) as avro.Type;
}

/**
 * A type hook for avsc that checks the stated length of each array and map against the size of the message. avsc
 * trusts that length, so a few bytes of garbage could fill the heap or take hours to read.
 */
export function boundCollections(schema: unknown, options: avro.ForSchemaOptions): avro.Type | undefined {
  const { type } = schema as { type?: unknown };
  return type === 'array'
    ? boundedArray(schema, options)
    : type === 'map'
      ? boundedMap(schema, options)
      : undefined;
}

function boundedArray(schema: unknown, options: avro.ForSchemaOptions): avro.Type {
  const type = new avro.types.ArrayType(schema as avro.Schema, options);
  const items = type.itemsType as unknown as Reader;
  const read = (tap: Tap): unknown[] => {
    const values = [];
    for (let count = readCount(tap); count > 0; count = readCount(tap))
      while (count-- > 0) values.push(items._read(tap));
    return values;
  };
  return Object.create(type, { _read: { value: read } }) as avro.Type;
}

function avroType(name: RecordName): avro.Type {
  let type = types.get(name);
  if (!type) {
    type = avro.Type.forSchema(JSON.parse(schemaTexts[name]) as avro.Schema, { typeHook: boundCollections });
    types.set(name, type);
  }
  return type;
}

/** The AMQP `type` property of a message in this schema. */
export const wireType = (name: RecordName): string => `eventsim.${name}.v${schemaVersion}`;

const namesByWireType = new Map<unknown, RecordName>(
  (Object.keys(schemaTexts) as RecordName[]).map((name) => [wireType(name), name]),
);

/** A buffer to encode into. avsc's own has only 1 KiB, and it encodes any larger record twice. */
const scratch = Buffer.allocUnsafeSlow(256 * 1024);

/**
 * Encodes one of the records that EventSim's parts send each other. Each has a schema in schemas/avro/, from which
 * the TypeScript types in generated.ts are made. A message's body is the bare Avro record, and its AMQP `type`
 * property names the schema, so that the receiver knows how to decode it:
 *
 *     channel.publish(exchange, key, encode('HealCommand', command), { type: wireType('HealCommand') });
 *     const { name, value } = decodeMessage(message.properties.type, message.content);
 */
export function encode<Name extends RecordName>(name: Name, value: Records[Name]): Buffer {
  const type = avroType(name);
  const end = type.encode(value, scratch) as number;
  return end < 0 ? type.toBuffer(value) : Buffer.from(scratch.subarray(0, end));
}

export function decode<Name extends RecordName>(name: Name, bytes: Buffer): Records[Name] {
  return (name === 'ObservationBatch' ? readBatch(bytes) : avroType(name).fromBuffer(bytes)) as Records[Name];
}

/**
 * Decodes a message by its AMQP `type` property. Throws if that names no known schema, or if the bytes don't fit
 * it.
 */
export function decodeMessage(type: unknown, bytes: Buffer): Decoded {
  const name = namesByWireType.get(type);
  if (!name)
    throw new Error(
      `unknown message type ${JSON.stringify(type) ?? '(none)'}: this release reads version ${schemaVersion} of its schemas`,
    );
  return { name, value: decode(name, bytes) } as Decoded;
}

/** An Avro long that is read as a BigInt. avsc's own is a JavaScript number, which would round an id of 19 digits. */
export const exactLong = (): avro.Type =>
  avro.types.LongType.__with({
    fromBuffer: (bytes: Buffer) => bytes.readBigInt64LE(),
    toBuffer: (value: bigint | number) => Buffer.from(BigInt64Array.of(BigInt(value)).buffer),
    fromJSON: BigInt,
    toJSON: Number,
    isValid: (value: unknown) => typeof value === 'bigint' || Number.isSafeInteger(value),
    compare: (a: bigint, b: bigint) => Number(a - b),
  }) as avro.Type;
