import { expect } from 'chai';
import { builtInActions } from '#dist/simulation/actions/table.js';
import { symptoms } from '#dist/simulation/analysis/diagnosis/symptoms.js';
import { taxonomy } from '#dist/simulation/analysis/diagnosis/taxonomy.js';
import broker from './stagings/broker.js';
import bugs from './stagings/bugs.js';
import { stagingsOnMessages } from './stagings/messages.js';
import { flaws, survivals } from './stagings/nodes.js';
import processes from './stagings/processes.js';
import stores from './stagings/stores.js';
import { withDefaults } from './stagings/staging.js';

const stagings = [
  ...stagingsOnMessages('node'),
  ...stagingsOnMessages('proxy'),
  ...processes,
  ...broker,
  ...bugs,
  ...stores,
  ...survivals,
  ...flaws,
].map(withDefaults);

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
