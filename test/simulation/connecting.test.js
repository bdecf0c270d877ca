import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { buildSync } from 'esbuild';
import { freshBroker, withChannel } from '../support/broker.js';
import { orders, run } from '../support/cli.js';
import { fixture, folderWith, root } from '../support/files.js';
import { pathWithPython } from '../support/python.js';
import { sink } from '../support/stage.js';

const scenario = (spec, count = 3) => ({
  components: { sink: spec },
  workload: orders(count),
  lifecycle: { key: 'body.id', endsAt: ['sink'] },
});

async function startOf(script, spec) {
  const files = { 'app.cjs': script };
  const env = { NODE_PATH: join(root, 'node_modules') };
  const { code, stderr } = await run(scenario({ command: 'node app.cjs', env, readyWithin: '3s', ...spec }), {
    files,
  });
  expect(code, stderr).to.equal(2);
  return stderr;
}

const idle = 'setInterval(() => {}, 1000);';
// A client that exits ends the wait by itself, so it can be given all the time that it needs.
const patient = { readyWithin: '1min' };
const wrongPassword = `require('amqplib').connect(process.env.AMQP_URL.replace(':guest@', ':hunter2@'))`;

describe('a client that cannot connect', () => {
  it('is said to have made no attempt if it made none', async () => {
    expect(await startOf(idle))
      .to.include('Its adapter saw no attempt to connect')
      .and.not.include('tried to');
  });

  it('is named as a client of AMQP 1.0', async () => {
    const socket = `require('net').connect(process.env.AMQP_PORT, '127.0.0.1').on('error', () => {})`;
    const stderr = await startOf(`${socket}.write(Buffer.from('414d515003010000', 'hex')); ${idle}`);
    expect(stderr).to.include('sink-1 tried to use the broker, but it speaks AMQP 1.0');
    expect(stderr).not.to.include('no attempt');
  });

  it("has the broker's refusal of its login quoted, though it exits in silence", async () => {
    const stderr = await startOf(`${wrongPassword}.catch(() => process.exit(1))`, patient);
    expect(stderr).to.include('403 ACCESS_REFUSED - Login was refused').and.not.include('hunter2');
  });

  it('is named by the probe too, if its login is refused', async () => {
    const stderr = await startOf(`${wrongPassword}.catch(() => process.exit(1))`, {
      ...patient,
      adapter: 'node',
    });
    expect(stderr).to.include('the broker turned it away. Check its user, its password and its vhost');
  });
});

describe('an amqplib that the probe cannot see', () => {
  it('is named if it is bundled, and the same bundle passes behind the proxy', async () => {
    const outfile = join(folderWith({}), 'bundle.mjs');
    const js = "import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);";
    const options = { bundle: true, platform: 'node', format: 'esm', banner: { js } };
    buildSync({ entryPoints: [fixture('actor.js')], outfile, ...options });
    const bundled = (spec) => run(scenario(sink({ from: 'in' }, { command: `node "${outfile}"`, ...spec })));
    const probed = await bundled({ readyWithin: '3s' });
    expect([probed.code, probed.stderr]).to.satisfy(([code, text]) => code === 2 && /is bundled/.test(text));
    expect((await bundled({ adapter: 'proxy' })).code).to.equal(0);
  });

  it('is named if it is too old', async () => {
    // Before 0.10, a channel kept its consumers in a plain object.
    const script = `
      const { BaseChannel } = require('amqplib-0.10/lib/channel');
      Object.defineProperty(BaseChannel.prototype, 'consumers', { get: () => ({}), set() {} });
      require('amqplib-0.10').connect(process.env.AMQP_URL).then((connection) => connection.createChannel());`;
    expect(await startOf(script, { adapter: 'node' })).to.include('its amqplib is too old for the probe');
  });
});

describe('a client that asks for frames of 4,096 bytes', () => {
  it('gets whole messages through the proxy, in frames that it can read', async () => {
    // amqplib 0.10.0 asks for that size, and refuses a larger frame.
    const script = `
      require('amqplib-0.10').connect(process.env.AMQP_URL).then(async (connection) => {
        const channel = await connection.createChannel();
        await channel.assertQueue('in');
        await channel.consume('in', (message) => {
          require('fs').appendFileSync('witness.txt', connection.connection.frameMax + ' ' + JSON.parse(message.content).pad.length + '\\n');
          channel.ack(message);
        });
      });`;
    const { code, witness, stderr } = await run(
      {
        ...scenario({ command: 'node app.cjs', env: { NODE_PATH: join(root, 'node_modules') } }),
        workload: orders(2, { template: { id: 'order-${n}', pad: 'x'.repeat(20_000) } }),
      },
      { files: { 'app.cjs': script } },
    );
    expect([code, witness], stderr).to.deep.equal([0, ['4096 20000', '4096 20000']]);
  });
});

describe('a component that is told at its start that the home node of its queue is down', () => {
  /** The race in the broker is too rare to wait for, so the program prints RabbitMQ's reply by itself. */
  async function runRefused(times, reply = "NOT_FOUND - home node 'rabbit@localhost' of durable queue 'in'") {
    const { command, ...spec } = sink({ from: 'in' });
    const refusal = `echo >> starts; [ $(wc -l < starts) -gt ${times} ] || { echo "${reply}"; exit 1; }`;
    const { code, folder } = await run({
      ...scenario({ ...spec, command: `${refusal}; exec ${command}` }),
      setup: 'mkdir "$EVENTSIM_SCRATCH/fresh"',
    });
    return { code, starts: readFileSync(join(folder, 'starts'), 'utf8').length };
  }

  it('gets one more start, with an empty scratch folder', async () => {
    expect([await runRefused(1), await runRefused(2)]).to.deep.equal([
      { code: 0, starts: 2 },
      { code: 2, starts: 2 },
    ]);
  });

  it('gets none for another reply', async () => {
    expect(await runRefused(1, "NOT_FOUND - no queue 'in'")).to.deep.equal({ code: 2, starts: 1 });
  });
});

describe('the broker of a run', () => {
  it('is named by its version in the report and the recording', async () => {
    const broker = await freshBroker();
    const version = await withChannel(broker, (channel) => channel.connection.serverProperties.version);
    const { report, folder } = await run(scenario(sink({ from: 'in' })), { broker });
    const recorded = JSON.parse(readFileSync(join(folder, 'out/run.json'), 'utf8'));
    expect(version).to.match(/^\d+\.\d+/);
    expect([report.broker, recorded.broker, report.notes]).to.deep.equal([{ version }, { version }, []]);
  });

  it("takes pika's default queue and Celery's global prefetch, which RabbitMQ 4.3 denies unless asked", async () => {
    const script = `
import pika, sys
channel = pika.BlockingConnection(pika.URLParameters(sys.argv[1])).channel()
channel.queue_declare('plain')
channel.basic_qos(prefetch_count=4, global_qos=True)
print(channel.is_open)`;
    const options = { env: { PATH: pathWithPython() }, encoding: 'utf8', timeout: 30_000 };
    expect(execFileSync('python3', ['-c', script, await freshBroker()], options)).to.equal('True\n');
  });
});
