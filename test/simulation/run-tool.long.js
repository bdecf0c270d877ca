import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { freshBroker } from '../support/broker.js';
import { eventsim, orders, run, scenarioFolder } from '../support/cli.js';
import { fixture } from '../support/files.js';
import { wiretap } from '../support/wire.js';

describe("a run's Tool", () => {
  const scenarioUsing = (use) => ({
    components: { sink: { command: `node "${fixture('model-user.js')}" ${use}` } },
    workload: orders(3),
    // The Tool may take longer than this to start, and the run must not give up on the sink meanwhile.
    lifecycle: { key: 'body.id', endsAt: ['sink'], within: '1s' },
  });

  async function runUsing(use, options) {
    const { code, stderr, witness, folder } = await run(scenarioUsing(use), options);
    expect(code, stderr).to.equal(0);
    return { witness, hasStarted: existsSync(join(folder, 'out/logs/eventsim-tool.log')) };
  }

  it("is not started if nothing needs it, though a private broker lists the run's own bindings", async () => {
    const cwd = scenarioFolder(scenarioUsing('nothing'));
    const { code, stderr } = await eventsim(['run', 'scenario.yaml', '--out', 'out'], { cwd });
    expect(code, stderr).to.equal(0);
    expect(readdirSync(join(cwd, 'out/logs')))
      .to.include('eventsim-proxy.log')
      .and.not.include('eventsim-tool.log');
  });

  it("leaves a monitoring Tool on the same broker with the scenario's rules", async () => {
    const broker = await freshBroker();
    const wire = await wiretap(broker);
    try {
      expect(await runUsing('nothing', { broker })).to.deep.equal({ witness: [], hasStarted: false });
      const ends = wire.all('Rules').map(({ endsAt }) => endsAt.flat().map(({ component }) => component));
      expect(ends).to.deep.equal([['sink']]);
    } finally {
      await wire.close();
    }
  });

  it('starts for a program that sends it a mutation, and answers that mutation', async () => {
    expect(await runUsing('client')).to.deep.equal({
      witness: ['changed 1', 'has first from @component/sink'],
      hasStarted: true,
    });
  });

  it('starts for a program that binds a queue to its changes', async () => {
    expect(await runUsing('changes')).to.deep.equal({ witness: ['shop.1.EPA.add'], hasStarted: true });
  });
});
