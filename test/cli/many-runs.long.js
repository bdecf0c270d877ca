import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { freshBroker } from '../support/broker.js';
import { eventsim, scenarioFolder } from '../support/cli.js';
import { linesOf } from '../support/files.js';
import { sales, shop } from '../support/stage.js';

describe('run --runs', () => {
  it('fails for the seeds that lost an event, and leaves no earlier result in its folder', async () => {
    const cwd = scenarioFolder(shop({ workload: sales(1), faults: [{ drop: { to: 'sink', percent: 75 } }] }));
    const flags = ['run', 'scenario.yaml', '--out', 'out', '--json', '--broker', await freshBroker()];
    await eventsim(flags, { cwd });
    const before = linesOf(join(cwd, 'witness.txt')).length;
    const { code, stdout } = await eventsim([...flags, '--runs', '4', '--junit', 'runs.xml'], { cwd });
    const { failed, inconclusive, runs } = JSON.parse(stdout);
    // Where the drop chose no event, it never fired, and the sink got the one event.
    const arrived = linesOf(join(cwd, 'witness.txt')).length - before;
    expect(arrived, 'the seeds must differ').to.be.within(1, 3);
    expect([code, failed, inconclusive, runs.map(({ seed }) => seed)]).to.deep.equal([
      1,
      4 - arrived,
      arrived,
      [1, 2, 3, 4],
    ]);
    expect(readdirSync(join(cwd, 'out')))
      .to.include.members(['runs.json', 'seed-4'])
      .and.not.include('report.json');
    expect(readFileSync(join(cwd, 'runs.xml'), 'utf8')).to.include(`failures="${failed}"`);
  });
});
