import { once } from 'node:events';
import { readdirSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import amqp from 'amqplib';
import { expect } from 'chai';
import { freshBroker, withChannel } from '../support/broker.js';
import { eventually, orders, run, scenarioFolder, startEventsim, worker } from '../support/cli.js';
import { folderWith, linesOf } from '../support/files.js';
import { descendantsOf, isAlive } from '../support/processes.js';
import { startTool } from '../support/tool.js';

async function startBroker() {
  const temporary = folderWith({});
  const started = startEventsim(['broker', '--json'], { env: { TMPDIR: temporary }, timeout: 900_000 });
  await eventually(() => started.output.stdout.includes('\n'), 120_000);
  const { url } = JSON.parse(started.output.stdout.split('\n')[0]);
  const { port } = new URL(url);
  const folders = () => [
    ...readdirSync(temporary),
    ...readdirSync('/tmp').filter((name) => name.startsWith(`eventsim-broker-${port}-`)),
  ];
  return { ...started, url, port, folders };
}

const shop = (rest = {}) => ({
  components: { sink: worker({ from: 'in', witness: true }) },
  workload: orders(10),
  lifecycle: { key: 'body.id', endsAt: ['sink'] },
  ...rest,
});

/** Starts a run that goes on until its folder has the file `go`, and waits until its events have arrived. */
async function startLongRun(url) {
  const cwd = scenarioFolder(
    shop({ faults: [{ exec: { command: 'until [ -e go ]; do sleep 0.1; done', timeout: '4min' } }] }),
  );
  const started = startEventsim(['run', 'scenario.yaml', '--json', '--broker', url], { cwd });
  await eventually(() => linesOf(join(cwd, 'witness.txt')).length === 10, 60_000);
  return { ...started, finish: () => (writeFileSync(join(cwd, 'go'), ''), started.done) };
}

const depthOf = (url, queue) =>
  withChannel(
    url,
    async (channel) => (await channel.on('error', () => {}).checkQueue(queue)).messageCount,
  ).catch((error) => (error.code === 404 ? 'absent' : Promise.reject(error)));

const ownStart = 'Starting a private RabbitMQ';

describe('eventsim broker', () => {
  let broker;
  before(async () => (broker = await startBroker()));
  const stop = () => (broker.child.kill(), broker.done);
  after(stop);

  it("gives each run an empty vhost, sets its policies, and leaves a subscriber's queue alone", async () => {
    await withChannel(broker.url, async (channel) => {
      await channel.assertExchange('eventsim.changes', 'topic');
      await channel.assertQueue('alerts');
      await channel.bindQueue('alerts', 'eventsim.changes', 'none');
      channel.sendToQueue('alerts', Buffer.from('kept'));
      await channel.waitForConfirms();
    });
    const policies = [{ name: 'short', pattern: '^unread$', definition: { 'max-length': 4 } }];
    const components = { sink: worker({ from: 'other', queues: { unread: {} } }) };
    const workload = orders(10, { to: { queue: 'unread' } });
    const first = await run(shop({ components, workload, system: { definitions: { policies } } }), {
      broker: broker.url,
    });
    expect(first.report.notes).to.deep.equal(['Nobody reads the 4 messages in queue "unread".']);

    const sink = worker({ from: 'unread', witness: true });
    const second = await run(shop({ components: { sink }, workload }), { broker: broker.url });
    expect([second.code, second.witness.length]).to.deep.equal([0, 10]);
    expect(first.stderr + second.stderr).not.to.include(ownStart);
    expect([await depthOf(broker.url, 'unread'), await depthOf(broker.url, 'alerts')]).to.deep.equal([
      'absent',
      1,
    ]);
    await withChannel(broker.url, (channel) => channel.deleteQueue('alerts'));
  });

  it('lets a run purge and restart it, and a Tool there outlasts that', async () => {
    const tool = await startTool(broker.url);
    try {
      const faults = [
        { purgeQueue: { queue: 'idle' } },
        { restartBroker: {}, when: 'lifecycles.succeeded >= 1' },
      ];
      const sink = worker({ from: 'in', queues: { idle: {} } }, { restart: '500ms', acks: 'late' });
      const { report, stderr } = await run(
        shop({ components: { sink }, workload: orders(10, { rate: '2/s' }), faults }),
        { broker: broker.url },
      );
      expect(report.faults.map(({ kind, refusals }) => [kind, refusals])).to.deep.equal([
        ['purgeQueue', []],
        ['restartBroker', []],
      ]);
      expect(report.faults[1].fired).to.equal(1);
      expect(stderr).to.include('also cuts off the Tool').and.not.include(ownStart);
      const later = await run(shop({ system: { name: 'later' } }), { broker: broker.url });
      expect(later.code, later.stderr).to.equal(0);
      await eventually(async () =>
        JSON.stringify((await tool.call('GET', '/snapshot')).body).includes('"later"'),
      );
    } finally {
      await tool.stop();
    }
  });

  it('sends a second run to a broker of its own, and is cleared after the first is killed', async () => {
    const first = await startLongRun(broker.url);
    const second = await run(shop(), { broker: broker.url });
    expect([second.code, second.witness.length]).to.deep.equal([0, 10]);
    expect(second.stderr).to.include('another run is using it').and.include(ownStart);
    first.child.kill('SIGKILL');
    await first.done;
    const third = await run(shop(), { broker: broker.url });
    expect([third.code, third.stderr.includes(ownStart)]).to.deep.equal([0, false]);
  });

  it('gives no pass to a run that an application joins, and then keeps runs off its queue', async () => {
    const first = await startLongRun(broker.url);
    const application = await amqp.connect(broker.url);
    await (await application.createChannel()).consume('in', () => {});
    const { code, stdout } = await first.finish();
    expect(code).to.equal(3);
    expect(JSON.parse(stdout).reasons.join()).to.include('another program is reading the queue "in"');
    await application.close();

    await withChannel(
      broker.url,
      (channel) => (channel.sendToQueue('in', Buffer.from('kept')), channel.waitForConfirms()),
    );
    const second = await run(shop(), { broker: broker.url });
    expect([second.code, await depthOf(broker.url, 'in')]).to.deep.equal([0, 1]);
    expect(second.stderr).to.include('an application has the queue "in" there');
    await withChannel(broker.url, (channel) => channel.deleteQueue('in'));
  });

  it('is not private through a tunnel, and neither is another broker on loopback', async () => {
    const tunnel = createServer((socket) => socket.pipe(connect(broker.port, '127.0.0.1')).pipe(socket));
    await once(tunnel.listen(0, '127.0.0.1').unref(), 'listening');
    const other = `amqp://${new URL(await freshBroker()).host}`;
    for (const url of [`amqp://127.0.0.1:${tunnel.address().port}`, other, `${broker.url}/shop`]) {
      const { code, stderr } = await run(shop({ faults: [{ purgeQueue: { queue: 'in' } }] }), {
        broker: url,
      });
      expect([code, stderr.includes('--allow-destructive')], url).to.deep.equal([2, true]);
    }
    tunnel.close();
  });

  it('stops at SIGTERM with nothing left, and a run on it then has no verdict', async () => {
    const running = await startLongRun(broker.url);
    const pids = descendantsOf(broker.child.pid);
    broker.child.kill('SIGTERM');
    expect((await broker.done).code).to.equal(0);
    expect(broker.folders()).to.deep.equal([]);
    await eventually(() => !pids.some(isAlive));
    const { code, stderr } = await running.done;
    expect([code, stderr.includes('`eventsim broker` has stopped')], stderr).to.deep.equal([2, true]);
  });

  it('leaves no process, port or folder after a SIGKILL', async () => {
    await stop();
    broker = await startBroker();
    const pids = descendantsOf(broker.child.pid);
    expect([pids.length > 2, broker.folders().length]).to.deep.equal([true, 2]);
    broker.child.kill('SIGKILL');
    await eventually(() => !pids.some(isAlive) && broker.folders().length === 0);
    const [error] = await once(connect(broker.port, '127.0.0.1'), 'error');
    expect(error.code).to.equal('ECONNREFUSED');
  });
});
