import { join } from 'node:path';
import { expect } from 'chai';
import { Inspector } from '#dist/rabbitmq/client/inspector.js';
import { MajorityReader } from '#dist/simulation/testbed/broker/cluster/majority.js';
import { startPrivateCluster } from '#dist/simulation/testbed/broker/cluster/private-cluster.js';
import { sharedSupervisor, withChannel } from '../support/broker.js';
import { eventually, orders, scenarioFolder, startEventsim } from '../support/cli.js';
import { clusterShop, expectPassAsWitnessed, witnessOf } from '../support/cluster.js';
import { linesOf } from '../support/files.js';
import { installation } from '../support/nodes.js';

describe("a cluster of the user's own", () => {
  let [broker, strike] = [];
  before(async () => {
    const provision = {
      installation: installation(),
      supervisor: sharedSupervisor(),
      signal: new AbortController().signal,
    };
    broker = await startPrivateCluster(
      provision,
      { nodes: 3, pluginFiles: [], settings: { net_ticktime: '8' } },
      [],
    );
  });
  beforeEach(() => broker.addressForRun());
  afterEach(() => strike?.heal().then(() => (strike = undefined)));
  after(() => broker?.stop());

  /** The node fails when the first events are through, and is still away when the run ends. */
  async function runWhileNodeFails(node, fault) {
    const shop = clusterShop({ workload: orders(300, { rate: '50/s' }), lifecycle: { within: '15s' } });
    const cwd = scenarioFolder({ ...shop, system: {} });
    const list = broker.cluster.shared.nodeUrls.join();
    const { done } = startEventsim(['run', 'scenario.yaml', '--json', '--out', 'out', '--broker', list], {
      cwd,
    });
    await eventually(() => linesOf(join(cwd, 'out/scratch/arrivals.txt')).length >= 20, 90_000);
    strike = await broker.nodes.strike(node, fault, 'test');
    const { stdout, stderr } = await done;
    expect(stdout, stderr).not.to.equal('');
    return { report: JSON.parse(stdout), ...witnessOf(join(cwd, 'out'), 300) };
  }

  for (const node of [1, 2, 3]) {
    it(`passes a correct application although node ${node} is killed`, async () => {
      expectPassAsWitnessed(await runWhileNodeFails(node, { kind: 'kill' }));
    });

    it(`has the workload leave node ${node} when that is cut off, and gives no verdict while it is`, async () => {
      const { report } = await runWhileNodeFails(node, { kind: 'partition', how: 'silent' });
      expect([report.verdict, report.lifecycles.emitted, report.losses]).to.deep.equal([
        'inconclusive',
        300,
        [],
      ]);
      expect(report.reasons.join()).to.match(new RegExp(`node ${node} .*did not reach a majority`));
    });
  }

  it('takes no depth from a minority, which says that a full queue is empty', async () => {
    const [first, second] = broker.cluster.shared.nodeUrls;
    await withChannel(second, async (channel) => {
      await channel.assertQueue('full', { arguments: { 'x-queue-type': 'quorum' } });
      channel.sendToQueue('full', Buffer.from('one'));
      await channel.waitForConfirms();
    });
    const [plain, inspector] = [new Inspector(first), new Inspector([first, second].join())];
    const reader = new MajorityReader(inspector);
    try {
      expect(await reader.queue('full')).to.include({ depth: 1 });
      await plain.open();
      strike = await broker.nodes.strike(1, { kind: 'partition', how: 'reset' }, 'test');
      const depthBy = (asker) =>
        asker.queue('full').then(
          ({ depth }) => depth,
          () => 'no answer',
        );
      expect(await depthBy(plain)).to.equal(0);
      expect(await depthBy(reader)).to.equal('no answer');
      await eventually(async () => (await depthBy(reader)) === 1);
    } finally {
      await Promise.all([plain.close(), inspector.close()]);
    }
  });
});
