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

/** Each write is [kind, the key or its keys by column, other fields]. Each is a commit of its own, with values of its own. */
function read(writes, { source, rows = [], key = 'body.id', isAccepted = false } = {}) {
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
        digest: index,
        ...fields,
      };
      rows.push(observationOfCall(call, subject));
    }
  });
  const ledger = new Ledger();
  const header = { system: '', systemVersion: '', run: '', instance: 'a', incarnation: 'a', components: [] };
  ledger.add(packBatch({ ...header, first: 0, ending: null, sentAtMs: null }, rows), 0);
  const reading = {
    ledger,
    keyExpression: key,
    isAccepted,
    mayWrite: (name) => name === 'shipping',
    startMs: 0,
  };
  return writtenKeys({ dependency: 'db', by: 'table', pattern: 'shipments', ...source }, reading);
}

const insert = (key, fields) => ['insert', key, fields];

describe('the writes to a table', () => {
  const same = { isIdempotent: true, digest: 9 };
  for (const [name, writes, lines, unsure = ''] of [
    ['a second insert is a second effect', [insert('a'), insert('b'), insert('a')], 'aab'],
    [
      'an upsert is one effect',
      [
        ['upsert', 'a'],
        ['upsert', 'a'],
      ],
      'a',
    ],
    [
      'so is a request with one idempotency key',
      [insert('a', { ...same, outcome: 'unknown' }), insert('a', same), insert('a', same)],
      'a',
    ],
    [
      'but not with a new one each time',
      [insert('a', { isIdempotent: true }), insert('a', { isIdempotent: true })],
      'aa',
    ],
    [
      'what was undone, failed or changed nothing is none',
      ['rolledBack', 'failed', 'unchanged'].map((outcome) => insert('a', { outcome })),
      '',
    ],
    ['a commit in flight is in doubt', [insert('a', { outcome: 'unknown' })], '', 'a'],
    ['and may have doubled its retry', [insert('a', { outcome: 'unknown' }), insert('a')], 'a', 'a'],
    [
      'a second update is written again',
      [
        ['update', 'a'],
        ['update', 'a'],
        ['update', 'b'],
      ],
      'ab',
      'a',
    ],
    ['an insert and then an update is one effect', [insert('a'), ['update', 'a', { shape: 2 }]], 'a'],
    ['the lines of one commit are one effect', [insert('a', { commit: 0 }), insert('a', { commit: 0 })], 'a'],
    [
      'unless they are equal',
      [insert('a', { commit: 0, digest: 0 }), insert('a', { commit: 0, digest: 0 })],
      'aa',
    ],
    ['a row that is replaced is one effect', [insert('a'), ['delete', 'a'], insert('a')], 'a'],
    ['a row that is deleted again is in doubt', [insert('a'), ['delete', 'a']], '', 'a'],
    ['so is each row before a delete without a key', [insert('a'), ['delete'], insert('b')], 'b', 'a'],
    [
      'so is a key that the end gave to a function',
      [insert('a'), ['function', 'b', { target: 'ship' }]],
      'a',
      'b',
    ],
    [
      'but not one that another component gave to it',
      [insert('a'), ['function', 'b', { target: 'take', component: 'api' }]],
      'a',
    ],
    ['an update without a key changes nothing where events are inserted', [insert('a'), ['update']], 'a'],
    ['another table does not count', [insert('a'), insert('b', { target: 'inbox' })], 'a'],
  ]) {
    it(name, () => {
      const written = read(writes);
      expect([written.problem, written.lines.toSorted().join(''), written.unsure.join('')]).to.deep.equal([
        undefined,
        lines,
        unsure,
      ]);
    });
  }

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
    ['an insert has no key', [insert('a'), insert()], /1 write to "shipments" carried no key/],
    ['only updates without a key were seen', [['update', 'a'], ['update']], /carried no key/],
    [
      'there were none',
      [insert('a', { target: 'shipment' })],
      /no write to the table "shipments". Events were written with "shipment"/,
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
