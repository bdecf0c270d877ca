import { createRequire } from 'node:module';
import avro from 'avsc';
import type Protobuf from 'protobufjs';
import { boundCollections, exactLong } from '../codec.js';
import type { BodyFormat } from '../generated.js';
import { confluentHeader, confluentLength } from './body-wrapping.js';
import { celValue, EvaluationError } from '../../base/expressions/expression.js';

/** Between a message's bytes and the value that expressions see. Both directions throw on a misfit. */
export interface BodyCodec {
  /** It passes over a Confluent header. */
  decode(content: Buffer): unknown;
  encode(value: unknown): Buffer;
  /** The length of the body's Confluent header, or 0. */
  headerLength(content: Buffer): number;
  headerFor(schemaId: number): Buffer;
}

/** Loaded on demand, since every probed process would pay for it. */
export const protobuf = (): typeof Protobuf =>
  createRequire(import.meta.url)('protobufjs') as typeof Protobuf;

function mapIntegers(value: unknown, change: (integer: bigint) => unknown): unknown {
  if (typeof value === 'bigint') return change(value);
  if (Array.isArray(value)) return value.map((item) => mapIntegers(item, change));
  if (typeof value !== 'object' || value === null || value instanceof Uint8Array) return value;
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, mapIntegers(item, change)]));
}

const narrowed = (value: unknown, wide: (integer: bigint) => unknown): unknown =>
  mapIntegers(value, (integer) => (Number.isSafeInteger(Number(integer)) ? Number(integer) : wide(integer)));

/** A long with a logical type, such as `timestamp-nanos`, is not looked up by name, and would be rounded. */
const avroTypeHook = (schema: unknown, options: avro.ForSchemaOptions): avro.Type | undefined =>
  (schema as { type?: unknown }).type === 'long' ? exactLong() : boundCollections(schema, options);

/** A CSV cell of 19 digits is text, since most readers of JSON would round it. For a long, it is the number. */
function withLongs(value: unknown, type: avro.Type): unknown {
  if (!(type instanceof avro.types.RecordType) || typeof value !== 'object' || value === null) return value;
  const fitted = Object.entries(value).map(([name, item]: [string, unknown]) => {
    const field = type.fields.find((each) => each.name === name)?.type;
    const isDigits = typeof item === 'string' && /^-?[1-9]\d{15,18}$/.test(item);
    return [name, isDigits && field?.isValid(item) === false ? BigInt(item) : item];
  });
  return Object.fromEntries(fitted);
}

function avroCodec(schema: avro.Schema): BodyCodec {
  const type = avro.Type.forSchema(schema, { registry: { long: exactLong() }, typeHook: avroTypeHook });
  const attempt = (content: Buffer, start: number): { start: number; value: unknown }[] => {
    try {
      return [{ start, value: type.fromBuffer(content.subarray(start)) }];
    } catch {
      return [];
    }
  };
  let lastStart: number | undefined;

  /** Plain Avro can begin with a zero too. Where a body fits both ways, it is taken to be like the one before. */
  function read(content: Buffer): { start: number; value: unknown } {
    const fitting = [...new Set([0, confluentLength(content)])].flatMap((start) => attempt(content, start));
    const chosen = fitting.length > 1 ? fitting.find(({ start }) => start === lastStart) : fitting[0];
    if (!chosen)
      throw new EvaluationError(
        fitting.length > 1
          ? 'The body fits its Avro schema both with a Confluent header and without'
          : 'The body does not fit its Avro schema',
      );
    lastStart = chosen.start;
    return chosen;
  }

  return {
    decode: (content) => celValue(read(content).value),
    encode: (value) =>
      type.toBuffer(
        withLongs(
          narrowed(value, (integer) => integer),
          type,
        ),
      ),
    headerLength: (content) => read(content).start,
    headerFor: confluentHeader,
  };
}

/** After the schema's id comes the message's place in its file: a count, and so many indexes. No field begins with a zero. */
function protobufHeaderLength(content: Buffer): number {
  if (confluentLength(content) === 0) return 0;
  const reader = protobuf().Reader.create(content).skip(confluentLength(content));
  for (let count = reader.sint32(); count > 0; count--) reader.sint32();
  return reader.pos;
}

/** `place` is the message's index in its file, or -1 if it is nested in another. */
function protobufCodec(
  { place = -1, ...descriptor }: Protobuf.INamespace & { place?: number },
  name: string,
): BodyCodec {
  const type = protobuf().Root.fromJSON(descriptor).lookupType(name);
  type.root.resolveAll();

  function exact(value: unknown): unknown {
    if (Array.isArray(value)) return value.map(exact);
    if (typeof value !== 'object' || value === null || value instanceof Uint8Array) return celValue(value);
    if ('__isLong__' in value) return BigInt((value as { toString(): string }).toString());
    return Object.fromEntries(Object.entries(value).map(([field, item]) => [field, exact(item)]));
  }

  return {
    decode: (content) =>
      exact(
        type.toObject(type.decode(content.subarray(protobufHeaderLength(content))), {
          defaults: true,
          enums: String,
        }),
      ),
    headerLength: protobufHeaderLength,
    headerFor(schemaId) {
      if (place < 0)
        throw new Error(`workload.schemaId needs a message that is not nested in another, and ${name} is`);
      const writer = protobuf().Writer.create();
      const indexes = place === 0 ? writer.sint32(0) : writer.sint32(1).sint32(place);
      return Buffer.concat([confluentHeader(schemaId), indexes.finish()]);
    },
    encode(value) {
      const fields = narrowed(value, String) as Record<string, unknown>;
      // protobuf.js would leave it out without a word.
      const stray = Object.keys(fields).find((field) => !Object.hasOwn(type.fields, field));
      if (stray !== undefined) throw new Error(`${name} has no field ${stray}`);
      return Buffer.from(type.encode(type.fromObject(fields)).finish());
    },
  };
}

export function bodyCodec({ format, schema, message }: BodyFormat): BodyCodec {
  const parsed: unknown = JSON.parse(schema);
  return format === 'avro'
    ? avroCodec(parsed as avro.Schema)
    : protobufCodec(parsed as Protobuf.INamespace, message);
}
