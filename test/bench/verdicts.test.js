import { expect } from 'chai';
import { folderWith } from '../support/files.js';
import { tableIn } from './verdicts/app/witness.js';
import { bugs } from './verdicts/bugs.js';
import { compare } from './verdicts/compare.js';
import { planOf } from './verdicts/plan.js';
import { writePipeline } from './verdicts/scenario.js';
import { trial } from './verdicts/trial.js';
import { truthOf } from './verdicts/truth.js';

describe('the benchmark of verdicts', () => {
  const plans = Array.from({ length: 300 }, (_, index) => planOf(index + 1));

  it('makes the same pipeline from the same seed, and every bug within its 300', () => {
    expect(planOf(7)).to.deep.equal(plans[6]);
    expect(planOf(8).components).not.to.deep.equal(plans[5].components);
    const planted = plans.flatMap(({ bug }) => bug ?? []);
    expect(planted).to.have.length(150);
    expect([...new Set(planted)]).to.have.members(Object.keys(bugs));
  });

  describe('holds an answer against the witnesses', () => {
    const plan = plans.find(
      ({ bug, entry, ending, components }) =>
        bug &&
        entry === 'queue' &&
        ending === 'single' &&
        components[0].role === 'split' &&
        components.at(-1).inParts,
    );
    const victim = plan.events.find(({ items }) => items.length > 1);

    /** The last part of one event is stored `copies` times, and every other part once. */
    function missesOf(copies, { verdict, victimIs = 'succeeded', doubled = 0 }) {
      const folder = folderWith();
      writePipeline(plan, folder);
      for (const { id, items } of plan.events)
        for (let part = 1; part <= items.length; part++)
          for (let copy = id === victim.id && part === items.length ? copies : 1; copy > 0; copy--)
            tableIn(folder, 'shipping').insert([id, part, items.length, copy].join('.'));
      const classes = new Map(
        plan.events.map(({ id }) => [String(id), id === victim.id ? victimIs : 'succeeded']),
      );
      const report = { verdict, lifecycles: { lost: victimIs === 'failed' ? 1 : 0 }, effects: { doubled } };
      return Object.keys(compare(plan, truthOf(plan, folder), { report, classes }).misses);
    }

    it('and accepts one that is right, or that admits its doubt', () => {
      expect(missesOf(1, { verdict: 'pass' })).to.deep.equal([]);
      expect(missesOf(0, { verdict: 'fail', victimIs: 'failed' })).to.deep.equal([]);
      expect(missesOf(2, { verdict: 'fail', doubled: 1 })).to.deep.equal([]);
      expect(missesOf(0, { verdict: 'inconclusive', victimIs: 'unknown' })).to.deep.equal([]);
    });

    it('and finds a pass over a part that is missing or doubled', () => {
      expect(missesOf(0, { verdict: 'pass' })).to.deep.equal(['wrongPasses', 'wrongCounts']);
      expect(missesOf(2, { verdict: 'pass' })).to.deep.equal(['wrongPasses', 'wrongCounts']);
    });

    it('and finds a false alarm, and an accepted event that is left out of the judgement', () => {
      expect(missesOf(1, { verdict: 'fail', victimIs: 'failed' })).to.deep.equal([
        'wrongFails',
        'wrongCounts',
      ]);
      expect(missesOf(0, { verdict: 'inconclusive', victimIs: 'refused' })).to.deep.equal(['wrongCounts']);
    });
  });

  for (const seed of [4, 148])
    it(`passes the healthy pipeline ${seed}`, async () => {
      const { misses, verdict, reasons } = await trial(seed);
      expect({ misses, verdict, reasons }).to.deep.equal({ misses: {}, verdict: 'pass', reasons: [] });
    });

  for (const seed of [17, 45, 143])
    it(`fails pipeline ${seed}, whose bug is ${plans[seed - 1].bug}, and counts as its witnesses do`, async () => {
      const { misses, verdict } = await trial(seed);
      expect({ misses, verdict }).to.deep.equal({ misses: {}, verdict: 'fail' });
    });
});
