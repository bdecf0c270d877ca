import { once } from 'node:events';
import { connect } from 'node:net';
import { eventually } from './cli.js';

// AMQP's bytes, written out from the specification, so that nothing here leans on the proxy's own codec.
export const number = (value, length) => Buffer.from(value.toString(16).padStart(length * 2, '0'), 'hex');
export const short = (text) => Buffer.concat([number(Buffer.byteLength(text), 1), Buffer.from(text)]);
export const long = (...parts) => {
  const bytes = Buffer.concat(parts.map((part) => Buffer.from(part)));
  return Buffer.concat([number(bytes.length, 4), bytes]);
};
export const frame = (type, channel, ...parts) =>
  Buffer.concat([number(type, 1), number(channel, 2), long(...parts), number(0xce, 1)]);
export const method = (channel, classId, methodId, ...parts) =>
  frame(1, channel, number(classId, 2), number(methodId, 2), ...parts);
export const protocolHeader = Buffer.from('414d515000000901', 'hex');

/** `properties` begins with the flags. */
export const publish = (queue, body, properties = number(0, 2)) =>
  Buffer.concat([
    method(1, 60, 40, number(0, 2), short(''), short(queue), number(0, 1)),
    frame(2, 1, number(60, 2), number(0, 2), number(body.length, 8), properties),
    ...(body.length > 0 ? [frame(3, 1, body)] : []),
  ]);

/** A client with AMQP channel 1 open. With `trickle` it sends a byte at a time. */
export async function rawClient(url, { trickle = false } = {}) {
  const { port, pathname } = new URL(url);
  const socket = connect(Number(port), '127.0.0.1')
    .setNoDelay(true)
    .on('error', () => {});
  await once(socket, 'connect');
  let unread = Buffer.alloc(0);
  socket.on('data', (chunk) => (unread = Buffer.concat([unread, chunk])));

  async function send(bytes) {
    for (const part of trickle ? [...bytes].map((byte) => Buffer.of(byte)) : [bytes]) {
      await new Promise((resolve) => socket.write(part, () => setTimeout(resolve, trickle ? 1 : 0)));
    }
  }

  async function next() {
    await eventually(() => unread.length >= 7 && unread.length >= unread.readUInt32BE(3) + 8);
    const whole = unread.subarray(0, unread.readUInt32BE(3) + 8);
    unread = unread.subarray(whole.length);
    return whole;
  }

  /** Returns the class and method of the answer. */
  async function ask(bytes) {
    await send(bytes);
    const answer = await next();
    return `${answer.readUInt16BE(7)}.${answer.readUInt16BE(9)}`;
  }

  await ask(protocolHeader);
  await ask(method(0, 10, 11, long(), short('PLAIN'), long('\0guest\0guest'), short('en_US')));
  await send(method(0, 10, 31, number(10, 2), number(8192, 4), number(0, 2)));
  await ask(method(0, 10, 40, short(decodeURIComponent(pathname.slice(1))), short(''), number(0, 1)));
  await ask(method(1, 20, 10, short('')));
  return { socket, send, next, ask };
}
