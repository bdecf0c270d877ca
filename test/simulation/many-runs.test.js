import { expect } from 'chai';
import { runsReportOf, wilsonInterval } from '#dist/simulation/analysis/verdict/many-runs.js';

const reportOf = (...verdicts) =>
  runsReportOf(
    'shop',
    verdicts.map((verdict) => ({ verdict })),
  );

describe('many runs', () => {
  // The examples of Newcombe, "Two-sided confidence intervals for the single proportion", Statistics in Medicine, 1998.
  for (const [hits, runs, interval] of [
    [81, 263, [0.2553, 0.3662]],
    [15, 148, [0.0624, 0.1605]],
    [0, 20, [0, 0.1611]],
    [1, 29, [0.0061, 0.1718]],
  ]) {
    it(`give the published interval for ${hits} of ${runs}`, () => {
      expect(wilsonInterval(hits, runs).map((share) => Number(share.toFixed(4)))).to.deep.equal(interval);
    });
  }

  it('pass only if each does, and count an inconclusive one as either result', () => {
    const all = [
      ['pass', 'pass'],
      ['pass', 'inconclusive'],
      ['fail', 'inconclusive'],
    ].map((each) => reportOf(...each));
    expect(all.map(({ verdict }) => verdict)).to.deep.equal(['pass', 'inconclusive', 'fail']);
    expect(all[1].failureRate).to.deep.equal({ least: 0, most: wilsonInterval(1, 2)[1] });
  });
});
