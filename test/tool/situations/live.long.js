import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { stringify } from 'yaml';
import { withTimeout } from '#dist/base/clock.js';
import { loadSettings } from '#dist/runtime/settings.js';
import { encode } from '#dist/schemas/codec.js';
import { defaultMetamodel } from '#dist/schemas/model/default.js';
import { changeReader } from '#dist/tool/situations/live/changes.js';
import { DetectorService } from '#dist/tool/situations/live/service.js';
import { freshBroker, withChannel } from '../../support/broker.js';
import { eventually } from '../../support/cli.js';
import { detect, ruleSet, startDetector } from '../../support/detect.js';
import { runShop, sales } from '../../support/stage.js';
import { startTool } from '../../support/tool.js';

async function heardOn(channel, topic) {
  const heard = [];
  const { queue } = await channel.assertQueue('', { exclusive: true });
  await channel.bindQueue(queue, 'eventsim.situations', topic);
  await channel.consume(queue, ({ content }) => heard.push(JSON.parse(content)), { noAck: true });
  return heard;
}

const publish = (channel, event) =>
  channel.publish('readings', 'any', Buffer.from(JSON.stringify(event)), { persistent: true });

describe('a live detector', () => {
  const started = [];
  const start = async (...args) => started[started.push(await startDetector(...args)) - 1];
  afterEach(() => Promise.all(started.splice(0).map((each) => each.stop())));

  it('takes Graphite over TCP and UDP, notices silence, reloads, and has metrics', async () => {
    const file = {
      inputs: { metrics: { format: 'graphite', tcp: 0, udp: 0, path: 'servers.{host}.{metric*}' } },
      rules: {
        total: { window: { length: 99 }, values: { sum: 'sum(value)' } },
        gone: { by: ['host', 'tags.rack'], window: { silent: '1s' } },
      },
    };
    const { ports, found, cwd, output, metrics } = await start(file, { args: ['--metrics-port', '0'] });
    const socket = connect(ports.metrics.tcp, '127.0.0.1');
    socket.write('servers.a.cpu.user;rack=7 1');
    await sleep(50);
    socket.end('0 -1\nnonsense\n');
    await eventually(() => found().some(({ situation }) => situation === 'gone'));
    expect(found().at(-1)).to.deep.include({ phase: 'begin', key: { host: 'a', rack: '7' } });

    writeFileSync(join(cwd, 'rules.yaml'), 'rules: 7');
    await eventually(() => output.stderr.includes('the rules stay as they were'));
    writeFileSync(
      join(cwd, 'rules.yaml'),
      stringify({ ...file, rules: { ...file.rules, big: { where: 'value > 1' } } }),
    );
    await eventually(() => output.stderr.includes('reloaded'));
    const udp = createSocket('udp4');
    udp.send('servers.a.cpu.user;rack=7 5 -1\n', ports.metrics.udp, '127.0.0.1', () => udp.close());
    await eventually(() => found().length >= 5);
    expect(
      found()
        .slice(2, 5)
        .map(({ situation, phase, values }) => values.sum ?? `${situation} ${phase}`),
    ).to.deep.equal([15, 'gone end', 'big whole']);
    expect(await (await fetch(new URL('/metrics', metrics))).text())
      .to.match(/unused_total{.*malformed.*} 1\n/)
      .and.match(/situations_total{.*"total".*} 2\n/);
  });

  it('loses no situation to SIGKILLs, and repeats one only with its id', async () => {
    const url = await freshBroker();
    const file = {
      name: 'rules',
      detection: 'guaranteed',
      lateness: '1min',
      inputs: { events: { exchange: 'readings' } },
      rules: {
        sums: { by: 'k', window: { tumbling: '50s' }, values: { sum: 'sum(n)', count: 'count()' } },
        pairs: { by: 'k', pattern: ['n % 100 == 1', 'n % 100 == 71'] },
      },
    };
    const events = Array.from({ length: 12_000 }, (_, n) => ({ n, k: n % 7, time: 1e12 + n * 100 }));
    const expected = detect(file, events);
    let detector = await start(file, { args: ['--broker', url] });
    await withChannel(url, async (channel) => {
      const heard = await heardOn(channel, '#');
      for (let from = 0; from < events.length; from += 3000) {
        const before = detector.found().length;
        for (const event of events.slice(from, from + 3000)) publish(channel, event);
        await eventually(() => detector.found().length > before);
        await detector.stop('SIGKILL');
        detector = await start(file, { args: ['--broker', url], cwd: detector.cwd });
      }
      publish(channel, { time: 1.1e12 });
      await eventually(() => new Set(heard.map(({ id }) => id)).size >= expected.length);
      const told = (all) => [
        ...new Set(all.map(({ id, key, values, time }) => JSON.stringify([id, key, values, time]))),
      ];
      expect(told(heard)).to.have.members(told(expected));
    });
  });

  describe('with a second one on its folder', () => {
    const file = {
      inputs: { events: { exchange: 'readings' } },
      rules: { total: { window: { length: 99 }, values: { sum: 'sum(n)' } } },
    };
    let url, first;
    const startAnother = () => start(file, { args: ['--broker', url], cwd: first.cwd });
    async function sumAfter(detector, n) {
      const before = detector.found().length;
      await withChannel(url, (channel) => (publish(channel, { n }), channel.waitForConfirms()));
      await eventually(() => detector.found().length > before);
      return detector.found().at(-1).values.sum;
    }
    beforeEach(async () => {
      first = await start(file, { args: ['--broker', (url = await freshBroker())] });
      await sumAfter(first, 1);
    });

    it('keeps its state, and the second is refused', async () => {
      expect(await startAnother().catch(({ message }) => message)).to.match(/Another detector .* --data-dir/);
      await sumAfter(first, 2);
      await first.stop('SIGKILL');
      const next = await startAnother();
      await sumAfter(next, 4);
      await eventually(() => next.found().at(-1).values.sum === 7);
    });

    it('stops, if it stood still for so long that the second took it for dead', async () => {
      process.kill(first.pid, 'SIGSTOP');
      await startAnother().finally(() => process.kill(first.pid, 'SIGCONT'));
      await eventually(() => first.output.stderr.includes('it has lost the lock'));
      expect(await first.stop(0)).to.include({ code: 2 });
    });
  });

  it('feeds another detector, and shows a situation in the model while it lasts', async () => {
    const url = await freshBroker();
    const tool = await startTool(url);
    started.push(tool);
    const args = ['--broker', url];
    await start(
      {
        name: 'edge',
        system: { name: 'plant' },
        inputs: { events: { exchange: 'readings' } },
        rules: { hot: { by: 'host', window: { holds: 'cpu > 90' } } },
      },
      { args },
    );
    const centre = await start(
      {
        name: 'centre',
        inputs: {
          edge: { exchange: 'eventsim.situations', topic: 'edge.hot.begin' },
          model: { format: 'changes', topic: 'Situation.*' },
        },
        rules: {
          many: {
            from: 'edge',
            window: { sliding: '1h' },
            values: { hosts: 'distinct(key.host)' },
            having: 'hosts > 1',
          },
          changed: { from: 'model', values: { op: 'op', host: 'element.key.host' } },
        },
      },
      { args },
    );
    const told = () => centre.found().map(({ values }) => Object.values(values).join(' '));
    await withChannel(url, async (channel) => {
      for (const host of ['a', 'b']) publish(channel, { host, cpu: 99 });
      await eventually(() => told().length === 3);
      publish(channel, { host: 'a', cpu: 1 });
      await eventually(() => told().length === 4);
    });
    expect(told()).to.have.members(['2', 'add a', 'add b', 'remove a']);
  });

  it("takes no change of another run for a malformed line, whatever that run's classes are", () => {
    const change = { system: 's', systemVersion: '1', op: 'add', cause: 'mutation', id: 'a', version: 1 };
    const element = { metamodel: defaultMetamodel.label, class: 'Other', payload: Buffer.alloc(0) };
    const content = encode('Change', { ...change, ...element, run: 'theirs', sequence: 1, timeMs: 0 });
    expect(['ours', 'theirs'].map((run) => changeReader([], run)(content))).to.deep.equal(['', 'no change']);
  });

  it('says at the end of a run that it could not catch up, if its broker has stopped answering', async () => {
    const address = new URL(await freshBroker());
    const { port, hostname } = address;
    const sockets = [];
    const relay = createServer((client) => {
      const upstream = connect(Number(port), hostname);
      sockets.push(...[client, upstream].map((socket) => socket.on('error', () => {})));
      client.pipe(upstream).pipe(client);
    });
    await once(relay.listen(0, '127.0.0.1'), 'listening');
    address.port = relay.address().port;
    const errors = [];
    const service = new DetectorService({
      set: ruleSet({ inputs: { events: { exchange: 'readings' } }, rules: { any: { where: 'true' } } }),
      settings: { ...loadSettings(), brokerUrl: address.href, testbed: 'run' },
      log: { warn() {} },
      onSituation() {},
      onError: ({ message }) => errors.push(message),
    });
    try {
      await service.start();
      for (const socket of sockets) socket.unpipe();
      await withTimeout(service.stop(), 30_000, 'Stopping');
      expect(errors).to.deep.equal(['The detector could not catch up with its inputs.']);
    } finally {
      relay.close();
      for (const socket of sockets) socket.destroy();
    }
  });
});

