import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import avro from 'avsc';
import { expect } from 'chai';
import fc from 'fast-check';
import { packBatch, unpackBatch } from '#dist/schemas/batch.js';
import { boundCollections, decode } from '#dist/schemas/codec.js';
import { extendedKinds, observation } from '#dist/schemas/observation.js';
import { root } from '../support/files.js';
import { identity } from '../support/wire.js';

const seeded = { seed: 21, numRuns: Number(process.env.PROPERTY_RUNS ?? 1000) };
const schema = JSON.parse(readFileSync(join(root, 'schemas/avro/ObservationBatch.avsc'), 'utf8'));
const type = avro.Type.forSchema(schema, { typeHook: boundCollections });

function valuesOf(field) {
  if (Array.isArray(field)) return fc.oneof(...field.map(valuesOf));
  if (field.symbols) return fc.constantFrom(...field.symbols);
  if (field.items) return fc.array(valuesOf(field.items), { maxLength: 4 });
  const nearAPowerOfTwo = (bits) =>
    fc
      .tuple(fc.nat(bits), fc.constantFrom(1, -1), fc.constantFrom(-1, 0, 1))
      .map(([power, sign, step]) => sign * 2 ** power + step);
  return {
    null: fc.constant(null),
    string: fc.string({ unit: 'grapheme', maxLength: 4 }),
    double: fc.double(),
    int: fc.oneof(fc.integer(), nearAPowerOfTwo(30)),
    long: fc.oneof(fc.integer({ min: -(2 ** 51), max: 2 ** 51 }), nearAPowerOfTwo(51)),
  }[field.type ?? field];
}

const anyBatch = fc.record(
  Object.fromEntries(schema.fields.map((field) => [field.name, valuesOf(field.type)])),
);

const wholeBatch = packBatch(
  { ...identity, first: 300, ending: 'clean', sentAtMs: 1 },
  [
    { kind: 'received', queue: 'in', keys: ['a'], bytes: 200, peer: 'api', digest: -7_654_321 },
    { kind: 'sent', routingKey: 'out', keys: ['a', 'b'], parents: [299, 300] },
    { kind: 'sent', routingKey: 'out', keys: ['b'], parents: [300], group: 'g' },
    { kind: extendedKinds[0], detail: 'd' },
    { kind: 'queueDeclared', queue: 'out' },
    { kind: 'acked', keys: ['a'], ageUs: 1500 },
  ].map((row, index) => observation({ subject: 300 + index, timeMs: index, ...row })),
);

function resultOf(read) {
  try {
    return { value: structuredClone(read()) };
  } catch (error) {
    return { refusal: error.message };
  }
}

/** Unpacks a batch cell by cell, as the wire protocol describes it. */
function plainRowsOf(batch) {
  const cell = (column, index) => column[index] ?? expect.fail('no such cell');
  const text = (name, index) => cell(batch.strings, cell(batch[name], index));
  const [keys, parents] = [batch.keys.map((index) => cell(batch.strings, index)), [...batch.parents]];
  const take = (list, count) =>
    count < 0 || count > list.length ? expect.fail('no such list') : list.splice(0, count);
  if (batch.first < 0 || !Number.isFinite(batch.baseMs + batch.sentAtMs)) expect.fail('no such number');
  return batch.kind.map((kind, index) => {
    const each = (names, read) => Object.fromEntries(names.map((name) => [name, read(name)]));
    const [group, listed] = [text('group', index), take(parents, cell(batch.parentCount, index))];
    return {
      ...each(['ageUs', 'originNumber', 'flags', 'matches', 'undecided', 'digest'], (name) =>
        cell(batch[name], index),
      ),
      ...each(
        ['component', 'queue', 'exchange', 'routingKey', 'peer', 'originIncarnation', 'fault', 'detail'],
        (name) => text(name, index),
      ),
      kind: kind === 'queueDeclared' && extendedKinds.includes(group) ? group : kind,
      timeMs: batch.baseMs + cell(batch.offsetUs, index) / 1000,
      subject: batch.first + index - cell(batch.distance, index),
      group,
      keys: take(keys, cell(batch.keyCount, index)),
      parents: kind === 'received' ? [] : listed,
      bytes: kind === 'received' ? listed[0] : undefined,
    };
  });
}

