import { expect } from 'chai';
import { Ledger } from '#dist/ledger/fold/ledger.js';
import { packBatch } from '#dist/schemas/batch.js';
import { observationOfCall } from '#dist/schemas/call.js';
import { observation } from '#dist/schemas/observation.js';
import { writtenKeys } from '#dist/simulation/run/stores/written-keys.js';

const usual = {
  component: 'shipping',
  dependency: 'db',
  target: 'shipments',
  verb: 'SQL',
  outcome: 'committed',
  shape: 1,
  isIdempotent: false,
};

/**
 * Each write is [kind, the key or its keys by column, other fields], and is a commit of its own. `got` has the key of each
 * delivery to shipping, with a ' for a second part of that event.
 */
function read(writes, { source, rows = [], key = 'body.id', ends = ['shipping'], got = 'a b c' } = {}) {
  for (const [own, ...part] of got.split(' '))
    rows.push(
      observation({
        kind: 'received',
        subject: rows.length,
        component: 'shipping',
        keys: [own],
        digest: part.length,
      }),
    );
  writes.forEach(([kind, keys, fields], index) => {
    const subject = rows.length;
    for (const [column, own] of Object.entries(
      typeof keys === 'string' ? { order_id: keys } : (keys ?? { '': [] }),
    )) {
      const call = {
        ...usual,
        kind,
        column,
        keys: [own].flat(),
        startMs: index,
        endMs: index,
        commit: index,
        digest: 0,
        ...fields,
      };
      rows.push(observationOfCall(call, subject));
    }
  });
  const ledger = new Ledger();
  const header = { system: '', systemVersion: '', run: '', instance: 'a', incarnation: 'a', components: [] };
  ledger.add(packBatch({ ...header, first: 0, ending: null, sentAtMs: null }, rows), 0);
  const reading = { ledger, keyExpression: key, ends, startMs: 0 };
  return writtenKeys({ dependency: 'db', by: 'table', pattern: 'shipments', ...source }, reading);
}

const insert = (key, fields) => ['insert', key, fields];

