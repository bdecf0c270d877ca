// PostgreSQL's messages by hand, for what no client library will send: any pipeline, binary values, and bad input.
import { once } from 'node:events';
import { connect } from 'node:net';

export const int16 = (value) => Buffer.from([(value >> 8) & 255, value & 255]);
export const int32 = (value) => Buffer.concat([int16(value >> 16), int16(value)]);
export const bytes = (...parts) => Buffer.concat(parts.flat().map((part) => Buffer.from(part)));
export const sized = (value) => (value === null ? int32(-1) : bytes(int32(Buffer.from(value).length), value));

export function message(type, ...parts) {
  const body = bytes(...parts);
  return bytes(type, int32(body.length + 4), body);
}

export function startup(parameters = {}, version = 3 << 16) {
  const pairs = Object.entries({ user: 'postgres', ...parameters }).map((pair) => `${pair.join('\0')}\0`);
  return message('?', int32(version), pairs, '\0').subarray(1);
}

export const [tlsRequest, gssRequest] = [80_877_103, 80_877_104].map((code) => bytes(int32(8), int32(code)));
export const [sync, flush, copyDone] = ['S', 'H', 'c'].map((type) => message(type));
export const query = (sql) => message('Q', sql, '\0');
export const copyData = (data) => message('d', data);
export const describeStatement = (name = '') => message('D', `S${name}\0`);
export const execute = (portal = '', rows = 0) => message('E', `${portal}\0`, int32(rows));
export const parse = (sql, name = '', types = []) =>
  message('P', `${name}\0${sql}\0`, int16(types.length), types.map(int32));

/** A value that is a Buffer is sent in binary format. */
export function bind(values = [], statement = '', portal = '') {
  const [count, formats] = [
    int16(values.length),
    values.map((value) => int16(Number(Buffer.isBuffer(value)))),
  ];
  return message('B', `${portal}\0${statement}\0`, count, formats, count, values.map(sized), int16(0));
}

/** One statement in the extended protocol, with no Sync. */
export const extended = (sql, values) => bytes(parse(sql), bind(values), execute());

/** Connects to a port on loopback. `until(type, count)` resolves with the messages up to there, or up to the close. */
export async function rawClient(port, first = startup()) {
  const socket = connect({ host: '127.0.0.1', port, noDelay: true }).on('error', () => {});
  const messages = [];
  let [rest, wake] = [Buffer.alloc(0), () => {}];
  socket.on('close', () => wake());
  socket.on('data', (chunk) => {
    for (rest = bytes(rest, chunk); rest.length >= 5 && rest.length > rest.readInt32BE(1);) {
      const end = 1 + rest.readInt32BE(1);
      messages.push({ type: rest.toString('latin1', 0, 1), body: rest.toString('latin1', 5, end) });
      rest = rest.subarray(end);
    }
    wake();
  });
  async function until(type, count = 1) {
    const taken = [];
    for (let left = count; left > 0;) {
      if (messages.length > 0) left -= Number(taken[taken.push(messages.shift()) - 1].type === type);
      else if (socket.destroyed) break;
      else await new Promise((resolve) => (wake = resolve));
    }
    return taken;
  }
  const send = (...parts) => socket.write(bytes(...parts));
  await once(socket, 'connect');
  send(first);
  const greeting = await until('Z');
  return { socket, greeting, send, until, ask: (...parts) => (send(...parts), until('Z')) };
}

/** Messages in short, such as `1 2 C:INSERT 0 1 Z:I`. An error shows its code. */
export const summary = (messages) =>
  messages
    .map(({ type, body }) => {
      if (type === 'E')
        return `E:${body
          .split('\0')
          .find((field) => field[0] === 'C')
          .slice(1)}`;
      return 'CZ'.includes(type) ? `${type}:${body.replace('\0', '')}` : type;
    })
    .join(' ');
