import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { judgeRecording } from '#dist/simulation/analysis/judge-recording.js';
import { Supervisor } from '#dist/simulation/testbed/processes/supervisor.js';
import { freshBroker, withChannel } from '../support/broker.js';
import { eventsim, eventually, orders, run, scenarioFolder, startEventsim, worker } from '../support/cli.js';
import { fixture, folderWith, linesOf } from '../support/files.js';
import { descendantsOf, freePort, isAlive } from '../support/processes.js';

const lifecycle = { key: 'body.id', endsAt: 'sink' };
const sink = worker({ from: 'in', witness: true });

describe('starting a system', () => {
  it('gives exit 2 and the end of the log for a component that crashes, and hides the password in it', async () => {
    const command = 'echo "cannot reach $AMQP_URL"; echo "bad config" >&2; exit 7';
    const { code, stderr, stdout } = await run({
      components: { sink, broken: { command, adapter: 'node', restart: '1ms' } },
      workload: orders(1),
      lifecycle,
    });
    expect([code, stdout]).to.deep.equal([2, '']);
    expect(stderr).to.match(
      /broken-1 exited with code 7 at start.*\n {2}\| cannot reach amqp:\/\/guest:\*\*\*@.*\n {2}\| bad config/,
    );
    expect(stderr).not.to.include('guest:guest');
  });

  const refusals = [
    [
      'a job that crashes',
      { components: { sink, feed: { command: 'echo oops; exit 1', adapter: 'node', job: true } } },
      /feed-1 exited with code 1 at start.*\n.*oops/,
    ],
    [
      'a component that never gets ready',
      { components: { sink: { command: 'sleep 60', adapter: 'node', readyWithin: '300ms' } } },
      /not been seen consuming/,
    ],
    [
      'a line that is never logged',
      { components: { sink: { ...sink, ready: { log: 'up' }, readyWithin: '300ms' } } },
      /not logged "up"\. A program may buffer output/,
    ],
    [
      'a mistyped command',
      { components: { sink: { command: 'pyhton sink.py' } } },
      /not found\nCorrect system.components.sink.command/,
    ],
    [
      'a program that ignores $AMQP_URL',
      { components: { sink: { command: 'echo pika.exceptions.AMQPConnectionError; exit 1' } } },
      /AMQPConnectionError\nIf it could not reach the broker, .* \$AMQP_URL.* system.listen/,
    ],
    [
      'a producer that is not a job',
      { components: { sink, feed: { command: 'true' } } },
      /feed-1 exited with code 0 at start.*\n.*`job: true`/,
    ],
    [
      'a setup that fails',
      { setup: 'echo no database; false' },
      /system.setup exited with code 1.*\n.*no database/,
    ],
    [
      'a queue that does not exist',
      { workload: orders(1, { to: { queue: 'inn' } }) },
      /"inn", which does not exist. Did you mean "in"/,
    ],
  ];
  for (const [name, changes, message] of refusals) {
    it(`gives exit 2 for ${name}`, async () => {
      const { code, stderr } = await run({
        components: { sink },
        workload: orders(1),
        lifecycle,
        ...changes,
      });
      expect(stderr).to.match(message);
      expect(code).to.equal(2);
    });
  }

  it('counts an instance as back, though its next start was killed before it was ready', async () => {
    // Its first start is quick, its second never gets ready, and its third takes 2 s.
    const starting =
      'if [ -f second ]; then sleep 2; elif [ -f first ]; then touch second; sleep 600; fi; touch first';
    const slow = { ...sink, command: `${starting}; ${sink.command}`, restart: '1ms' };
    const kill = { kill: { component: 'sink' } };
    const secondStart = { exec: { command: 'until [ -f second ]; do sleep 0.05; done' } };
    const { report } = await run({
      components: { sink: slow },
      workload: orders(20, { rate: '10/s' }),
      lifecycle: { ...lifecycle, within: '5s' },
      faults: [{ sequence: [kill, secondStart, kill], at: '200ms' }],
    });
    const [first, second] = report.faults
      .flatMap(({ kills = [] }) => kills)
      .map(({ recoveryMs }) => recoveryMs);
    expect(second).to.be.above(2000);
    expect(first).to.be.above(second);
  });

  it('waits for a log line, an HTTP answer and a command before it sends anything', async () => {
    const port = await freePort();
    const after = (name, then) => `sleep 2; echo ${name} >> witness.txt; ${then}`;
    const serve = `node -e "http.createServer((_, response) => response.end()).listen(${port}, '127.0.0.1')"`;
    for (const [name, then, ready] of [
      ['log', 'echo listening; sleep 60', { log: 'listening' }],
      ['http', serve, { http: `http://127.0.0.1:${port}/` }],
      ['command', 'touch up; sleep 60', { command: 'test -f up' }],
    ]) {
      const slow = { command: after(name, then), adapter: 'node', ready };
      const { witness } = await run({ components: { sink, slow }, workload: orders(1), lifecycle });
      expect(witness).to.deep.equal([name, 'order-1']);
    }
  });

  it('hands the broker to commands, and sends the stated properties', async () => {
    const broker = await freshBroker();
    const { port } = new URL(broker);
    const components = { sink: worker({ from: 'out', queues: { in: {} } }) };
    const properties = { messageId: '${body.id}', priority: 3, headers: { tenant: 't-${n}', attempt: 1 } };
    const setup = "echo '${AMQP_HOST}' ${AMQP_PORT} > witness.txt";
    const { witness } = await run(
      { components, setup, workload: orders(1, { properties }), lifecycle },
      { broker },
    );
    expect(witness).to.deep.equal([`127.0.0.1 ${port}`]);
    const message = await withChannel(broker, (channel) => channel.get('in'));
    expect(message.content.toString()).to.equal('{"id":"order-1","n":1}');
    expect(message.properties).to.include({ messageId: 'order-1', priority: 3, deliveryMode: 2 });
    expect(message.properties.headers).to.include({ tenant: 't-1', attempt: 1 });
  });

  it('never prints the password of a broker that it cannot reach or make sense of', async () => {
    const cwd = scenarioFolder({ components: { sink }, workload: orders(1), lifecycle });
    const { host } = new URL(await freshBroker());
    for (const broker of [
      `amqp://guest:s3cr%65t@${host}`,
      `amqp://guest:s3cret#/@${host}`,
      `amqp//guest:s3cret@${host}`,
    ]) {
      const { code, stdout, stderr } = await eventsim(['run', 'scenario.yaml', '--broker', broker], { cwd });
      expect(code).to.equal(2);
      expect(stdout + stderr)
        .to.match(/broker/i)
        .and.not.match(/s3cr/);
    }
  });

  it('says what to type when there is no broker to be had', async () => {
    const cwd = scenarioFolder({ components: { sink }, workload: orders(1), lifecycle });
    const env = {
      PATH: folderWith(),
      EVENTSIM_CACHE_DIR: folderWith(),
      DOCKER_HOST: `unix://${join(cwd, 'none.sock')}`,
    };
    const { code, stderr } = await eventsim(['run', 'scenario.yaml'], { cwd, env });
    expect(stderr).to.match(/There is no RabbitMQ to run on.*\n\n {2}(sudo apt-get|brew) install rabbitmq/);
    expect(code).to.equal(2);
  });
});

