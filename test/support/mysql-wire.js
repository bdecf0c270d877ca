// MySQL's packets as Latin-1 text, and a client that sends them as they are given.
import { rawClient, soon } from './conversation.js';

export const flags = { foundRows: 2, deprecateEof: 1 << 24, queryAttributes: 1 << 27 };
export const mariadbFlags = { progress: 1, bulk: 4, cacheMetadata: 16 };
/** A database, local files, version 4.1, transactions, several statements and results, and plugins. */
const usualFlags = 0x8 | 0x80 | 0x200 | 0x2000 | 0x8000 | 0x7_0000 | 0x8_0000;
/** MariaDB's id for the statement that was prepared last. */
export const last = 0xffff_ffff;

export const int = (value, bytes) =>
  String.fromCharCode(...Array.from({ length: bytes }, (_, at) => Math.floor(value / 256 ** at) % 256));
export const counted = (text) =>
  (text.length < 251 ? int(text.length, 1) : `\xfd${int(text.length, 3)}`) + text;
export const packet = (sequence, payload) => int(payload.length, 3) + int(sequence, 1) + payload;

const stringTypes = (count) => '\xfd\0'.repeat(count);
export const query = (sql) => packet(0, `\x03${sql}`);
export const prepare = (sql) => packet(0, `\x16${sql}`);
export const longData = (id, index, text) => packet(0, `\x18${int(id, 4)}${int(index, 2)}${text}`);
export const fetchRows = (id, rows) => packet(0, `\x1c${int(id, 4)}${int(rows, 4)}`);

/** Up to 8 strings. One that is undefined was sent as long data. */
export function execute(id, values, { hasTypes = true, cursor = 0 } = {}) {
  const types = hasTypes ? `\x01${stringTypes(values.length)}` : '\0';
  const sent = values.filter((value) => value !== undefined).map(counted);
  return packet(
    0,
    `\x17${int(id, 4)}${int(cursor, 1)}${int(1, 4)}${values.length > 0 ? `\0${types}${sent.join('')}` : ''}`,
  );
}

export function bulk(id, rows, { hasTypes = true } = {}) {
  const values = rows.flat().map((value) => (value === null ? '\x01' : `\0${counted(value)}`));
  return packet(
    0,
    `\xfa${int(id, 4)}${hasTypes ? `\x80\0${stringTypes(rows[0].length)}` : '\0\0'}${values.join('')}`,
  );
}

const response = (user, { extra = 0, mariadb = 0, plugin = 'mysql_native_password' } = {}) =>
  packet(
    1,
    `${int(usualFlags | extra, 4)}${int(1 << 30, 4)}\x2d${'\0'.repeat(19)}${int(mariadb, 4)}${user}\0\0shop\0${plugin}\0`,
  );

/** A greeting of MySQL 8.4 that offers every capability, with or without TLS. */
export const greeting = (nonce, offersTls) =>
  packet(
    0,
    `\x0a8.4.0\0${int(7, 4)}${nonce.slice(0, 8)}\0${offersTls ? '\xff\xff' : '\xff\xf7'}\xff\x02\0\xff\x0f\x15${'\0'.repeat(10)}${nonce.slice(8)}\0caching_sha2_password\0`,
  );

export const ok = (sequence, { rows = 0, status = 2, warnings = 0 } = {}) =>
  packet(sequence, `\0${int(rows, 1)}\0${int(status, 2)}${int(warnings, 2)}`);
export const error = (sequence, code) => packet(sequence, `\xff${int(code, 2)}#HY000no`);

/** The whole packets in a text, as `{ sequence, payload }`. */
export function packetsIn(text) {
  const packets = [];
  for (let at = 0; at + 4 <= text.length;) {
    const end = at + 4 + Buffer.from(text.slice(at, at + 3), 'latin1').readUIntLE(0, 3);
    if (end <= text.length)
      packets.push({ sequence: text.charCodeAt(at + 3), payload: text.slice(at + 4, end) });
    at = end;
  }
  return packets;
}

export const errorCodesIn = (packets) =>
  packets
    .filter(({ payload }) => payload[0] === '\xff')
    .map(({ payload }) => payload.charCodeAt(1) + 256 * payload.charCodeAt(2));

/** Logs in as a user with no password. `exchange` sends its packets at once, and resolves with all that answer them. */
export async function wireClient(port, user, options) {
  const client = await rawClient(port);
  async function next() {
    await soon(() => packetsIn(client.text).length > 0);
    const [first] = packetsIn(client.text);
    client.text = '';
    return first;
  }
  await next();
  client.send(response(user, options));
  for (let answer; (answer = await next()).payload[0] !== '\0'; client.send(packet(answer.sequence + 1, '')))
    if (answer.payload[0] === '\xff') throw new Error(answer.payload);
  return Object.assign(client, {
    /** Resolves with the id of the statement. */
    async prepare(sql) {
      const [{ payload }] = await this.exchange(prepare(sql));
      return Buffer.from(payload, 'latin1').readUInt32LE(1);
    },
    async exchange(...packets) {
      // Choosing a database that does not exist changes nothing, and its error marks the end.
      client.send(packets.join('') + packet(0, '\x02the_end'));
      await client.until("'the_end'");
      const answers = packetsIn(client.text).slice(0, -1);
      client.text = '';
      return answers;
    },
  });
}