describe('a scenario with situations', () => {
  // The sink is stopped for good, and what it leaves in its queue is not what these tests are about.
  const sinkStaysAway = 'lifecycles.lost <= 600';
  const rules = (more) => ({
    'rules.yaml': stringify({
      inputs: { model: { format: 'changes', topic: 'Machine.*' } },
      rules: {
        died: { where: "op == 'remove'", lasts: '1min' },
        never: { where: "op == 'other'" },
        ...more,
      },
    }),
  });

  it('expects one, forbids one, and starts an action on one', async () => {
    const { report, code } = await runShop(
      {
        situations: 'rules.yaml',
        workload: sales(600),
        faults: [
          { at: '500ms', stop: { component: 'sink' } },
          { when: 'situations.died.active > 0', scale: { component: 'billing', instances: 2 } },
        ],
        expect: [
          sinkStaysAway,
          'situations.died.count > 0',
          'situations.never.count == 0',
          'situations.died.count == 0',
        ],
      },
      { files: rules() },
    );
    expect([code, ...report.expectations.slice(-3).map(({ result }) => result)]).to.deep.equal([
      1,
      'pass',
      'pass',
      'fail',
    ]);
    expect(report.detected[0].fromMs).to.be.within(400, report.faults[1].windows[0].fromMs);
  });

  it('does not pass on a rule that could never be evaluated', async () => {
    const { report } = await runShop(
      {
        situations: 'rules.yaml',
        faults: [{ at: '200ms', stop: { component: 'sink' } }],
        expect: [sinkStaysAway, 'situations.typo.count == 0'],
      },
      { files: rules({ typo: { where: "element.staus == 'down'" } }) },
    );
    expect(report.verdict).to.equal('inconclusive');
    expect(JSON.stringify(report)).to.include('could never be evaluated');
  });
});
