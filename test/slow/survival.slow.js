import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import amqp from 'amqplib';
import { expect } from 'chai';
import { encode, wireType } from '#dist/schemas/codec.js';
import { freshBroker, withChannel } from '../support/broker.js';
import { eventually, startNode } from '../support/cli.js';
import { folderWith, linesOf, root } from '../support/files.js';
import { expectSameState, joinedStory, sendBatches } from '../support/joins.js';
import { startCluster, startNodeOfItsOwn, startNodeWithAlarm } from '../support/nodes.js';
import { freePort } from '../support/processes.js';
import { relayTo } from '../support/relay.js';
import { endingAt, startTool } from '../support/tool.js';

/** Sells every 10 ms, and prints each sale that it has booked. */
const shop = `
  import amqp from 'amqplib';
  import { attach } from 'eventsim/probe';
  const connection = await amqp.connect(process.env.AMQP_URL, { noDelay: true });
  const till = attach({ component: 'till' }).wrap(await connection.createChannel());
  const books = attach({ component: 'books' }).wrap(await connection.createChannel());
  await books.assertQueue('sales');
  await books.consume('sales', (message) => (books.ack(message), console.log('booked')));
  const selling = setInterval(() => till.sendToQueue('sales', Buffer.from('sale')), 10);
  process.stdin.on('end', () => clearInterval(selling)).resume();`;