describe('a supervisor that is gone', () => {
  it('says so of a process that it is asked to start', async () => {
    const supervisor = new Supervisor();
    await supervisor.close();
    const cwd = folderWith();
    const child = supervisor.spawn({
      command: 'true',
      args: [],
      cwd,
      env: {},
      log: join(cwd, 'log'),
      graceMs: 0,
    });
    expect(await child.exited).to.include({ error: 'the supervisor is gone' });
  }).timeout(20_000);
});

describe('a recording', () => {
  it('is judged the same again, with no broker', async () => {
    const { report, folder } = await run({
      components: { sink },
      workload: orders(30),
      lifecycle,
      faults: [{ drop: { to: 'sink', count: 2 } }],
    });
    expect(JSON.parse(readFileSync(join(folder, 'out/report.json'), 'utf8'))).to.deep.equal(report);
    expect(await judgeRecording(report.recording)).to.deep.equal(report);
    expect(readFileSync(join(folder, 'out/observations.avro'), 'latin1').slice(0, 4)).to.equal('Obj\u0001');
  });
});

describe('the end of a run', () => {
  async function interrupted(signal, flags) {
    const stubborn = { command: `trap '' TERM; sleep 600 & node "${fixture('worker.js')}"` };
    const cwd = scenarioFolder({
      components: { sink: { ...sink, ...stubborn } },
      workload: orders(100_000),
      lifecycle,
    });
    const temporary = folderWith();
    const { child, done } = startEventsim(['run', 'scenario.yaml', ...flags], {
      cwd,
      env: { TMPDIR: temporary },
    });
    await eventually(() => linesOf(join(cwd, 'witness.txt')).length > 0, 240_000);
    const pids = descendantsOf(child.pid);
    expect(pids.length).to.be.at.least(4);
    child.kill(signal);
    return { ...(await done), pids, temporary };
  }

  it('leaves out an outage that begins while the system is being stopped', async () => {
    const { report, folder } = await run({
      components: { sink: { ...sink, command: `exec node "${fixture('parting-worker.js')}"` } },
      workload: orders(5),
      lifecycle,
    });
    expect(linesOf(join(folder, 'parted.txt'))).to.deep.equal(['deleted']);
    expect(report.verdict).to.equal('pass');
    expect(report.findings.filter(({ at }) => at === 'the broker')).to.deep.equal([]);
  });

  it('leaves nothing running after Ctrl-C, the private broker included', async () => {
    const { code, pids, temporary } = await interrupted('SIGINT', []);
    expect(code).to.equal(130);
    await eventually(() => !pids.some(isAlive), 2000);
    expect(readdirSync(temporary)).to.deep.equal([]);
  });

  it('leaves nothing running even after a SIGKILL of the Simulation', async () => {
    const { pids, temporary } = await interrupted('SIGKILL', ['--broker', await freshBroker()]);
    await eventually(() => !pids.some(isAlive) && readdirSync(temporary).length === 0);
  });
});
