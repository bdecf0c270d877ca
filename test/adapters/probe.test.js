import { expect } from 'chai';
import { Flag } from '#dist/schemas/observation.js';
import { freshBroker } from '../support/broker.js';
import { eventually, startNode } from '../support/cli.js';
import { relayTo } from '../support/relay.js';
import { faultCommand, scope, wiretap } from '../support/wire.js';

describe('the probe', () => {
  let url, wire;

  beforeEach(async () => {
    url = await freshBroker();
    wire = await wiretap(url);
  });

  afterEach(() => wire.close());

  /** Starts a program with the probe preloaded, in which `connection`, `channel` and the queue `q` are there. */
  function start(body, { amqplib = 'amqplib', env } = {}) {
    const source = `
      import amqp from '${amqplib}';
      import { once } from 'node:events';
      import { setTimeout as sleep } from 'node:timers/promises';
      const connection = await amqp.connect(process.env.AMQP_URL + '?frameMax=8192', { noDelay: true });
      const channel = await connection.createConfirmChannel();
      await channel.assertQueue('q');
      const send = (text, options) => channel.sendToQueue('q', Buffer.from(text), options);
      const input = () => once(process.stdin, 'data');
      ${body}
      await connection.close();
      process.stdin.destroy();`;
    const args = ['--import', 'eventsim/register', '--input-type=module', '-e', source];
    return startNode(args, { env: { AMQP_URL: url, EVENTSIM_COMPONENT: 'app', ...env } });
  }

  async function finish({ done }) {
    const result = await done;
    expect(result.code, result.stderr).to.equal(0);
    await eventually(() => wire.all('ObservationBatch').some(({ ending }) => ending === 'clean'));
    return result;
  }

  const ofKind = (...kinds) => wire.rows().filter(({ kind }) => kinds.includes(kind));

  it('says in each heartbeat how many consumers it has now', async () => {
    const program = start(`
      const other = await connection.createChannel();
      const { consumerTag } = await channel.consume('q', () => {});
      await other.consume('q', () => {});
      await input();
      await channel.cancel(consumerTag);
      await input();
      await other.close();
      await input();`);
    const count = () =>
      JSON.parse(wire.all('Heartbeat').at(-1)?.components[0].state ?? '{}')['@adapter']?.consumers.q;
    for (const expected of [2, 1, 0]) {
      await eventually(() => count() === expected);
      program.child.stdin.write('\n');
    }
    await finish(program);
  });

  const endings = [
    ['an ack', 'channel.ack(b);', ['abandoned', 'acked', 'abandoned']],
    ['a multiple ack', 'channel.ack(b, true);', ['acked', 'acked', 'abandoned']],
    [
      'acks out of order',
      'channel.ack(c); channel.reject(b, false); channel.ack(a);',
      ['acked', 'rejected', 'acked'],
    ],
    ['ackAll', 'channel.ackAll();', ['acked', 'acked', 'acked']],
    [
      'a nack, with and without requeue',
      'channel.nack(a); channel.nack(c, true, false);',
      ['requeued', 'rejected', 'rejected'],
    ],
    [
      'a reject with requeue, and nackAll',
      'channel.reject(b); channel.nackAll(false);',
      ['rejected', 'requeued', 'rejected'],
    ],
    ['recover', 'await channel.recover();', ['requeued', 'requeued', 'requeued']],
    ['a channel that closes', 'await channel.close();', ['abandoned', 'abandoned', 'abandoned']],
    [
      'a channel error',
      "channel.on('error', () => {}); channel.ack(a); await channel.checkQueue('none').catch(() => {});",
      ['acked', 'abandoned', 'abandoned'],
    ],
  ];
  for (const amqplib of ['amqplib', 'amqplib-0.10']) {
    for (const [name, code, expected] of endings) {
      it(`sees ${name} on ${amqplib}`, async () => {
        const body = `
          const got = [];
          const { consumerTag } = await channel.consume('q', (message) => got.push(message));
          ['a', 'b', 'c'].forEach((text) => send(text));
          while (got.length < 3) await sleep(5);
          await channel.cancel(consumerTag);
          const [a, b, c] = got;
          ${code}`;
        await finish(start(body, { amqplib }));
        const ends = ofKind('acked', 'requeued', 'rejected', 'abandoned').sort(
          (a, b) => a.subject - b.subject,
        );
        expect(ends.map(({ kind }) => kind)).to.deep.equal(expected);
        expect(ends.map(({ keys }) => keys)).to.deep.equal(ofKind('sent').map(({ keys }) => keys));
      });
    }
  }

  for (const amqplib of ['amqplib', 'amqplib-0.10']) {
    /** Publishes bodies of these sizes at once, and gives the number of writes that took. */
    async function writesFor(sizes, env) {
      const body = `
        const { stream } = connection.connection;
        let writes = 0;
        for (const name of ['_write', '_writev']) {
          const write = stream[name];
          stream[name] = (...args) => (writes++, write.apply(stream, args));
        }
        ${JSON.stringify(sizes)}.forEach((size) => send('x'.repeat(size)));
        await channel.waitForConfirms();
        console.log(writes);`;
      const { code, stdout, stderr } = await start(body, { amqplib, env }).done;
      expect(code, stderr).to.equal(0);
      const arrived = [];
      for (let message; (message = await wire.channel.get('q', { noAck: true }));)
        arrived.push(message.content.length);
      expect(arrived).to.deep.equal(sizes);
      return Number(stdout);
    }

    it(`joins the writes of ${amqplib}, except in a run`, async () => {
      const sizes = Array.from({ length: 30 }, (_, index) => index);
      expect([await writesFor(sizes), await writesFor(sizes, { EVENTSIM_RUN: 'run' })]).to.deep.equal([
        1, 30,
      ]);
    });

    it(`keeps the order of joined writes that fill the socket of ${amqplib}`, async () => {
      expect(
        await writesFor(Array.from({ length: 90 }, (_, index) => (index % 3) * 200_000 + index)),
      ).to.be.above(1);
    });
  }

  it('sees confirms, nacks and returns', async () => {
    await finish(
      start(`
        await channel.assertQueue('full', { maxLength: 0, arguments: { 'x-overflow': 'reject-publish' } });
        for (const queue of ['q', 'full', 'none']) {
          await new Promise((resolve) => channel.sendToQueue(queue, Buffer.from(''), { mandatory: true }, resolve));
        }`),
    );
    const answers = ofKind('confirmed', 'refused', 'returned').map(
      ({ routingKey, kind }) => `${routingKey} ${kind}`,
    );
    expect(answers).to.deep.equal(['q confirmed', 'full refused', 'none returned', 'none confirmed']);
  });

  it("keeps a traceparent and the program's own headers, and changes none of its objects", async () => {
    const traceparent = '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01';
    const { stdout } = await finish(
      start(`
        const options = Object.freeze({ CC: 'other', headers: Object.freeze({ traceparent: '${traceparent}', n: 1 }) });
        send('hello', options);
        await channel.waitForConfirms();`),
    );
    const { properties, content } = await wire.channel.get('q');
    expect([stdout, content.toString()]).to.deep.equal(['', 'hello']);
    expect(properties.headers)
      .to.deep.include({ traceparent, n: 1, CC: ['other'] })
      .and.have.property('x-eventsim');
  });

  it('takes the trace id for the lifecycle of a message from a publisher with no adapter', async () => {
    await wire.channel.assertQueue('q');
    const headers = {
      traceparent: '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01',
      'x-eventsim': '[1]',
    };
    wire.channel.sendToQueue('q', Buffer.from(''), { headers });
    await finish(start("await new Promise((resolve) => channel.consume('q', resolve, { noAck: true }));"));
    expect(ofKind('received').map(({ keys }) => keys)).to.deep.equal([['0af7651916cd43dd8448eb211c80319c']]);
  });

  it('keeps handlers apart that overlap and finish in another order', async () => {
    await finish(
      start(`
        let left = 20;
        await channel.consume('q', async ({ content }) => {
          await sleep(60 - 3 * Number(content));
          channel.sendToQueue('answer.' + content, Buffer.from(''));
          left--;
        }, { noAck: true });
        for (let n = 0; n < 20; n++) send(String(n));
        while (left > 0) await sleep(5);`),
    );
    const [questions, answers] = [true, false].map((isRoot) =>
      ofKind('sent').filter(({ flags }) => Boolean(flags & Flag.root) === isRoot),
    );
    expect(answers).to.have.length(20);
    for (const { routingKey, keys } of answers)
      expect(keys).to.deep.equal(questions[routingKey.split('.')[1]].keys);
  });

  it('neither swallows a rejection nor makes one unhandled', async () => {
    const { stdout } = await finish(
      start(`
        process.on('unhandledRejection', ({ message }) => console.log('unhandled', message));
        await channel.assertQueue('caught');
        let left = 2;
        await channel.consume('q', async () => { left--; throw new Error('loose'); }, { noAck: true });
        await channel.consume('caught', () => {
          left--;
          const work = Promise.reject(new Error('caught'));
          work.catch(() => {});
          return work;
        }, { noAck: true });
        send('');
        channel.sendToQueue('caught', Buffer.from(''));
        await channel.waitForConfirms();
        while (left > 0) await sleep(5);`),
    );
    expect(stdout).to.equal('unhandled loose\n');
    expect(ofKind('threw', 'finished').map(({ kind }) => kind)).to.deep.equal(['threw', 'threw']);
  });

  describe('under a fault command', () => {
    const drop = faultCommand({
      id: 'drop#1',
      kind: 'drop',
      components: ['app'],
      step: 'publish',
    });

    async function arrivalsAfter(commands, env) {
      const program = start("await input(); send('x'); await channel.waitForConfirms();", { env });
      await eventually(() => wire.all('Heartbeat').length > 0);
      for (const [name, { ageMs = 0, ...command }] of commands)
        await wire.send('control', 'all', name, { ...command, issuedAtMs: Date.now() - ageMs });
      await wire.send('control', 'all', 'FlushCommand', { ...scope, id: 'flush', closing: false });
      await eventually(() => wire.all('Reply').some(({ command }) => command === 'flush'));
      program.child.stdin.write('go');
      await finish(program);
      return (await wire.channel.checkQueue('q')).messageCount;
    }

    const on = { EVENTSIM_FAULTS: 'on' };

    it('obeys with EVENTSIM_FAULTS=on', async () => {
      expect(await arrivalsAfter([['FaultCommand', drop]], on)).to.equal(0);
    });

    it('refuses without it, and says so', async () => {
      expect(await arrivalsAfter([['FaultCommand', drop]])).to.equal(1);
      expect(wire.all('Reply')[0].refusal).to.equal('EVENTSIM_FAULTS is not on');
    });

    it('refuses one that is older than its lease', async () => {
      expect(await arrivalsAfter([['FaultCommand', { ...drop, ageMs: 90_000 }]], on)).to.equal(1);
      expect(wire.all('Reply')[0].refusal).to.match(/stale.* 90 s old/);
    });

    it('ignores one of another run, and one that was healed', async () => {
      const commands = [
        ['FaultCommand', { ...drop, id: 'drop#2', run: 'old' }],
        ['HealCommand', drop],
        ['FaultCommand', drop],
      ];
      expect(await arrivalsAfter(commands, on)).to.equal(1);
    });
  });

  describe('with its own connection cut', () => {
    async function outage(env) {
      const relay = await relayTo(url);
      const body = `
        await input();
        for (let n = 0; n < 5000; n++) send('x');
        await channel.waitForConfirms();
        console.log('sent');
        await input();`;
      const program = start(body, { env: { EVENTSIM_BROKER_URL: relay.url, ...env } });
      await eventually(() => wire.all('Heartbeat').length > 0);
      relay.cut();
      program.child.stdin.write('go');
      await eventually(() => program.output.stdout === 'sent\n');
      relay.mend();
      await eventually(() => wire.all('Heartbeat').some(({ observed }) => observed > 10_000));
      program.child.stdin.write('go');
      const { stderr } = await finish(program);
      relay.close();
      expect(stderr)
        .to.match(/monitoring is interrupted/)
        .and.not.include('guest:guest');
      return wire.all('Heartbeat').at(-1);
    }

    it('lets the program run, and sends it all when it is back', async () => {
      expect((await outage()).shed).to.equal(0);
      expect(ofKind('confirmed')).to.have.length(5000);
    });

    it('gives up the oldest past its bound, and leaves a gap that shows how many', async () => {
      const { shed, observed } = await outage({ EVENTSIM_MAX_PENDING_BYTES: '100000' });
      expect(shed).to.be.above(0);
      expect(wire.rows()).to.have.length(observed - shed);
    });
  });

  it('loads no server, CLI or container code', async () => {
    const source = `
      await import('eventsim/probe');
      console.log(Object.keys((await import('node:module')).createRequire(import.meta.url).cache).join('\\n'));`;
    const { stdout } = await startNode(['--input-type=module', '-e', source]).done;
    expect(stdout)
      .to.match(/amqplib/)
      .and.not.match(/fastify|commander|testcontainers|prom-client|pino/);
  });
});
