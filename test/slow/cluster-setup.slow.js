import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import { readManifest } from '#dist/simulation/recording/recording.js';
import { readSamples } from '#dist/simulation/recording/samples-file.js';
import { exploredKinds } from '#dist/simulation/scenario/explored-kinds.js';
import { eventsim, eventually, orders, run, scenarioFolder, startEventsim } from '../support/cli.js';
import { blocks } from '../support/manual.js';
import { projectWith, startShell } from '../support/project.js';
import { busy, clusterShop, expectPassAsWitnessed, useSession, witnessOf } from '../support/cluster.js';
import { folderWith, linesOf } from '../support/files.js';
import { installation } from '../support/nodes.js';
import { descendantsOf, isAlive } from '../support/processes.js';

describe('a private cluster', () => {
  describe('of three', () => {
    const runOnCluster = useSession();

    for (const adapter of ['proxy', 'node']) {
      it(`gives the list of nodes to a client with adapter: ${adapter}, and knows which of them it is on`, async () => {
        const faults = [{ killNode: { connectedTo: 'sink' }, when: busy, for: '1s' }];
        const takesList = { takesList: true };
        const result = await runOnCluster(
          clusterShop({ billing: takesList, sink: takesList, spec: { adapter }, faults }),
        );
        expectPassAsWitnessed(result);
        expect(result.troubles).to.include('out broke');
      });
    }

    it('is whole before the verdict, although the fault has no end', async () => {
      const result = await runOnCluster(clusterShop({ faults: [{ killNode: { node: 2 }, when: busy }] }));
      expectPassAsWitnessed(result);
      expect(result.report.cluster.failures[0].toMs).to.be.a('number');
    });

    it('goes on sending to other queues while a classic queue is away with its node', async () => {
      const { report, longestGapMs } = await runOnCluster(
        clusterShop({
          queues: { in: {} },
          workload: orders(300, { rate: '30/s', to: { queue: "${n % 2 == 0 ? 'in' : 'out'}" } }),
          faults: [{ killNode: { leaderOf: 'in' }, when: busy, for: '5s' }],
        }),
      );
      const { emitted, refused, lost } = report.lifecycles;
      expect([refused > 50, lost, emitted + refused]).to.deep.equal([true, 0, 300]);
      const [{ fromMs, toMs }] = report.cluster.failures;
      // The last tenth waits for the node, which makes the only long gap.
      expect(longestGapMs).to.be.below(toMs - fromMs - 5000);
    });

    it('has no leader, and no depth, while two nodes are down', async () => {
      const faults = [{ together: [1, 2].map((node) => ({ killNode: { node } })), when: busy, for: '3s' }];
      const result = await runOnCluster(clusterShop({ faults, lifecycle: { within: '10s' } }));
      expectPassAsWitnessed(result);
      // A replica votes before its node has finished starting, and only then does the node count as back.
      const { withoutLeaderMs, failures } = result.report.cluster;
      const awayMs = Math.max(...failures.map(({ toMs }) => toMs)) - failures[0].fromMs;
      expect(withoutLeaderMs).to.be.within(result.longestGapMs - 1000, awayMs);
      const [{ fromMs }] = readManifest(result.out).scene.cluster.failures;
      const [before, during] = [[], []];
      await readSamples(result.out, ({ timeMs, queues }) => {
        if (timeMs < fromMs) before.push(queues.out);
        if (timeMs > fromMs + 1000 && timeMs < fromMs + 3000) during.push(queues.out);
      });
      expect(before.at(-1)).to.include({ consumers: 1 });
      expect(new Set(during)).to.deep.equal(new Set([undefined]));
    });

    it('restarts as a whole under restartBroker', async () => {
      const faults = [{ restartBroker: { how: 'kill' }, when: busy }];
      const result = await runOnCluster(clusterShop({ faults, lifecycle: { within: '10s' } }));
      expectPassAsWitnessed(result);
      expect(result.troubles).to.include.members(['in broke', 'out broke']);
    });

    it('gives no pass if a consumer did not come back, although no event was left for it', async () => {
      const faults = [{ stopNode: { connectedTo: 'sink' }, when: 'lifecycles.succeeded == 300', for: '1s' }];
      const { report, missing } = await runOnCluster(
        clusterShop({ sink: { flaw: 'subscribes once' }, faults }),
      );
      expect([report.verdict, missing]).to.deep.equal(['inconclusive', []]);
      expect(report.reasons.join()).to.include('The queue out had a consumer before the node failed');
    });

    it('says so if the queue whose leader is meant does not exist', async () => {
      const { report } = await runOnCluster(
        clusterShop({ faults: [{ killNode: { leaderOf: 'otu' }, for: '1s' }] }),
      );
      expect(report.reasons).to.deep.equal([
        'The fault killNode leader of otu never fired: there was no queue otu.',
      ]);
    });
  });

  it('makes quorum queues by default if its settings say so', async () => {
    const broker = {
      settings: {
        default_queue_type: 'quorum',
        cluster_partition_handling: 'pause_minority',
        net_ticktime: '4s',
      },
    };
    const faults = [{ partition: { leaderOf: 'out' }, when: busy, for: '15s' }];
    const { report } = await run(
      clusterShop({ broker, queues: { in: {}, out: {} }, faults, lifecycle: { within: '10s' } }),
      { broker: '' },
    );
    const [{ classicQueues, withoutLeaderMs }] = report.cluster.failures;
    expect([report.verdict, classicQueues]).to.deep.equal(['pass', []]);
    expect(withoutLeaderMs.out).to.be.within(1000, 14_000);
  });

  it('follows events through a shovel while each node restarts', async () => {
    const value = { 'src-uri': 'amqp://', 'src-queue': 'mid', 'dest-uri': 'amqp://', 'dest-queue': 'out' };
    const queues = ['mid', 'out'].map((name) => ({ name, arguments: { 'x-queue-type': 'quorum' } }));
    const definitions = JSON.stringify({
      queues,
      parameters: [{ component: 'shovel', name: 'onward', value }],
    });
    const shop = clusterShop({
      billing: { to: 'mid' },
      lifecycle: { within: '10s' },
      faults: [{ rollingRestart: {}, when: busy }],
    });
    shop.system.definitions = 'definitions.json';
    const { report, folder } = await run(shop, { broker: '', files: { 'definitions.json': definitions } });
    expectPassAsWitnessed({ report, ...witnessOf(join(folder, 'out'), 300) });
    expect(report.components['shovel:onward'].sent).to.be.at.least(300);
  });

  it('is explored with the faults on nodes', async () => {
    const skip = exploredKinds.filter((kind) => kind !== 'killNode');
    const cwd = scenarioFolder(
      clusterShop({ billing: { flaw: 'no confirms' }, workload: orders(20), explore: { skip } }),
    );
    const { code, stdout, stderr } = await eventsim(
      ['explore', 'scenario.yaml', '--json', '--budget', '3m', '--repeats', '0'],
      { cwd },
    );
    expect(code, stderr).to.equal(1);
    const { findings, matrix } = JSON.parse(stdout);
    expect(findings.map(({ cause }) => cause)).to.deep.equal([
      'Events are lost in billing when a node of the cluster fails: publish never confirmed',
    ]);
    expect(matrix).to.deep.include({
      component: 'all',
      fault: 'silent partition',
      result: 'not tried',
      reason: 'explore.skip leaves it out',
    });
  });

  it('runs the example of the guide', async () => {
    const cwd = projectWith('orders');
    const stated = readFileSync(join(cwd, 'cluster.yaml'), 'utf8');
    expect(stated).to.include(blocks.get('docs/guides/cluster.md yaml 1'));
    const { code, stdout } = await startShell('eventsim run cluster.yaml --out out', cwd).done;
    expect([code, linesOf(join(cwd, 'out/scratch/shipped.txt')).length], stdout).to.deep.equal([0, 300]);
    expect(stdout).to.match(/node \d killed at .* orders \d+\.\d s/);
  });

  describe('with a plug-in from a file', () => {
    /** Packs an Erlang application that needs these others, and does nothing of its own. */
    function pluginNeeding(...others) {
      const folder = folderWith();
      const app = 'our_plugin-1.0.0/ebin/our_plugin.app';
      mkdirSync(join(folder, dirname(app)), { recursive: true });
      const needs = `{applications, [kernel, stdlib, rabbit, ${others.join()}]}`;
      writeFileSync(
        join(folder, app),
        `{application, our_plugin, [{description, ""}, {vsn, "1.0.0"}, {modules, []}, ${needs}]}.`,
      );
      const pack = 'zip:create("our_plugin-1.0.0.ez", ["our_plugin-1.0.0"]), halt().';
      execFileSync('erl', ['-noshell', '-eval', pack], {
        cwd: folder,
        env: { PATH: installation().path, HOME: folder },
      });
      return join(folder, 'our_plugin-1.0.0.ez');
    }
    const definitions = JSON.stringify({ exchanges: [{ name: 'dice', type: 'x-random' }] });
    function runWith(plugin) {
      const shop = clusterShop({ broker: { nodes: 1, plugins: [plugin] }, workload: orders(10) });
      return run(
        { ...shop, system: { ...shop.system, definitions: 'definitions.json' } },
        { broker: '', files: { 'definitions.json': definitions } },
      );
    }

    it('has the type of exchange that the plug-in brings', async () => {
      expect((await runWith(pluginNeeding('rabbitmq_random_exchange'))).report.verdict).to.equal('pass');
    });

    it("gives exit 2 and the node's reason if the plug-in can't start", async () => {
      const { code, stderr } = await runWith(pluginNeeding('not_there'));
      expect([code, /our_plugin/.test(stderr), /not_there/.test(stderr)], stderr).to.deep.equal([
        2,
        true,
        true,
      ]);
    });
  });

  it("gives exit 2 and the node's reason if it can't form", async () => {
    const { code, stderr } = await run(clusterShop({ broker: { settings: { consumer_timeuot: 5000 } } }), {
      broker: '',
    });
    expect(code).to.equal(2);
    expect(stderr)
      .to.match(/Node \d of the cluster .* exited/)
      .and.match(/consumer_timeuot[^]*consumer_timeout/);
  });

  for (const [signal, exitCode] of [
    ['SIGINT', 130],
    ['SIGKILL', null],
  ]) {
    it(`leaves no process, port or folder after a ${signal} in the middle of faults`, async () => {
      const faults = [
        {
          together: [
            { pauseNode: { node: 1 } },
            { partition: { node: 2 } },
            { exec: { command: 'echo "$AMQP_NODES" > nodes.txt' }, at: '1s' },
          ],
          when: busy,
          for: '5min',
        },
      ];
      const [cwd, temporary] = [scenarioFolder(clusterShop({ faults })), folderWith()];
      const { child, done } = startEventsim(['run', 'scenario.yaml', '--out', 'out'], {
        cwd,
        env: { TMPDIR: temporary },
      });
      await eventually(
        () => existsSync(join(cwd, 'nodes.txt')) && linesOf(join(cwd, 'nodes.txt')).length > 0,
        120_000,
      );
      const pids = descendantsOf(child.pid);
      expect(pids.length).to.be.above(12);
      child.kill(signal);
      expect((await done).code).to.equal(exitCode);
      await eventually(() => !pids.some(isAlive) && readdirSync(temporary).length === 0);
      for (const address of linesOf(join(cwd, 'nodes.txt'))[0].split(',')) {
        const socket = connect(Number(address.split(':')[1]), '127.0.0.1');
        const error = await new Promise((resolve) => socket.on('error', resolve).on('connect', resolve));
        expect(error?.code).to.equal('ECONNREFUSED');
      }
    });
  }
});
