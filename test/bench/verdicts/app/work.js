// What each kind of consumer does with a message, apart from settling it.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { table } from './witness.js';

/** The events on which a bug in a handler strikes. */
export const isUnlucky = ({ n }) => n % 7 === 3;

/** Notes that one piece of an event has come, and says whether all have. */
function collector(self) {
  const memory = new Set();
  const pieces =
    self.bug === 'joinsInMemory'
      ? { insert: (row) => memory.add(row), has: (row) => memory.has(row) }
      : table(self.name);
  return (id, piece, all) => {
    pieces.insert(`${id}.${piece}`);
    return all.every((other) => pieces.has(`${id}.${other}`));
  };
}

const upTo = (count) => Array.from({ length: count }, (_, index) => index + 1);

export const workers = {
  relay: (self, send) => (body) => send({ ...body, via: self.name }),

  filter: (_self, send) => (body) => (body.kind === 'test' ? table('filtered').insert(body.id) : send(body)),

  split:
    (self, send) =>
    async ({ items, ...body }, { ack }) => {
      const parts = items.map((sku, index) => ({ ...body, sku, part: index + 1, parts: items.length }));
      if (self.bug === 'omitsPart' && isUnlucky(body)) parts.pop();
      if (self.publishesAtOnce) return Promise.all(parts.map(send));
      for (const part of parts) {
        await send(part);
        if (self.bug === 'acksBetweenParts') {
          ack();
          await sleep(40);
        }
      }
    },

  gather(self, send) {
    const isWhole = collector(self);
    return ({ id, n, kind, part, parts }) => isWhole(id, part, upTo(parts)) && send({ id, n, kind });
  },

  join(self, send) {
    const isWhole = collector(self);
    return ({ via: _via, ...body }, { queue }) => isWhole(body.id, queue, self.inputs) && send(body);
  },

  sink(self) {
    const isIdempotent = !['notIdempotent', 'storesResends'].includes(self.bug);
    return ({ id, part = 1, parts = 1 }) =>
      table(self.name).insert([id, part, parts, isIdempotent ? 'only' : randomUUID()].join('.'));
  },
};
