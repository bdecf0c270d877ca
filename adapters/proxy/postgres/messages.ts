// Reads and writes the bodies of messages. Reading never throws: a malformed message is for its receiver to refuse.
import { isAscii } from 'node:buffer';
import type { Value } from '../sql/execution.js';
import { binaryValue } from './binary-values.js';
import { headerBytes } from './message-stream.js';
import type { Encoding } from './settings.js';

/** The server compares only so many bytes of the name of a statement or portal. */
const maxNameBytes = 63;

export function message(type: string, ...parts: (string | Buffer)[]): Buffer {
  const bytes = Buffer.concat([Buffer.alloc(headerBytes, type), ...parts.map((part) => Buffer.from(part))]);
  bytes.writeInt32BE(bytes.length - 1, 1);
  return bytes;
}

export const flush = message('H');

/** Goes through the body of a message. Past its end, it gives zeros and empty strings. */
export class Body {
  /** Whether something was asked for that the message does not hold. */
  isShort = false;
  readonly #message: Buffer;
  #at: number;

  constructor(bytes: Buffer, at = headerBytes) {
    this.#message = bytes;
    this.#at = at;
  }

  get offset(): number {
    return this.#at;
  }

  /** The next string, up to its zero byte. */
  string(encoding: Encoding['name'] = 'latin1', maxBytes = Infinity): string {
    const [from, end] = [this.#at, this.#message.indexOf(0, this.#at)];
    this.isShort ||= end < 0;
    this.#at = end < 0 ? this.#message.length : end + 1;
    return end <= from ? '' : this.#message.toString(encoding, from, Math.min(end, from + maxBytes));
  }

  name(encoding: Encoding): string {
    return this.string(encoding.name, maxNameBytes);
  }

  uint16(): number {
    return this.#has(2) ? this.#message.readUInt16BE(this.#at - 2) : 0;
  }

  int32(): number {
    return this.#has(4) ? this.#message.readInt32BE(this.#at - 4) : 0;
  }

  /** A count, and then so many oids. */
  types(): number[] {
    const types = [];
    for (let left = this.uint16(); left > 0 && !this.isShort; left--) types.push(this.int32() >>> 0);
    return types;
  }

  /** The formats and values of a Bind or a FunctionCall. */
  values(types: readonly number[], encoding: Encoding): Value[] {
    const formats = [];
    for (let left = this.uint16(); left > 0 && !this.isShort; left--) formats.push(this.uint16());
    const values: Value[] = [];
    for (let index = 0, count = this.uint16(); index < count; index++) {
      const length = this.int32();
      if (!this.#has(Math.max(0, length))) break;
      const bytes = this.#message.subarray(this.#at - Math.max(0, length), this.#at);
      const isBinary = formats[formats.length === 1 ? 0 : index] === 1;
      if (length < 0) values.push(null);
      else if (!isBinary)
        values.push(encoding.isExact || isAscii(bytes) ? bytes.toString(encoding.name) : undefined);
      else {
        const value = binaryValue(bytes, types[index] ?? 0);
        // Text in binary format is in the client's encoding too, and what is not UTF-8 has come out in hex.
        values.push(
          encoding.name !== 'utf8' && !isAscii(bytes) && String(value).includes('\\x') ? undefined : value,
        );
      }
    }
    return values;
  }

  /** The fields of an ErrorResponse, by their letters. */
  fields(): Map<string, string> {
    const fields = new Map<string, string>();
    for (let field = this.string(); field !== ''; field = this.string())
      fields.set(field.charAt(0), field.slice(1));
    return fields;
  }

  #has(bytes: number): boolean {
    this.isShort ||= this.#at + bytes > this.#message.length;
    if (!this.isShort) this.#at += bytes;
    return !this.isShort;
  }
}

/** Channel binding ties a login to the TLS link, of which the client knows nothing, so it must not be offered. */
export function withoutChannelBinding(authentication: Buffer): Buffer {
  const body = new Body(authentication);
  const offersSasl = body.int32() === 10;
  if (!offersSasl) return authentication;
  let kept = '';
  for (let name = body.string(); name !== ''; name = body.string())
    if (!name.endsWith('-PLUS')) kept += `${name}\0`;
  return message('R', authentication.subarray(headerBytes, headerBytes + 4), `${kept}\0`);
}
