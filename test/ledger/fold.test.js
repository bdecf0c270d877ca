import { deserialize, serialize } from 'node:v8';
import { expect } from 'chai';
import fc from 'fast-check';
import { Ledger } from '#dist/ledger/fold/ledger.js';
import { Flag } from '#dist/schemas/observation.js';
import { randomFrom } from '../support/model-run.js';
import { variedRun } from '../support/varied-run.js';

const seeded = { seed: 20_262, numRuns: Number(process.env.PROPERTY_RUNS ?? 50) };
const forRuns = (check) =>
  fc.assert(
    fc.property(fc.noShrink(fc.nat()), (seed) => check(variedRun(seed, 20), randomFrom(`${seed} order`))),
    seeded,
  );

const batchesOf = (story, size) => story.processes.flatMap((process) => process.batches(size));

const shuffled = (items, random) =>
  items
    .map((item) => [random.next(), item])
    .sort(([a], [b]) => a - b)
    .map(([, item]) => item);

function ledgerOf(batches, ledger = new Ledger()) {
  for (const batch of batches) ledger.add(batch, batch.sentAtMs);
  return ledger;
}

/** Each step of a key as `incarnation:number-lastNumber`, worked out from the observations alone. */
function expectedSteps({ processes }, key) {
  const lastNumbers = new Map();
  for (const { id, rows } of processes)
    rows.forEach((row, number) => row.keys.includes(key) && lastNumbers.set(`${id}:${row.subject}`, number));
  return [...lastNumbers].map((step) => step.join('-'));
}

const stepsIn = (ledger, key) =>
  ledger
    .stepsOf(key)
    .map(({ incarnation, number, lastNumber }) => `${incarnation.id}:${number}-${lastNumber}`);

describe('folding observations', () => {
  it('gives each publish and delivery one step, in any order, and with a checkpoint in between', () => {
    forRuns(({ story, keys }, random) => {
      const batches = shuffled(batchesOf(story, 1 + random.below(30)), random);
      const before = ledgerOf(batches.splice(0, random.below(batches.length)));
      const ledger = new Ledger();
      ledger.restore(deserialize(serialize(before.save())));
      for (const piece of before.saveLifecycles(7)) ledger.restoreLifecycles(deserialize(serialize(piece)));
      ledgerOf(batches, ledger);
      for (const key of keys) expect(stepsIn(ledger, key)).to.have.members(expectedSteps(story, key));
    });
  });

  it('leaves the other lifecycles whole when the room of forgotten ones is used again', () => {
    forRuns(({ story, keys }, random) => {
      const ledger = new Ledger();
      const forgotten = keys.filter(() => random.chance(0.5));
      for (const batch of shuffled(batchesOf(story, 5), random)) {
        ledger.add(batch, 0);
        for (const key of forgotten) if (random.chance(0.1)) ledger.forget(key);
      }
      for (const key of keys.filter((each) => !forgotten.includes(each)))
        expect(stepsIn(ledger, key)).to.have.members(expectedSteps(story, key));
    });
  });

  it('learns from a large batch what it learns from its observations one by one', () => {
    const learnt = (ledger) => {
      const { topology, flow, incarnations } = ledger.save();
      return [
        topology,
        flow,
        incarnations.map(({ components, severs, total }) => [components, severs, total]),
      ];
    };
    forRuns(({ story }) => {
      expect(learnt(ledgerOf(batchesOf(story, 1000)))).to.deep.equal(learnt(ledgerOf(batchesOf(story, 1))));
    });
  });

  it('finds the joins, and the components that publish twice for one delivery', () => {
    const found = new Set();
    forRuns(({ story }, random) => {
      const { flow } = ledgerOf(shuffled(batchesOf(story, 1000), random));
      const [joins, tangled] = [new Set(), new Set()];
      const [inputs, outputs] = [new Map(), new Set()];
      for (const { id, component, rows } of story.processes) {
        for (const { kind, keys, flags, peer, queue, parents, routingKey } of rows) {
          if (kind === 'received' && !(flags & Flag.deadLettered)) {
            const [name, input] = [`${keys[0]} ${component}`, `${peer} ${queue}`];
            if ((inputs.get(name) ?? input) !== input) joins.add(component);
            inputs.set(name, input);
          }
          if (kind !== 'sent') continue;
          const output = `${keys[0]} ${id} ${parents[0]} ${routingKey}`;
          if (flags & Flag.root || outputs.has(output)) tangled.add(component);
          outputs.add(output);
        }
      }
      expect([flow.joins, flow.tangled]).to.deep.equal([joins, tangled]);
      for (const name of [...joins, ...tangled]) found.add(name);
    });
    expect([...found]).to.include.members(['join', 'first']);
  });
});
