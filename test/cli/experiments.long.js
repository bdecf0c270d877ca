import { expect } from 'chai';
import { scenarioOf } from '#dist/cli/experiments.js';
import { allSeries } from '#dist/cli/experiments/series.js';
import { freshBroker } from '../support/broker.js';
import { eventsim } from '../support/cli.js';
import { folderWith } from '../support/files.js';

describe('eventsim experiments', () => {
  it('has a valid scenario for each trial, and no two of a series alike', () => {
    for (const series of allSeries) {
      const texts = series.trials.map((trial) => {
        const { workload, faults } = scenarioOf(series, trial, 'prices.jsonl');
        return JSON.stringify([workload, faults, trial.changes]);
      });
      expect(new Set(texts).size, series.name).to.equal(series.trials.length);
    }
  });

  it('runs a series, and sets it beside the original', async () => {
    const args = ['experiments', '--only', 'intercept', '--json', '--broker', await freshBroker()];
    const { stdout, stderr, code } = await eventsim(args, { cwd: folderWith() });
    expect(code, stderr).to.equal(0);
    const { rows, trends } = JSON.parse(stdout);
    expect(
      rows.map(({ ours, original }) => [ours.FL / ours.events, original.FL / original.events]),
    ).to.deep.equal([
      [0.01, 0.01],
      [0.05, 0.05],
      [0.1, 0.1],
    ]);
    expect(trends.map(({ ours, original }) => [ours, original])).to.deep.equal([['rises', 'rises']]);
  });
});
