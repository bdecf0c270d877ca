import { join } from 'node:path';
import { expect } from 'chai';
import { scenarioOf } from '#dist/cli/experiments.js';
import { allSeries } from '#dist/cli/experiments/series.js';
import { freshBroker } from '../support/broker.js';
import { eventsim } from '../support/cli.js';
import { folderWith, linesOf } from '../support/files.js';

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
    const cwd = folderWith();
    const flags = ['--only', 'kill-output', '--json', '--out', 'out', '--broker', await freshBroker()];
    const { stdout, stderr, code } = await eventsim(['experiments', ...flags], { cwd });
    expect(code, stderr).to.equal(0);
    const { rows, trends } = JSON.parse(stdout);
    const failedIn = (trial) =>
      linesOf(join(cwd, `out/kill-output-${trial}/lifecycles.jsonl`)).filter(
        (line) => JSON.parse(line).class === 'failed',
      ).length;
    expect(rows.map(({ ours, original }) => [ours.events, ours.FL, original.FL])).to.deep.equal([
      [1000, failedIn(1), 54],
      [1000, failedIn(2), 439],
      [1000, failedIn(3), 489],
    ]);
    for (const { ours } of rows) expect(ours.fired).to.be.above(0);
    expect(trends.map(({ original }) => original)).to.deep.equal(['rises']);
  });
});