describe('the monitoring', () => {
  const closers = [];
  const owned = (thing, close = () => thing.stop('SIGKILL')) => (closers.push(close), thing);
  afterEach(async () => {
    for (const close of closers.splice(0).reverse()) await close();
  });

  const toolOn = async (url, { within = '2s', env } = {}) =>
    owned(await startTool(url, { args: endingAt('books', { within }), env }));
  const toolWithoutScenario = async (url) =>
    owned(await startTool(url, { env: { EVENTSIM_RETENTION: '2s' } }));
  const lifecyclesOf = async (tool) => (await tool.call('GET', '/snapshot')).body.systems?.[0]?.lifecycles;

  function startShop(env) {
    const { child, output, done } = startNode(['--input-type=module', '-e', shop], { env });
    const booked = () => output.stdout.split('\n').length - 1;
    return owned({ child, output, booked }, () => (child.kill('SIGKILL'), done));
  }

  /** Returns how many sales the shop says it made. */
  async function closeShop({ child, booked }) {
    child.stdin.end();
    await sleep(1000);
    return booked();
  }

  const tellRules = (url, rules, withinMs) =>
    withChannel(url, (channel) => {
      channel.publish('eventsim.mutations', 'default.1.rules', encode('Rules', { ...rules, withinMs }), {
        type: wireType('Rules'),
        persistent: true,
      });
      return channel.waitForConfirms();
    });

  it("counts exactly in a cluster whose node with the active Tool and the queues' leaders is killed", async () => {
    const { nodes, names } = owned(await startCluster());
    await eventually(
      async () =>
        JSON.parse(await nodes[0].request('GET', 'nodes')).filter(({ running }) => running).length === 3,
    );
    const first = await nodes[0].freshVhost('own');
    const urls = [
      first,
      ...(await Promise.all(
        nodes
          .slice(1)
          .map(async (node, index) => (await node.freshVhost(`spare${index}`)).replace(/spare.$/, 'own')),
      )),
    ];
    const active = await toolWithoutScenario(urls[0]);
    await eventually(() => active.output.stderr.includes('the active Tool'));
    const standby = await toolWithoutScenario(urls[1]);
    for (const queue of ['eventsim.tool', 'eventsim.tool.state']) {
      const { leader, node } = JSON.parse(await nodes[1].request('GET', `queues/own/${queue}`));
      expect(leader ?? node).to.equal(names[0]);
    }
    const { batches, rules, expected } = joinedStory(3000);
    await tellRules(urls[2], rules, 600_000);
    const half = batches.length >> 1;
    await withChannel(urls[2], (channel) => sendBatches(channel, batches.slice(0, half)));
    await nodes[0].takeDown('kill');
    const killedAtMs = performance.now();
    await withChannel(urls[2], (channel) => sendBatches(channel, batches.slice(half)));
    await tellRules(urls[2], rules, 1000);
    await eventually(() => standby.output.stderr.includes('the active Tool'), 60_000);
    console.log(
      `      The standby was active ${Math.round(performance.now() - killedAtMs)} ms after the kill`,
    );
    await expectSameState(standby, undefined, expected);
  });

  for (const how of ['stop', 'kill']) {
    it(`reports no death and no loss when its own broker has a ${how} and restarts`, async () => {
      const [own, theirs] = (await Promise.all([startNodeOfItsOwn(), startNodeOfItsOwn()])).map((node) =>
        owned(node),
      );
      const url = await own.freshVhost('own');
      const tool = await toolOn(url);
      const running = startShop({ AMQP_URL: await theirs.freshVhost('shop'), EVENTSIM_BROKER_URL: url });
      await eventually(async () => (await lifecyclesOf(tool))?.emitted > 100);
      await (
        await own.takeDown(how)
      )();
      await eventually(async () => (await tool.call('GET', '/healthz')).status === 200);
      const sold = await closeShop(running);
      await expectSameState(tool, undefined, { emitted: sold, succeeded: sold });
      expect(await tool.metrics()).to.include('eventsim_expiries_total 0');
    });
  }

  for (const [what, upset] of [
    [
      'a memory alarm',
      async (node, tool) => {
        await node.setAlarm(true);
        await sleep(2000);
        const before = (await lifecyclesOf(tool)).emitted;
        await sleep(6000);
        expect((await lifecyclesOf(tool)).emitted).to.equal(before);
        await node.setAlarm(false);
      },
    ],
    [
      "the closing of the Tool's AMQP channel",
      async (node, tool, _, url) => {
        const guest = `import { attach } from 'eventsim/probe'; attach({ component: 'guest' }); process.stdin.resume();`;
        const { child, done } = startNode(['--input-type=module', '-e', guest], {
          env: { EVENTSIM_BROKER_URL: url },
        });
        owned(child, () => (child.kill('SIGKILL'), done));
        await eventually(async () =>
          JSON.stringify((await tool.call('GET', '/snapshot')).body).includes('"guest"'),
        );
        await node.request('DELETE', 'exchanges/own/eventsim.changes');
        // Its leaving is a change, which the Tool now has nowhere to publish.
        child.stdin.end();
        await eventually(() => tool.output.stderr.includes('NOT_FOUND'));
      },
    ],
    [
      'the closing of every connection',
      async (node, _, running) => {
        const queues = async () =>
          JSON.parse(await node.request('GET', 'queues/own'))
            .map(({ name }) => name)
            .filter((name) => name.includes('control'));
        const [queue] = await queues();
        const connections = JSON.parse(await node.request('GET', 'connections'));
        for (const { name } of connections)
          await node.request('DELETE', `connections/${encodeURIComponent(name)}`);
        await eventually(() => running.output.stderr.includes('monitoring is interrupted'));
        await eventually(async () => (await queues()).includes(queue));
      },
    ],
  ]) {
    it(`reports no death and no loss after ${what}`, async () => {
      const node = owned(await startNodeWithAlarm());
      const url = await node.freshVhost('own');
      const tool = await toolOn(url);
      const running = startShop({ AMQP_URL: await freshBroker(), EVENTSIM_BROKER_URL: url });
      await eventually(async () => (await lifecyclesOf(tool))?.emitted > 100);
      await upset(node, tool, running, url);
      const sold = await closeShop(running);
      await expectSameState(tool, undefined, { emitted: sold, succeeded: sold });
      expect(await tool.metrics()).to.include('eventsim_expiries_total 0');
    });
  }

  it('leaves the application alone while it is away for a minute, and reports the gap', async () => {
    const url = await owned(await startNodeOfItsOwn()).freshVhost('own');
    const relay = await relayTo(url);
    owned(relay, () => relay.close());
    const tool = await toolOn(url, { within: '60s' });
    const running = startShop({
      AMQP_URL: url,
      EVENTSIM_BROKER_URL: relay.url,
      EVENTSIM_MAX_PENDING_BYTES: '50000',
    });
    await eventually(async () => (await lifecyclesOf(tool))?.emitted > 100);
    relay.cut();
    for (let second = 0; second < 60; second += 5) {
      const before = running.booked();
      await sleep(5000);
      expect(running.booked()).to.be.above(before);
    }
    relay.mend();
    await eventually(async () => /eventsim_missing_observations.* [1-9]/.test(await tool.metrics()));
    expect((await lifecyclesOf(tool)).lost).to.equal(0);
  });

  it("works over amqps with the manual's permissions, under which an adapter cannot command", async () => {
    const [folder, port] = [folderWith(), await freePort()];
    const [cert, key] = ['cert.pem', 'key.pem'].map((name) => join(folder, name));
    execFileSync(
      'openssl',
      [
        ...'req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1'.split(
          ' ',
        ),
        '-keyout',
        key,
        '-out',
        cert,
      ],
      { stdio: 'ignore' },
    );
    const node = owned(
      await startNodeOfItsOwn({
        settings: [
          `{ssl_listeners, [{"127.0.0.1", ${port}}]}`,
          `{ssl_options, [{certfile, "${cert}"}, {keyfile, "${key}"}]}`,
        ],
      }),
    );
    const plain = await node.freshVhost('eventsim');
    const stated = linesOf(join(root, 'docs/reference/tool.md')).flatMap((line) =>
      [/set_permissions -p eventsim (\w+) +'(.*)' +'(.*)' +'(.*)'/.exec(line) ?? []].filter(
        ({ length }) => length,
      ),
    );
    for (const [, user, configure, write, read] of stated) {
      await node.request('PUT', `users/${user}`, { password: 'secret', tags: '' });
      await node.request('PUT', `permissions/eventsim/${user}`, { configure, write, read });
    }
    const secure = (user) => `amqps://${user}:secret@127.0.0.1:${port}/eventsim`;
    const tool = await toolOn(secure('tool'), { env: { NODE_EXTRA_CA_CERTS: cert } });
    const running = startShop({
      AMQP_URL: await node.freshVhost('shop'),
      EVENTSIM_BROKER_URL: secure('adapter'),
      NODE_EXTRA_CA_CERTS: cert,
    });
    await eventually(async () => (await lifecyclesOf(tool))?.emitted > 100);
    const sold = await closeShop(running);
    await expectSameState(tool, undefined, { emitted: sold, succeeded: sold });

    for (const [exchange, routingKey] of [
      ['eventsim.control', 'default.1.all'],
      ['', 'eventsim.control.any'],
    ]) {
      const connection = await amqp.connect(plain.replace('guest:guest', 'adapter:secret'));
      const channel = await connection.createConfirmChannel();
      const refusal = new Promise((resolve) => channel.on('error', resolve));
      channel.publish(exchange, routingKey, Buffer.alloc(0), {}, () => {});
      expect((await Promise.race([refusal, sleep(5000)]))?.code).to.equal(403);
      await connection.close();
    }
  });
});
