import { parse, stringify } from 'lossless-json';
import type { BodyCodec } from '../../schemas/body-codec.js';
import { confluentLength, packedLike, unpacked } from '../../base/messages/body-wrapping.js';
import { type Message, parseJson } from '../../base/messages/message-variables.js';
import type { FaultOf } from '../../schemas/fault.js';
import type { FaultBehavior } from './behavior.js';

/** These bytes are neither UTF-8 nor JSON, and Protobuf and Avro read them as a number that never ends. */
const gibberish = Buffer.alloc(11, 0xff);

/** Returns the body with one field replaced, in its original encoding and compression. */
function withField(
  message: Message,
  codec: BodyCodec | undefined,
  field: string,
  value: string,
): Buffer | undefined {
  const path = field.split('.');
  const name = path.pop() ?? '';
  try {
    const content = unpacked(message.content);
    const header = content.subarray(0, codec ? codec.headerLength(content) : confluentLength(content));
    // The lossless parser leaves every other number as it was written.
    const body = codec ? codec.decode(content) : parse(content.toString('utf8', header.length));
    const holder = path.reduce(
      (inner, part) =>
        Object.hasOwn(inner as object, part) ? (inner as Record<string, unknown>)[part] : undefined,
      body,
    );
    if (!Object.hasOwn(holder as object, name)) return undefined;
    (holder as Record<string, unknown>)[name] = parseJson(value);
    const payload = codec ? codec.encode(body) : Buffer.from(stringify(body) ?? '');
    return packedLike(message.content, Buffer.concat([header, payload]));
  } catch {
    // The message does not have this field, or its schema does not allow the new value.
    return undefined;
  }
}

function withBitFlipped(content: Buffer, random: number): Buffer {
  const body = Buffer.from(content);
  const bit = Math.floor(random * body.length * 8);
  if (body.length > 0) body.writeUInt8(body.readUInt8(bit >> 3) ^ (1 << (bit & 7)), bit >> 3);
  return body;
}

function damagedBody(
  fault: FaultOf<'corrupt'>,
  message: Message,
  codec: BodyCodec | undefined,
  random: number,
): Buffer | undefined {
  const { content } = message;
  switch (fault.damage) {
    case 'bitFlip':
      return withBitFlipped(content, random);
    case 'truncate':
      return Buffer.from(content.subarray(0, Math.floor(random * content.length)));
    case 'unparseable':
      return Buffer.from(gibberish);
    case 'field':
      return withField(message, codec, fault.field, fault.value);
  }
}

/** The message's body is changed, and its properties are not. There is nothing to undo when the fault ends. */
export const corruptFault = (fault: FaultOf<'corrupt'>): FaultBehavior => ({
  onStep({ message, codec }, random) {
    const body = message && damagedBody(fault, message, codec, random);
    return body && !body.equals(message.content) ? { copies: 1, body } : undefined;
  },
});
