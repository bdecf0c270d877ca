// The broker that a run starts through testcontainers, and the demo of compose/, on a real engine.
import { existsSync } from 'node:fs';
import { get } from 'node:http';
import { once } from 'node:events';
import { delimiter, dirname, join } from 'node:path';
import { expect } from 'chai';
import { sleep } from '#dist/base/clock.js';
import { eventually, hops, orders, scenarioFolder, worker } from '../support/cli.js';
import { startEngine, withLibraries } from '../support/engine.js';
import { folderWith, linesOf, root } from '../support/files.js';
import { importRabbitMqImage, shellTools } from '../support/images.js';
import { program } from '../support/programs.js';

describe('on a container engine', function () {
  this.timeout(900_000);
  let engine;
  before(async () => {
    engine = await startEngine();
    await importRabbitMqImage(engine, 'rabbitmq:4.2-management');
  });
  after(() => engine?.stop());

  describe('a run that finds no RabbitMQ installed', () => {
    const definitions = {
      exchanges: [
        { name: 'shards', type: 'x-consistent-hash' },
        { name: 'lottery', type: 'x-random' },
      ],
    };
    function start(faults, plugins = ['rabbitmq_random_exchange'], parameters = []) {
      const from = parameters.length > 0 ? 'out' : 'in';
      const cwd = scenarioFolder(
        {
          system: { definitions: 'definitions.json', broker: { plugins } },
          components: {
            sink: worker({ from, witness: true }, { adapter: 'proxy', restart: '1s', acks: 'late' }),
          },
          workload: orders(50),
          lifecycle: { key: 'body.id', endsAt: ['sink'], within: '2s' },
          faults,
        },
        { 'definitions.json': JSON.stringify({ ...definitions, parameters }) },
      );
      const PATH = process.env.PATH.split(delimiter).filter(
        (folder) => !existsSync(join(folder, 'rabbitmq-server')),
      );
      const env = { PATH: PATH.join(delimiter), EVENTSIM_CACHE_DIR: folderWith() };
      return {
        cwd,
        ...engine.startEventsim(['run', 'scenario.yaml', '--json', '--out', 'out'], { cwd, env }),
      };
    }
    afterEach(() =>
      eventually(
        () =>
          engine.contents().then(
            ({ length }) => length === 0,
            () => false,
          ),
        90_000,
      ),
    );

    for (const how of ['stop', 'kill'])
      it(`starts one with its plug-ins, which keeps its messages through a ${how}`, async () => {
        const { cwd, done } = start([
          { pause: { component: 'sink' }, at: '0s', for: '3s' },
          { restartBroker: { how }, at: '2s' },
        ]);
        const { code, stdout, stderr } = await done;
        expect(stderr).to.include('Starting RabbitMQ in a container');
        expect(code, stdout + stderr).to.equal(0);
        expect(JSON.parse(stdout).faults.map(({ fired }) => fired)).to.deep.equal([1, 1]);
        expect(new Set(linesOf(join(cwd, 'witness.txt'))).size).to.equal(50);
      });

    it('follows events through a shovel in it, also after a restart', async () => {
      const value = { 'src-uri': 'amqp://', 'src-queue': 'in', 'dest-uri': 'amqp://', 'dest-queue': 'out' };
      const { cwd, done } = start(
        [{ drop: { from: 'shovel:east', count: 2 } }, { restartBroker: { how: 'stop' }, at: '100ms' }],
        ['rabbitmq_random_exchange'],
        [{ component: 'shovel', name: 'east', value }],
      );
      const { code, stdout, stderr } = await done;
      expect(code, stdout + stderr).to.equal(1);
      const { losses, lifecycles } = JSON.parse(stdout);
      expect(hops(losses)).to.deep.equal([['shovel:east', 'sink', 'drop', 2]]);
      expect([lifecycles.succeeded, new Set(linesOf(join(cwd, 'witness.txt'))).size]).to.deep.equal([48, 48]);
    });

    it('publishes it only on loopback, and has it removed after a SIGKILL', async () => {
      const { child, output } = start([{ pause: { component: 'sink' }, for: '4min' }]);
      await eventually(() => output.stderr.includes('Sending'), 200_000);
      const [{ Ports }] = await engine.api.listContainers();
      expect(Ports.map(({ IP }) => IP)).to.deep.equal(['127.0.0.1', '127.0.0.1']);
      child.kill('SIGKILL');
    });

    it('names a plug-in that the image lacks', async () => {
      const { code, stderr } = await start([], ['rabbitmq_delayed_message_exchange']).done;
      expect(
        [code, stderr.includes('has no plug-in rabbitmq_delayed_message_exchange')],
        stderr,
      ).to.deep.equal([2, true]);
    });
  });

  it('the demo builds, and all its services but Grafana become healthy and feed Prometheus', async () => {
    await engine.api.getImage('rabbitmq:4.2-management').tag({ repo: 'rabbitmq', tag: '4.2.5-management' });
    const modules = join(root, 'node_modules');
    await engine.importImage('node:22.22.0-bookworm-slim', {
      paths: [...shellTools(), ...withLibraries(process.execPath)],
      // There is no registry, so `npm ci` unpacks this checkout's packages, and `npm prune` does nothing.
      files: { '/bin/npm': '#!/bin/sh\n[ "$1" != ci ] || cp -a /packages node_modules' },
      copies: { '/packages': modules },
      changes: [`ENV PATH=${dirname(process.execPath)}:/usr/bin:/bin`],
    });
    const prometheus = program('prometheus');
    await engine.importImage('prom/prometheus:v3.5.0', {
      paths: withLibraries(prometheus, 'wget'),
      changes: ['ENV PATH=/usr/bin:/bin', `ENTRYPOINT ["${prometheus}"]`],
    });
    const compose = (...args) => engine.compose(args, { cwd: join(root, 'compose'), timeout: 800_000 });
    // podman runs health checks from systemd's timers, and here it has none.
    let isOver = false;
    const checking = eventually(async () => {
      for (const { Id } of await engine.api.listContainers().catch(() => [])) {
        const path = `/v5.0.0/libpod/containers/${Id}/healthcheck`;
        await once(get({ socketPath: engine.socket, path }), 'response').then(([answer]) => answer.resume());
      }
      if (!isOver) await sleep(3000);
      return isOver;
    }, 850_000);
    try {
      await compose('up', '--wait', 'rabbitmq', 'tool', 'console', 'prometheus');
      const query = encodeURIComponent('count(up == 1) == 2 and sum(eventsim_lifecycles_total) > 0');
      const ask = `fetch('http://127.0.0.1:9090/api/v1/query?query=${query}').then((r) => r.json()).then(({ data }) => process.exit(1 - data.result.length))`;
      await eventually(async () => (await engine.startNode(['-e', ask]).done).code === 0, 200_000);
    } catch (error) {
      throw new Error((await compose('logs', '--tail', '20')).stdout, { cause: error });
    } finally {
      isOver = true;
      await checking;
      await compose('down', '--volumes');
    }
  });
});
