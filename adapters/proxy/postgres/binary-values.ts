// Turns values in PostgreSQL's binary format into text.
import { isUtf8 } from 'node:buffer';
import type { Value } from '../sql/execution.js';
import { textOfBytes } from '../sql/bytes.js';

type Decoder = (bytes: Buffer) => string | undefined;

const integer: Decoder = (bytes) => {
  if (bytes.length === 8) return String(bytes.readBigInt64BE());
  return bytes.length === 2 || bytes.length === 4 ? String(bytes.readIntBE(0, bytes.length)) : undefined;
};

const uuid: Decoder = (bytes) =>
  bytes.length === 16 ? bytes.toString('hex').replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-') : undefined;

/** A numeric is a count of digits in base 10,000, the weight of the first, a sign, a number of decimals, and the digits. */
const numeric: Decoder = (bytes) => {
  if (bytes.length < 8 || bytes.length !== 8 + 2 * bytes.readUInt16BE(0)) return undefined;
  const [weight, sign, decimals] = [bytes.readInt16BE(2), bytes.readUInt16BE(4), bytes.readUInt16BE(6)];
  // NaN, the infinities and numbers whose text would be far longer than their bytes are left in hex.
  if ((sign !== 0 && sign !== 0x4000) || Math.abs(weight) > 64 || decimals > 256) return undefined;
  const digit = (index: number): string =>
    String(index >= 0 && 8 + 2 * index < bytes.length ? bytes.readUInt16BE(8 + 2 * index) : 0).padStart(
      4,
      '0',
    );
  let [whole, fraction] = ['', ''];
  for (let index = 0; index <= weight; index++) whole += digit(index);
  for (let index = weight + 1; fraction.length < decimals; index++) fraction += digit(index);
  return `${sign ? '-' : ''}${whole.replace(/^0+/, '') || '0'}${decimals ? `.${fraction.slice(0, decimals)}` : ''}`;
};

const hex = (bytes: Buffer): string => `\\x${bytes.toString('hex')}`;
const each = (decoder: Decoder, ...oids: number[]): [number, Decoder][] => oids.map((oid) => [oid, decoder]);

/** By the type's oid. */
const decoders = new Map<number, Decoder>([
  // bytea, char, name, text, json, xml, bpchar and varchar
  ...each(textOfBytes, 17, 18, 19, 25, 114, 142, 1042, 1043),
  ...each(integer, 20, 21, 23, 26),
  // Dates and times are never keys, but they must not be mistaken for integers.
  ...each(hex, 1082, 1083, 1114, 1184, 1186, 1266),
  [16, (bytes) => (bytes[0] ? 'true' : 'false')],
  [700, (bytes) => (bytes.length === 4 ? String(bytes.readFloatBE()) : undefined)],
  [701, (bytes) => (bytes.length === 8 ? String(bytes.readDoubleBE()) : undefined)],
  [1700, numeric],
  [2950, uuid],
  // A jsonb starts with the number of its format.
  [3802, (bytes) => textOfBytes(bytes.subarray(1))],
]);

/** An array names the type of its elements, so it can be read whatever its own type is. */
function array(bytes: Buffer): (string | null)[] | undefined {
  if (bytes.length < 12) return undefined;
  const [dimensions, hasNulls, oid] = [bytes.readUInt32BE(0), bytes.readUInt32BE(4), bytes.readUInt32BE(8)];
  if (dimensions > 6 || hasNulls > 1 || oid === 0) return undefined;
  const elements: (string | null)[] = [];
  let at = 12 + 8 * dimensions;
  while (dimensions > 0 && at + 4 <= bytes.length) {
    const length = bytes.readInt32BE(at);
    const element = bytes.subarray(at + 4, (at += 4 + Math.max(0, length)));
    const decoder = decoders.get(oid) ?? (looksLikeText(element) ? textOfBytes : guessScalar);
    elements.push(length < 0 ? null : (decoder(element) ?? hex(element)));
  }
  return at === bytes.length ? elements : undefined;
}

export const looksLikeText = (bytes: Buffer): boolean =>
  bytes.every((byte) => (byte >= 32 && byte !== 127) || byte === 9 || byte === 10 || byte === 13) &&
  isUtf8(bytes);

function guessScalar(bytes: Buffer): string {
  if (
    bytes[0] === 1 &&
    '{["'.includes(String.fromCharCode(bytes[1] ?? 0)) &&
    looksLikeText(bytes.subarray(1))
  )
    return bytes.toString('utf8', 1);
  return integer(bytes) ?? numeric(bytes) ?? uuid(bytes) ?? textOfBytes(bytes);
}

/** The value of bytes that are no text, by their length and form. */
export const guessBinary = (bytes: Buffer): Value => array(bytes) ?? guessScalar(bytes);

/** Reads a value of the type with this oid. With 0, or a type that is not known, it goes by what the bytes look like. */
export function binaryValue(bytes: Buffer, oid: number): Value {
  const decoder = decoders.get(oid);
  if (decoder) return decoder(bytes) ?? hex(bytes);
  return looksLikeText(bytes) ? bytes.toString() : guessBinary(bytes);
}
