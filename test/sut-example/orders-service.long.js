import { join } from 'node:path';
import { expect } from 'chai';
import { freshBroker } from '../support/broker.js';
import { startNode } from '../support/cli.js';
import { folderWith, root } from '../support/files.js';

describe('the orders service', () => {
  it('fails with each bug, passes with each cure, and names the orders that SQL shows to be wrong', async () => {
    const options = { cwd: folderWith(), env: { EVENTSIM_BROKER_URL: await freshBroker() } };
    const { code, stdout, stderr } = await startNode(
      [join(root, 'sut-example/orders-service/main.js')],
      options,
    ).done;
    expect(code, stdout + stderr).to.equal(0);
    expect(stdout.match(/^(PASS|FAIL)/gm).join(' ')).to.equal(Array(5).fill('FAIL PASS').join(' '));
    expect(stdout.match(/by EventSim: (order-.*)\. By SQL: \1\./g)).to.have.length(5);
    for (const symptom of ['dual write', 'ack before commit', 'error swallowed and acked', 'doubled effects'])
      expect(stdout).to.include(`  ${symptom}: `);
  });
});
