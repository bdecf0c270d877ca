import { createHash } from 'node:crypto';
import { parse, parseNumberAndBigInt } from 'lossless-json';
import { confluentLength, unpacked } from './body-wrapping.js';
import { celValue, type Expression } from '../expressions/expression.js';

export const maxKeyLength = 512;

export const messageVariableTypes = {
  body: 'dyn',
  headers: 'map',
  properties: 'map',
  exchange: 'string',
  routingKey: 'string',
} as const;

export interface Message {
  content: Buffer;
  exchange: string;
  routingKey: string;
  properties: { headers?: object | undefined };
}

/**
 * Finds a number that JSON.parse may not preserve: a long one, which it would round, or one like `2.0`, which would
 * look like an integer. A false match inside a string only costs time.
 */
const inexactNumber = /\d[\d.]{15}|\d[eE]|\.0+(?!\d)/;

function widenIntegers(value: unknown): unknown {
  if (typeof value === 'number') return Number.isInteger(value) ? BigInt(value) : value;
  if (typeof value !== 'object' || value === null) return value;
  const fields = value as Record<string, unknown>;
  for (const name of Object.keys(fields)) fields[name] = widenIntegers(fields[name]);
  return value;
}

/**
 * Parses JSON, with integers as BigInts so that they keep every digit. It throws if the text is not JSON. The exact
 * parser is several times slower than JSON.parse, so it is used only where it is needed.
 */
export const parseJson = (text: string): unknown =>
  inexactNumber.test(text)
    ? parse(text, null, { parseNumber: parseNumberAndBigInt, onDuplicateKey: ({ newValue }) => newValue })
    : widenIntegers(JSON.parse(text));

function bodyOf(content: Buffer, parseText = parseJson): unknown {
  try {
    return parseText(content.toString('utf8', confluentLength(content)));
  } catch {
    return content.toString();
  }
}

/** The variables that an expression can read of a message. The body is decoded only if the expression reads it. */
export class MessageVariables {
  readonly exchange: string;
  readonly routingKey: string;
  readonly #message: Message;
  readonly #decode: (content: Buffer) => unknown;
  #body: unknown;
  #roundedBody: unknown;

  constructor(message: Message, codec?: { decode: (content: Buffer) => unknown }) {
    this.#decode = codec?.decode ?? bodyOf;
    this.exchange = message.exchange;
    this.routingKey = message.routingKey;
    this.#message = message;
  }

  get body(): unknown {
    return (this.#body ??= this.#decode(unpacked(this.#message.content)));
  }

  /** The same as `body`, except that the numbers of a JSON body may be rounded. That takes a fraction of the time. */
  get roundedBody(): unknown {
    if (this.#body !== undefined || this.#decode !== bodyOf) return this.body;
    return (this.#roundedBody ??= bodyOf(unpacked(this.#message.content), JSON.parse));
  }

  get headers(): unknown {
    return celValue(this.#message.properties.headers ?? {});
  }

  get properties(): unknown {
    return celValue(this.#message.properties);
  }
}

/**
 * Turns the result of a key expression into lifecycle keys. The result must be one key, or a list of keys for a
 * message that carries a batch of events. Anything else throws.
 */
export function keysFrom(result: unknown): string[] {
  return Array.isArray(result) ? [...new Set(result.map(keyFrom))] : [keyFrom(result)];
}

function keyFrom(value: unknown): string {
  const isScalar = typeof value === 'string' || typeof value === 'bigint' || typeof value === 'number';
  const key = isScalar || Buffer.isBuffer(value) ? value.toString() : '';
  if (key === '' || key.length > maxKeyLength || key.includes('\0')) {
    throw new Error(`A key must be a number, or text of 1 to ${maxKeyLength} characters`);
  }
  return key;
}

const groupLength = 11;

/**
 * Evaluates the expression for the group within which order is checked. It returns a hash, because a recording must
 * not hold values from a body, or an empty string if the message has no group.
 */
export function groupFrom(expression: Expression | undefined, variables: object): string {
  try {
    if (!expression) return '';
    const hash = createHash('sha256').update(keysFrom(expression(variables)).join('\0'));
    return hash.digest('base64url').slice(0, groupLength);
  } catch {
    return '';
  }
}
