import { parse, stringify } from 'lossless-json';
import { confluentLength, packedLike, unpacked } from '../../schemas/bodies/body-wrapping.js';
import { parseJson } from '../../schemas/bodies/message-variables.js';
import type { Damage, FaultOptions } from '../../schemas/generated.js';
import type { Fault, Passing } from './fault.js';

/** Neither UTF-8 nor JSON, and to Protobuf and Avro a number that never ends. */
const gibberish = Buffer.alloc(11, 0xff);

function withField({ message, codec }: Passing, { field, value }: FaultOptions): Buffer | undefined {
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
    // This message has another shape, or its schema has no room for the value.
    return undefined;
  }
}

const damages: Record<Damage, (passing: Passing, options: FaultOptions, luck: number) => Buffer | undefined> =
  {
    bitFlip({ message }, _options, luck) {
      const body = Buffer.from(message.content);
      const bit = Math.floor(luck * body.length * 8);
      if (body.length > 0) body.writeUInt8(body.readUInt8(bit >> 3) ^ (1 << (bit & 7)), bit >> 3);
      return body;
    },
    truncate: ({ message: { content } }, _options, luck) =>
      Buffer.from(content.subarray(0, Math.floor(luck * content.length))),
    unparseable: () => Buffer.from(gibberish),
    field: withField,
  };

/** The body is changed, and its properties are not. It ends by hitting no more. */
export const corrupt: Fault = {
  onStep(_step, options, luck, passing) {
    const body = passing && damages[options.damage](passing, options, luck);
    return body && !body.equals(passing.message.content) ? { copies: 1, body } : undefined;
  },
};
