import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { stringify } from 'yaml';
import { freshBroker } from '../support/broker.js';
import { bugFile, withPython } from '../support/bugs.js';
import { orders, run, worker } from '../support/cli.js';
import { folderWith, root } from '../support/files.js';

async function withDuplicates(name) {
  const scenario = {
    extends: bugFile(name),
    lifecycle: { compare: true },
    faults: [{ duplicate: { to: 'billing', count: 3 } }],
  };
  const path = join(folderWith({ 'scenario.yaml': stringify(scenario) }), 'scenario.yaml');
  const report = await withPython(['run', path, '--broker', await freshBroker()]);
  const scratch = join(report.recording, 'scratch');
  const overcharged = readdirSync(scratch)
    .filter((file) => file.startsWith('.due-') && readFileSync(join(scratch, file), 'utf8') !== '30')
    .map((file) => file.slice('.due-'.length));
  return { ...report, overcharged };
}

describe('lifecycle.compare', () => {
  it("fails the very orders whose total is wrong in the application's own files", async () => {
    const { code, outputs, lifecycles, findings, overcharged } = await withDuplicates('total-twice');
    expect([code, lifecycles.lost, overcharged.length]).to.deep.equal([1, 0, 3]);
    expect(outputs).to.deep.include({
      compared: 20,
      different: 3,
      right: 0.85,
      fields: [{ component: 'shipping', field: 'body.due' }],
    });
    expect(outputs.examples).to.have.members(overcharged);
    expect(findings.map(({ symptom }) => symptom)).to.include('different outputs');
  });

  it('passes the twin under the same duplicates', async () => {
    const { code, outputs, overcharged } = await withDuplicates('total-twice-fixed');
    expect([code, outputs.compared, outputs.right, overcharged]).to.deep.equal([0, 20, 1, []]);
  });

  it("passes if the date changes before the run with faults, and records no map's key", async () => {
    // The fourth start is that of the run with faults.
    const relay = `
      import { appendFileSync, readFileSync } from 'node:fs';
      import amqp from '${join(root, 'node_modules/amqplib/channel_api.js')}';
      appendFileSync('starts', '.');
      const on = readFileSync('starts').length > 3 ? '2027-01-01' : '2026-12-31';
      const channel = await (await amqp.connect(process.env.AMQP_URL)).createChannel();
      for (const queue of ['in', 'out']) await channel.assertQueue(queue);
      await channel.consume('in', (message) => {
        const { id } = JSON.parse(message.content);
        const seen = { Margaret_Hollis: Math.random() };
        channel.sendToQueue('out', Buffer.from(JSON.stringify({ id, on, seen })));
        channel.ack(message);
      });`;
    const { code, report, folder, stdout, stderr } = await run(
      {
        components: { relay: { command: 'node relay.mjs' }, sink: worker({ from: 'out' }) },
        workload: orders(5),
        lifecycle: { key: 'body.id', endsAt: ['sink'], compare: true },
      },
      { files: { 'relay.mjs': relay } },
    );
    expect([code, readFileSync(join(folder, 'starts'), 'utf8')]).to.deep.equal([0, '.....']);
    expect(report.outputs).to.deep.include({ compared: 5, different: 0, leftOut: ['body.seen.*'] });
    const written = readdirSync(join(folder, 'out'), { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'latin1'));
    expect([stdout, stderr, ...written].join()).not.to.include('Margaret');
  });
});