describe('the writes to a table', () => {
  const same = { isIdempotent: true };
  const [update, upsert] = ['update', 'upsert'].map((kind) => (key, fields) => [
    kind,
    key,
    { shape: 2, ...fields },
  ]);
  const inCommit = (digest) => ({ commit: 0, startMs: 0, digest });
  const skipping = { ...inCommit(0), commit: 1, outcome: 'partly' };
  const twice = 'a a b';
  for (const [name, writes, lines, unsure = '', got] of [
    ['a second insert is a second effect', [insert('a'), insert('b'), insert('a')], 'aab'],
    [
      'so is one with other values, after a second delivery',
      [insert('a'), insert('b'), insert('a', { digest: 1 })],
      'aab',
      'a',
      twice,
    ],
    ['which with one delivery could be a further step', [insert('a'), insert('a', { digest: 1 })], 'a', 'a'],
    ['an upsert is one effect', [upsert('a'), upsert('a'), upsert('b')], 'ab', '', twice],
    [
      'unless its values have grown',
      [upsert('a'), upsert('a', { digest: 1 }), upsert('b')],
      'ab',
      'a',
      twice,
    ],
    [
      'a request with one idempotency key is one effect',
      [insert('a', { ...same, outcome: 'unknown' }), insert('a', same), insert('a', same)],
      'a',
    ],
    [
      'but not with a new one each time',
      [insert('a', same), insert('b', same), insert('a', { ...same, digest: 1 })],
      'aab',
      'a',
      twice,
    ],
    [
      'what was undone, failed or changed nothing is none',
      [insert('b'), ...['rolledBack', 'failed', 'unchanged'].map((outcome) => insert('a', { outcome }))],
      'b',
    ],
    ['a commit in flight is in doubt', [insert('a', { outcome: 'unknown' })], '', 'a'],
    ['and may have doubled its retry', [insert('a', { outcome: 'unknown' }), insert('a')], 'a', 'a'],
    [
      'a second update after a second delivery is written again',
      [update('a'), update('a'), update('b')],
      'ab',
      'a',
      twice,
    ],
    [
      'even in one commit',
      [update('a', inCommit(0)), update('a', inCommit(0)), update('b')],
      'ab',
      'a',
      twice,
    ],
    ['so is an update that other events lack', [insert('a'), insert('b'), update('a')], 'ab', 'a', twice],
    ['but not the updates that each event has', [...'aabb'].map((key) => update(key)), 'ab', '', twice],
    [
      'the lines of one statement are one effect',
      [0, 1, 1].map((digest) => insert('a', inCommit(digest))),
      'a',
    ],
    [
      'unless a batch has both copies of an event',
      [...'aab'].map((key) => insert(key, inCommit(0))),
      'aab',
      'a',
      twice,
    ],
    [
      'a row that is replaced is one effect',
      [insert('a'), ['delete', 'a'], insert('a'), insert('b')],
      'ab',
      '',
      twice,
    ],
    ['a row that is deleted again is in doubt', [insert('a'), ['delete', 'a']], '', 'a'],
    ['so is each row before a delete without a key', [insert('a'), ['delete'], insert('b')], 'b', 'a'],
    [
      'and an event whose last step failed',
      [insert('a'), update('a', { outcome: 'failed', digest: 1 })],
      '',
      'a',
    ],
    [
      'and one with fewer rows than parts',
      [upsert('a'), upsert('b'), upsert('b', { digest: 1 })],
      'b',
      'a',
      "a a' b b'",
    ],
    [
      'and a key that the end gave to a function',
      [insert('a'), ['function', 'b', { target: 'ship' }]],
      'a',
      'b',
    ],
    [
      'but not one that another component gave to it',
      [insert('a'), ['function', 'b', { target: 'take', component: 'api' }]],
      'a',
    ],
    [
      'a batch that skips rows took the new ones',
      [insert('a'), ...[...'abc'].map((key) => insert(key, { ...skipping, changedRows: 2 }))],
      'abc',
      '',
      twice,
    ],
    ['unless it took fewer', [...'ab'].map((key) => insert(key, { ...skipping, changedRows: 1 })), '', 'ab'],
    ['an update without a key changes nothing where events are inserted', [insert('a'), update()], 'a'],
    [
      "a row that the API inserts is not the end's effect",
      [insert('a', { component: 'api' }), insert('b', { component: 'api' }), update('a')],
      'a',
    ],
    ['another table does not count', [insert('a'), insert('b', { target: 'inbox' })], 'a'],
  ]) {
    it(name, () => {
      const written = read(writes, { got });
      expect([written.problem, written.lines.toSorted().join(''), written.unsure.join('')]).to.deep.equal([
        undefined,
        lines,
        unsure,
      ]);
    });
  }

  it("leave an event in doubt if a kill came between two of its handler's writes", () => {
    const writes = [insert('a'), update('a'), insert('b'), update('b'), insert('c')];
    const hit = () => [observation({ kind: 'callHit', component: 'shipping', keys: ['c'] })];
    expect(read(writes, { rows: hit() })).to.deep.include({ lines: ['a', 'b'], unsure: ['c'] });
    expect(read(writes)).to.deep.include({ lines: ['a', 'b', 'c'], unsure: [] });
  });

  const numbered = (other) =>
    ['1', '2', '3', '4', '5'].map((key) => insert({ order_id: key, other: other(key) }));
  const reversed = numbered((key) => String(6 - key));

  it('take their keys from the column with the most', () => {
    expect(read(numbered(() => '2')).lines.join('')).to.equal('12345');
  });

  it("or from the one with the key's name, or the one that the scenario states", () => {
    expect(read(reversed, { key: 'body.orderId' }).lines.join('')).to.equal('12345');
    expect(read(reversed, { source: { column: 'Other' } }).lines.join('')).to.equal('54321');
  });

  const unreadable = observation({
    kind: 'unreadable',
    component: 'shipping',
    peer: 'db',
    detail: 'it insists on TLS',
  });
  for (const [name, writes, problem, options] of [
    ['two columns could be the key', reversed, /Both "order_id" and "other"/],
    ['only a serial id names the rows', [...'123'].map((id) => update({ id })), /carried no key/],
    ['the rows were there before', [insert('a', { outcome: 'unchanged' })], /Empty it in system.setup/],
    ['an insert has no key', [insert('a'), insert()], /1 write to "shipments" carried no key/],
    ['only updates without a key were seen', [['update', 'a'], ['update']], /carried no key/],
    [
      'there were none',
      [insert('a', { target: 'shipment' })],
      /no write of shipping to the table "shipments". Events were written with "shipment" by shipping/,
    ],
    [
      'two schemas have the table',
      [insert('a'), insert('a', { target: 'archive.shipments' })],
      /several schemas/,
    ],
    ['a connection was encrypted', [insert('a')], /because it insists on TLS/, { rows: [unreadable] }],
  ]) {
    it(`are not trusted if ${name}`, () => {
      expect(read(writes, options)).to.deep.include({ lines: [] }).and.property('problem').match(problem);
    });
  }
});