describe('reading a batch', () => {
  it('gives what avsc wrote, for any values that the schema allows', () => {
    const property = fc.property(anyBatch, (batch) => {
      expect(decode('ObservationBatch', type.toBuffer(batch))).to.deep.equal({ ...batch });
    });
    fc.assert(property, { ...seeded, numRuns: seeded.numRuns / 5 });
  });

  it('takes an array in several blocks, with or without their sizes, as other Avro libraries write it', () => {
    const withoutParents = type.toBuffer({ ...wholeBatch, parents: [] }).subarray(0, -1);
    const blocks = [2, 7, 300, -1, 1, 9, 0].map((number) => avro.Type.forSchema('long').toBuffer(number));
    expect(decode('ObservationBatch', Buffer.concat([withoutParents, ...blocks])).parents).to.deep.equal([
      7, 300, 9,
    ]);
  });

  it('refuses the damaged bytes that avsc refuses, and reads the others as avsc does', () => {
    const bytes = type.toBuffer(wholeBatch);
    const seen = { refused: 0, read: 0 };
    const damages = fc.array(fc.nat(255), { maxLength: 3 });
    const property = fc.property(
      fc.nat(bytes.length),
      damages,
      fc.constantFrom(0, 1, 1, 1, Infinity),
      (at, damage, cut) => {
        const damaged = Buffer.concat([bytes.subarray(0, at), Buffer.from(damage), bytes.subarray(at + cut)]);
        const [ours, theirs] = [
          resultOf(() => decode('ObservationBatch', damaged)),
          resultOf(() => type.fromBuffer(damaged)),
        ];
        expect(ours.value, ours.refusal ?? theirs.refusal).to.deep.equal(theirs.value);
        seen[ours.value ? 'read' : 'refused']++;
      },
    );
    fc.assert(property, seeded);
    expect(Math.min(seen.read, seen.refused)).to.be.above(20);
  });

  it('refuses a number that a double cannot hold', () => {
    const withoutParents = type.toBuffer({ ...wholeBatch, parents: [] }).subarray(0, -1);
    const withParent =
      (...bytes) =>
      () =>
        decode('ObservationBatch', Buffer.concat([withoutParents, Buffer.of(2, ...bytes, 0)]));
    expect(withParent(...Array(8).fill(255), 1)).to.throw('precision loss');
    expect(withParent(...Array(11).fill(128), 0)).to.throw('too long');
  });

  it('refuses columns that do not fit together, and unpacks the others as a plain reading does', () => {
    const columns = [
      ...Object.keys(wholeBatch).filter((name) => typeof wholeBatch[name]?.[0] === 'number'),
      'strings',
    ];
    const change = fc.tuple(
      fc.constantFrom(...columns),
      fc.nat(6),
      fc.option(fc.integer({ min: -2, max: 12 })),
    );
    const seen = { refused: 0, read: 0 };
    const rarely = (usual, odd) => fc.constantFrom(...Array(20).fill(usual), odd);
    const property = fc.property(
      fc.array(change, { maxLength: 2 }),
      rarely(300, -1),
      rarely(0, NaN),
      (changes, first, baseMs) => {
        const batch = { ...structuredClone(wholeBatch), first, baseMs };
        for (const [name, index, value] of changes)
          batch[name].splice(index, 1, ...(value === null || name === 'strings' ? [] : [value]));
        const [ours, plain] = [resultOf(() => unpackBatch(batch)), resultOf(() => plainRowsOf(batch))];
        expect(ours.value, ours.refusal ?? plain.refusal).to.deep.equal(plain.value);
        if (ours.refusal) expect(ours.refusal).to.match(/of a batch do not fit together|impossible number/);
        seen[ours.value ? 'read' : 'refused']++;
      },
    );
    fc.assert(property, seeded);
    expect(Math.min(seen.read, seen.refused)).to.be.above(100);
  });
});
