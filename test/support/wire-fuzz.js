import fc from 'fast-check';
import { Assembler, Content } from '#dist/adapters/proxy/amqp/wire/assembler.js';
import { ContentHeader } from '#dist/adapters/proxy/amqp/wire/content-header.js';
import { FrameParser, ProtocolError } from '#dist/adapters/proxy/amqp/wire/frames.js';
import { readStartOk } from '#dist/adapters/proxy/amqp/wire/handshake.js';
import { readRequest, readAcknowledgement } from '#dist/adapters/proxy/amqp/wire/method-frames.js';
import { Method } from '#dist/rabbitmq/model/methods.js';
import { long, method, number, publish, short } from './raw-client.js';

const table = long(
  short('a'),
  'S',
  long('text'),
  short('b'),
  'F',
  long(short('c'), 'A', long('t\x01', 'V')),
  short('x-eventsim'),
  'S',
  long('[]'),
);
const seeds = [
  method(0, 10, 11, table, short('PLAIN'), long('\0me\0pw'), short('en_US')),
  method(1, 50, 10, number(0, 2), short('q'), number(2, 1), table),
  method(1, 60, 20, number(0, 2), short('q'), short('tag'), number(0, 1), table),
  method(1, 60, 120, number(5, 8), number(3, 1)),
  publish('q', Buffer.from('body'), Buffer.concat([number(0xa080, 2), short('a/b'), table, short('id')])),
];

/** Real traffic with a few bytes overwritten. */
export const damagedStream = fc
  .tuple(
    fc.array(fc.constantFrom(...seeds), { minLength: 1, maxLength: 4 }),
    fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 4 }),
  )
  .map(([frames, damage]) => {
    const bytes = Buffer.concat(frames);
    for (const [offset, value] of damage) bytes[offset % bytes.length] = value;
    return bytes;
  });

export const bytesOf = ({ bytes, from, to }) => bytes.subarray(from, to);

/** Reads a stream as the proxy would. Returns whether it was refused, and throws on any error but a ProtocolError. */
export function isRefused(bytes) {
  const [parser, assembler] = [new FrameParser(4096), new Assembler()];
  parser.push(bytes);
  try {
    for (let frame; (frame = parser.next());) {
      const item = assembler.take(frame);
      const id = frame.method;
      if (item instanceof Content) {
        const again = new ContentHeader(item.header.stamped('["r"]', 8192)).unstamped();
        if (
          !bytesOf(again).equals(bytesOf(item.header.unstamped())) &&
          !item.header.properties.headers?.['x-eventsim']
        )
          throw new Error('the stamp left a mark');
      } else if (id === Method.startOk) readStartOk(frame);
      else if (id === Method.nack) readAcknowledgement(id, frame);
      else readRequest(id, frame);
    }
    return false;
  } catch (error) {
    if (error instanceof ProtocolError) return true;
    throw error;
  }
}
