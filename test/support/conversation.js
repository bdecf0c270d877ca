// Two ways to speak to a protocol's readers: over a socket, byte for byte, and in memory, chunk by chunk.
import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { ProtocolViolation } from '#dist/adapters/proxy/dependency/byte-buffer.js';

/** Like `eventually`, for conditions that come true within a few turns of the event loop. */
export async function soon(condition) {
  for (const deadline = Date.now() + 30_000; !(await condition()); await sleep(1))
    if (Date.now() > deadline) throw new Error(`Not in time: ${condition}`);
}

/** A client that collects what it receives in `text`, as Latin-1. `closed` resolves with all of it. */
export async function rawClient(port) {
  const socket = connect({ host: '127.0.0.1', port, noDelay: true }).on('error', () => {});
  const client = {
    socket,
    text: '',
    send: (text) => socket.write(text, 'latin1'),
    until: (part) => soon(() => client.text.includes(part)),
    closed: new Promise((resolve) => socket.once('close', () => resolve(client.text))),
  };
  socket.on('data', (chunk) => (client.text += chunk.toString('latin1')));
  await once(socket, 'connect');
  return client;
}

/** A command in RESP. */
export const resp = (...words) =>
  `*${words.length}\r\n${words.map((word) => `$${word.length}\r\n${word}\r\n`).join('')}`;

/**
 * Gives a conversation each of `turns`, a direction with its bytes as Latin-1, and then ends it. Returns all that it did,
 * with `refused` if it threw a ProtocolViolation. Any other error is thrown on.
 *
 * @param sizes The sizes of the chunks, used in rotation. By default each turn is one chunk.
 * @param before Stands in for the faults. A piece that it holds is offered again at once.
 */
export function converse(follow, turns, { sizes = [Infinity], preferredBytes = Infinity, before } = {}) {
  const seen = { toServer: '', toClient: '', settled: [], unreadable: [], refused: undefined };
  let isHeld = false;
  const conversation = follow({
    toServer: (bytes) => (seen.toServer += bytes.toString('latin1')),
    toClient: (bytes) => (seen.toClient += bytes.toString('latin1')),
    operation(heading) {
      const rows = [];
      const operation = { ...heading, rows, changedRows: undefined, isPartlyUnread: false };
      return Object.defineProperty(operation, 'addRow', {
        value: (row) => rows.push(Object.fromEntries(row)),
      });
    },
    mayIntervene: before !== undefined,
    before(step, operations) {
      const intervention = before?.(step, operations);
      isHeld = intervention === 'hold';
      return intervention;
    },
    after() {},
    settle(operations, ending) {
      for (const operation of operations) {
        if (operation.ending) throw new Error('an operation was settled twice');
        seen.settled.push(Object.assign(operation, { ending }));
      }
    },
    unreadable: (reason) => seen.unreadable.push(reason),
  });
  let chunks = 0;
  try {
    for (const [direction, text] of turns) {
      const [reader, bytes] = [conversation[direction], Buffer.from(text, 'latin1')];
      for (let at = 0; at < bytes.length;) {
        reader.buffer.push(bytes.subarray(at, (at += sizes[chunks++ % sizes.length])));
        do isHeld = false;
        while (reader.forwardNext(preferredBytes) > 0 || isHeld);
      }
    }
  } catch (error) {
    if (!(error instanceof ProtocolViolation)) throw error;
    seen.refused = error.message;
  }
  conversation.end();
  return seen;
}
