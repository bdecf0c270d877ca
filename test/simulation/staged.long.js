import { expect } from 'chai';
import { builtInActions } from '#dist/simulation/actions/table.js';
import { symptoms } from '#dist/simulation/analysis/diagnosis/symptoms.js';
import { taxonomy } from '#dist/simulation/analysis/diagnosis/taxonomy.js';
import { expectNormalEnd, runShop } from '../support/stage.js';
import broker from './stagings/broker.js';
import bugs from './stagings/bugs.js';
import messages from './stagings/messages.js';
import processes from './stagings/processes.js';

const stagings = [...messages, ...processes, ...broker, ...bugs].map((staging) => ({
  kind: staging.fault && Object.keys(staging.fault)[0],
  finds: [],
  ...staging,
}));

describe('a staged fault has its effect, ends, and is diagnosed', () => {
  for (const staging of stagings) {
    const { kind, as, fault, changes, finds, also = [], hasNoNormalEnd, hasOwnBroker } = staging;
    it([kind, as].filter(Boolean).join(': '), async () => {
      const options = hasOwnBroker ? { broker: '' } : { args: ['--allow-destructive'] };
      const run = await runShop({ ...changes, faults: fault ? [fault] : [] }, options);
      const { reasons, findings, faults } = run.report;
      expect(reasons).to.deep.equal([]);
      for (const { fired } of faults) expect(fired).to.be.above(0);
      staging.effect(run);
      if (!hasNoNormalEnd) expectNormalEnd(run);

      const found = findings.map(({ symptom, at }) => [symptom, at]);
      const [expected] = finds;
      // Any channel may be slow on a busy machine.
      const strays = findings.filter(({ symptom }) => ![expected, ...also, 'slow channel'].includes(symptom));
      expect(strays.map(({ evidence }) => evidence)).to.deep.equal([]);
      if (expected === undefined) return;
      expect(found, JSON.stringify(found)).to.deep.include(finds);
      const { causes } = findings.find(({ symptom }) => symptom === expected);
      const fitting = taxonomy.filter(({ shownBy }) => shownBy.includes(expected));
      expect(causes).not.to.have.length(0);
      expect(fitting.map(({ name }) => name)).to.include.members(causes);
      // Our own kill or restart is no node failure. Any other fault that we staged must be ranked first.
      const staged = fitting.filter(
        ({ name, injectedBy }) => injectedBy.includes(kind) && name !== 'node failure',
      );
      if (staged.length > 0) expect(staged.map(({ name }) => name)).to.include(causes[0]);
    });
  }
});

describe('the stagings', () => {
  it('have every action, and every symptom', () => {
    expect(stagings.map(({ kind }) => kind)).to.include.members(Object.keys(builtInActions));
    expect(stagings.map(({ finds }) => finds[0])).to.include.members(Object.keys(symptoms));
  });

  it('are held against 30 faults of the taxonomy', () => {
    expect(new Set(taxonomy.map(({ name }) => name)).size).to.equal(30);
  });

  for (const { name, injectedBy, shownBy, whyNot } of taxonomy) {
    const marks = [injectedBy.length > 0 && 'injectable', shownBy.length > 0 && 'detectable'].filter(Boolean);
    it(`bear out that ${name} is ${marks.join(' and ') || 'neither'}`, () => {
      const showing = stagings.filter(({ finds }) => shownBy.includes(finds[0]));
      expect(showing.map(({ kind }) => kind)).to.include.members(injectedBy);
      expect(showing.some(({ fault }) => !fault || injectedBy.length > 0)).to.equal(shownBy.length > 0);
      expect(whyNot !== undefined, 'it has a reason').to.equal(marks.length < 2);
    });
  }
});
