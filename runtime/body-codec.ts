import { createRequire } from 'node:module';
import avro from 'avsc';
import type Protobuf from 'protobufjs';
import { boundCollections, exactLong } from '../schemas/codec.js';
import type { BodyFormat } from '../schemas/generated.js';
import { celValue } from './expression.js';

/** Between a message's bytes and the value that expressions see. Both directions throw on a misfit. */
export interface BodyCodec {
  decode(content: Buffer): unknown;
  encode(value: unknown): Buffer;
}

/** Loaded on demand, since every probed process would pay for it. */
export const protobuf = (): typeof Protobuf =>
  createRequire(import.meta.url)('protobufjs') as typeof Protobuf;

function mapIntegers(value: unknown, change: (integer: bigint) => unknown): unknown {
  if (typeof value === 'bigint') return change(value);
  if (Array.isArray(value)) return value.map((item) => mapIntegers(item, change));
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, mapIntegers(item, change)]));
}

const narrowed = (value: unknown, wide: (integer: bigint) => unknown): unknown =>
  mapIntegers(value, (integer) => (Number.isSafeInteger(Number(integer)) ? Number(integer) : wide(integer)));

function avroCodec(schema: avro.Schema): BodyCodec {
  const type = avro.Type.forSchema(schema, { registry: { long: exactLong() }, typeHook: boundCollections });
  return {
    decode: (content) => celValue(type.fromBuffer(content)),
    encode: (value) => type.toBuffer(narrowed(value, (integer) => integer)),
  };
}

function protobufCodec(descriptor: Protobuf.INamespace, name: string): BodyCodec {
  const type = protobuf().Root.fromJSON(descriptor).lookupType(name);
  type.root.resolveAll();

  function exact(value: unknown): unknown {
    if (Array.isArray(value)) return value.map(exact);
    if (typeof value !== 'object' || value === null || value instanceof Uint8Array) return celValue(value);
    if ('__isLong__' in value) return BigInt((value as { toString(): string }).toString());
    return Object.fromEntries(Object.entries(value).map(([field, item]) => [field, exact(item)]));
  }

  return {
    decode: (content) => exact(type.toObject(type.decode(content), { defaults: true, enums: String })),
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
