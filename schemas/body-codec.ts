import avro from 'avsc';
import type Protobuf from 'protobufjs';
import { boundCollections, exactLong } from './codec.js';
import type { BodyFormat } from './generated.js';
import { confluentHeader, confluentLength } from '../base/messages/body-wrapping.js';
import type * as ProtobufLibrary from '../base/libraries/protobuf.js';
import { onDemand } from '../base/on-demand.js';
import { celValue, EvaluationError } from '../base/expressions/expression.js';

/**
 * Converts between the body of a user's message and the value that expressions see. It throws if either doesn't fit
 * the schema.
 */
export interface BodyCodec {
  /** Decodes a body. If it starts with the header of Confluent's schema registry, that is skipped. */
  decode(content: Buffer): unknown;
  encode(value: unknown): Buffer;
  /** The length of the body's Confluent header, or 0 if it has none. */
  headerLength(content: Buffer): number;
  headerFor(schemaId: number): Buffer;
}

export const protobuf = onDemand<typeof ProtobufLibrary>('protobuf');

function mapIntegers(value: unknown, change: (integer: bigint) => unknown): unknown {
  if (typeof value === 'bigint') return change(value);
  if (Array.isArray(value)) return value.map((item) => mapIntegers(item, change));
  if (typeof value !== 'object' || value === null || value instanceof Uint8Array) return value;
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, mapIntegers(item, change)]));
}

/** Turns each BigInt into a number if that is exact, and passes the larger ones through `wide`. */
const narrowed = (value: unknown, wide: (integer: bigint) => unknown): unknown =>
  mapIntegers(value, (integer) => (Number.isSafeInteger(Number(integer)) ? Number(integer) : wide(integer)));

/**
 * Makes every Avro long exact. avsc's registry of types doesn't apply to a long with a logical type such as
 * `timestamp-nanos`, which would then be rounded.
 */
const avroTypeHook = (schema: unknown, options: avro.ForSchemaOptions): avro.Type | undefined =>
  (schema as { type?: unknown }).type === 'long' ? exactLong() : boundCollections(schema, options);

/**
 * The CSV reader keeps a number of 16 or more digits as text, because most JSON readers would round it. This turns
 * such text into a BigInt where the record's field does not accept text.
 */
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

  /**
   * Decodes a body with or without a Confluent header. That header starts with a zero byte, but so can plain Avro,
   * so both readings are tried. If both fit, the body is read the same way as the previous one.
   */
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

/**
 * For Protobuf, Confluent's header goes on after the schema's id: a count and that many indexes say which message
 * type of the .proto file is used. A plain Protobuf body never starts with a zero byte, so the header is
 * unambiguous.
 */
function protobufHeaderLength(content: Buffer): number {
  if (confluentLength(content) === 0) return 0;
  const reader = protobuf().Reader.create(content).skip(confluentLength(content));
  for (let count = reader.sint32(); count > 0; count--) reader.sint32();
  return reader.pos;
}

/** `place` is the index of the message type in its .proto file, or -1 if the type is nested in another. */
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
        throw new Error(`workload.schemaId needs a top-level message type, but ${name} is nested in another`);
      const writer = protobuf().Writer.create();
      const indexes = place === 0 ? writer.sint32(0) : writer.sint32(1).sint32(place);
      return Buffer.concat([confluentHeader(schemaId), indexes.finish()]);
    },
    encode(value) {
      const fields = narrowed(value, String) as Record<string, unknown>;
      // protobuf.js would silently drop a field that the type doesn't have.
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
