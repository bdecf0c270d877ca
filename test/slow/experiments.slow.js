import { expect } from 'chai';
import { freshBroker } from '../support/broker.js';
import { eventsim } from '../support/cli.js';
import { folderWith } from '../support/files.js';

describe('eventsim experiments on intercepted messages', () => {
  it('fail the same share of events as the original, at both loads', async () => {
    const args = ['experiments', '--only', 'intercept', '--json', '--broker', await freshBroker()];
    const { stdout, stderr, code } = await eventsim(args, { cwd: folderWith() });
    expect(code, stderr).to.equal(0);
    const { rows, trends } = JSON.parse(stdout);
    const shares = [0.01, 0.05, 0.1, 0.01, 0.05, 0.1];
    expect(rows.map(({ ours }) => ours.FL / ours.events)).to.deep.equal(shares);
    expect(rows.map(({ original }) => original.FL / original.events)).to.deep.equal(shares);
    expect(trends.flatMap(({ ours, original }) => [ours, original])).to.deep.equal(Array(4).fill('rises'));
  });
});
