import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { orders, run } from '../support/cli.js';
import { fixture } from '../support/files.js';

describe("a run's Tool", () => {
  async function runUsing(use) {
    const { code, stderr, witness, folder } = await run({
      components: { sink: { command: `node "${fixture('model-user.js')}" ${use}` } },
      workload: orders(3),
      // The Tool may take longer than this to start, and the run must not give up on the sink meanwhile.
      lifecycle: { key: 'body.id', endsAt: ['sink'], within: '1s' },
    });
    expect(code, stderr).to.equal(0);
    return { witness, hasStarted: existsSync(join(folder, 'out/logs/eventsim-tool.log')) };
  }

  it('is not started if nothing needs it', async () => {
    expect(await runUsing('nothing')).to.deep.equal({ witness: [], hasStarted: false });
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
