import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import avro from 'avsc';
import { expect } from 'chai';
import fc from 'fast-check';
import { bodyCodec } from '#dist/schemas/body-codec.js';
import { packBatch, unpackBatch } from '#dist/schemas/batch.js';
import { BatchWriter } from '#dist/schemas/batch-writer.js';
import { decodeMessage, encode, wireType } from '#dist/schemas/codec.js';
import { observation } from '#dist/schemas/observation.js';
import { parseOrigin, stampOrigin } from '#dist/schemas/origin.js';
import { routingKey } from '#dist/schemas/routing.js';
import { startNode } from '../support/cli.js';
import { root } from '../support/files.js';
import { identity } from '../support/wire.js';

const seeded = { seed: 7, numRuns: 200 };
const header = {
  ...identity,
  first: 2 ** 40,
  ending: null,
  sentAtMs: 1,
};

describe('the wire', () => {
  it('has generated types that are not stale', async () => {
    const { code, stderr } = await startNode(['scripts/generate.js', '--check']).done;
    expect(code, stderr).to.equal(0);
  });

  it('brings any rows back from a batch, read by the .avsc file alone', () => {
    const type = avro.Type.forSchema(
      JSON.parse(readFileSync(join(root, 'schemas/avro/ObservationBatch.avsc'), 'utf8')),
    );
    const text = fc.string({ unit: 'grapheme' });
    const row = fc.record({
      kind: fc.constantFrom('sent', 'received', 'acked', 'consuming'),
      timeMs: fc.nat(),
      subject: fc.nat(),
      component: text,
      queue: text,
      originIncarnation: text,
      originNumber: fc.maxSafeNat().map((number) => number % 2 ** 50),
      ageUs: fc.integer(),
      digest: fc.integer(),
      flags: fc.nat(2 ** 27),
      matches: fc.integer(),
      undecided: fc.integer(),
      ...Object.fromEntries(
        ['exchange', 'routingKey', 'peer', 'fault', 'detail', 'group'].map((name) => [
          name,
          fc.oneof(text, fc.constant('same')),
        ]),
      ),
      keys: fc.array(text),
      parents: fc.array(fc.nat()),
      bytes: fc.option(fc.nat(), { nil: undefined }),
    });
    // Only a delivery has a size, and it has no parents.
    const possible = ({ parents, bytes, ...rest }) =>
      observation({ ...rest, ...(rest.kind === 'received' ? { bytes } : { parents }) });
    const writer = new BatchWriter();
    const property = fc.property(fc.array(row.map(possible)), (rows) => {
      for (const one of rows) writer.add(one);
      const bytes = writer.take(header);
      const batch = type.fromBuffer(bytes);
      expect(unpackBatch(batch)).to.deep.equal(rows);
      expect(bytes).to.deep.equal(type.toBuffer(batch));
    });
    fc.assert(property, seeded);
  });

  it('either refuses a damaged batch or reads no more rows than it has bytes', () => {
    const bytes = encode('ObservationBatch', packBatch(header, [observation({ kind: 'sent', keys: ['a'] })]));
    let refused = 0;
    const property = fc.property(
      fc.nat(bytes.length),
      fc.uint8Array({ minLength: 1, maxLength: 8 }),
      (offset, damage) => {
        const damaged = Buffer.concat([bytes.subarray(0, offset), damage, bytes.subarray(offset + 1)]);
        try {
          return (
            unpackBatch(decodeMessage(wireType('ObservationBatch'), damaged).value).length < damaged.length
          );
        } catch {
          return ++refused > 0;
        }
      },
    );
    fc.assert(property, { ...seeded, numRuns: 3000 });
    expect(refused).to.be.within(1, 2999);
  });

  it("refuses a user's Avro body whose map claims more entries than it has bytes", () => {
    const codec = bodyCodec({ format: 'avro', schema: '{"type":"map","values":"int"}' });
    expect(codec.decode(codec.encode({ a: 1n, b: 2n }))).to.deep.equal({ a: 1n, b: 2n });
    expect(() => codec.decode(Buffer.from('feffffffffff01', 'hex'))).to.throw(/does not fit its Avro schema/);
  });

  it('keeps dots and wildcards in a name from acting in a topic', () => {
    expect(routingKey({ system: 'a.#*%', systemVersion: '1.2' }, 'all')).to.equal('a%2e%23%2a%25.1%2e2.all');
  });

  it('reads its own header, and nobody else’s', () => {
    const origin = { run: 'r', incarnation: 'i', number: 3, component: 'a "b"', keys: ['007', 'ключ'] };
    expect(parseOrigin(stampOrigin(origin).header)).to.deep.equal(origin);
    for (const other of [undefined, 7, '', '{}', 'null', '["r","i",-1,"a"]', '["r","i",1,"a",2]'])
      expect(parseOrigin(other)).to.equal(undefined);
  });

  it('writes and reads its header as plain JSON', () => {
    const text = fc.oneof(fc.constantFrom('', 'a', '","', '\\', '\n'), fc.string({ unit: 'binary' }));
    const origins = fc.record(
      {
        run: text,
        incarnation: text,
        number: fc.nat(2 ** 31 - 1),
        component: text,
        keys: fc.array(text, { maxLength: 2 }),
      },
      { noNullPrototype: true },
    );
    const property = fc.property(origins, (origin) => {
      const json = JSON.stringify([
        origin.run,
        origin.incarnation,
        origin.number,
        origin.component,
        ...origin.keys,
      ]);
      expect([stampOrigin(origin).header, parseOrigin(json)]).to.deep.equal([json, origin]);
    });
    fc.assert(property, seeded);
  });
});
