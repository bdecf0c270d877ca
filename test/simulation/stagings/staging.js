// A staging is one whole run of a small shop, workload → billing → sink, with one fault injected or one bug built in.
// The sink writes down what it receives, which gives each test a record that does not depend on EventSim.
//
//   fault           An entry of the scenario's `faults`. A staging of a bug has none.
//   as              Tells apart the tests of one kind of fault.
//   changes         What the scenario has, beside or in place of the shop's own.
//   effect          Asserts what the fault did, by the sink's record.
//   finds           The symptom that must be found, and where.
//   causes          All the causes that this finding must list, with the one that it must rank first in front.
//   isUnranked      The run has no firm evidence for one cause over the others, so any of them may come first.
//   also            Other symptoms that the staging may bring about. Any further symptom fails the test.
//   hasNoNormalEnd  The fault lasts to the end, so the last events need not arrive as usual.
//   hasOwnBroker    The fault would disturb other tests on a shared broker.
import { expect } from 'chai';
import { expectNormalEnd, runShop } from '../../support/stage.js';

export const withDefaults = (staging) => ({
  kind: staging.fault && Object.keys(staging.fault)[0],
  finds: [],
  also: [],
  ...staging,
});

function expectDiagnosis(findings, { finds, causes, isUnranked, also }) {
  const [symptom, at] = finds;
  // Any channel may be slow on a busy machine.
  const unexpected = findings.filter((each) => ![symptom, ...also, 'slow channel'].includes(each.symptom));
  expect(unexpected.map(({ evidence }) => evidence)).to.deep.equal([]);
  if (symptom === undefined) return;
  const found = findings.map((each) => [each.symptom, each.at]);
  expect(found, JSON.stringify(found)).to.deep.include(finds);
  const finding = findings.find((each) => each.symptom === symptom && each.at === at);
  expect(finding.causes).to.have.members(causes);
  if (!isUnranked) expect(finding.causes[0], 'the likeliest cause').to.equal(causes[0]);
}

async function runInShop({ changes, effect, hasNoNormalEnd, hasOwnBroker }, faults) {
  const run = await runShop(
    { ...changes, faults },
    hasOwnBroker ? { broker: '' } : { args: ['--allow-destructive'] },
  );
  expect(run.report.reasons).to.deep.equal([]);
  effect(run);
  if (!hasNoNormalEnd) expectNormalEnd(run);
  return run;
}

/** Adds a test for each staging. `runAndCheck` runs one with these faults, and asserts its `effect`. */
export function testEach(stagings, runAndCheck = runInShop) {
  for (const staging of stagings.map(withDefaults)) {
    const { kind, as, fault } = staging;
    it([kind, as].filter(Boolean).join(': '), async () => {
      const run = await runAndCheck(staging, fault ? [fault] : []);
      const { findings, faults } = run.report;
      for (const { fired } of faults) expect(fired).to.be.above(0);
      expectDiagnosis(findings, staging);
    });
  }
}
