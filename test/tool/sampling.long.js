import { crc32 } from 'node:zlib';
import { expect } from 'chai';
import { stringify } from 'yaml';
import { freshBroker } from '../support/broker.js';
import { eventsim, eventually, startNode } from '../support/cli.js';
import { FatesShop, fatesScenario, keysOf } from '../support/fates.js';
import { folderWith } from '../support/files.js';
import { endingAt, startTool } from '../support/tool.js';

const orders = { fine: 120, swallowed: 60, rejected: 20 };
const sold = (prefix) => Object.entries(orders).flatMap(([fate, count]) => keysOf(fate, count, prefix));

describe('a Tool that follows one key in four', () => {
  let shop;
  afterEach(() => shop.stop());

  async function start(proxyEnv, flagsOfTools = [[]]) {
    shop = await FatesShop.start(proxyEnv, fatesScenario({}, { within: '6s' }));
    const tools = await Promise.all(
      flagsOfTools.map((flags) =>
        shop.tool({ more: ['--sample-one-in', '4', ...flags], env: { EVENTSIM_RETENTION: '2s' } }),
      ),
    );
    await Promise.all([shop.work('shipping'), shop.work('billing')]);
    return tools[0];
  }

  /** The shop's own file says which orders were shipped, and the manual's formula which are followed. */
  async function expectToFollow(tool, keys, isFollowed = (key) => crc32(key) % 4 === 0) {
    const followed = keys.filter(isFollowed);
    expect(followed.length).to.be.within(keys.length / 8, keys.length / 2);
    await eventually(async () => {
      const { succeeded, lost } = await tool.counts();
      return succeeded + lost >= followed.length;
    }, 60_000);
    const lost = followed.filter((key) => !shop.shipped.includes(key)).sort();
    await eventually(async () => (await tool.keys('lost')).length >= lost.length);
    expect(await tool.keys('lost')).to.deep.equal(lost);
    expect(await tool.counts()).to.include({ emitted: followed.length, lost: lost.length, unknown: 0 });
    expect((await tool.get('/snapshot')).systems[0]).to.include({ sampleOneIn: 4, missingObservations: 0 });
  }

  async function expectExactCounters(tool) {
    const counter = (component, step, count) =>
      `eventsim_messages_total{system="shop",version="1",component="${component}",step="${step}"} ${count}\n`;
    const counters = [
      counter('till', 'sent', 200),
      counter('billing', 'received', 200),
      counter('billing', 'rejected', 20),
      counter('shipping', 'acked', 120),
    ];
    const metrics = await tool.metrics();
    for (const line of counters) expect(metrics).to.include(line);
  }

  it('names the losses among those keys, counts all messages, and never passes the sample off as the whole', async () => {
    const tool = await start({ EVENTSIM_SAMPLE_ONE_IN: '4' });
    await shop.sell(orders);
    await expectToFollow(tool, sold());
    await expectExactCounters(tool);

    const listed = await eventsim(['lifecycles', '--tool', tool.address]);
    expect([listed.code, listed.stderr]).to.deep.equal([
      3,
      'This list is a sample: the Tool follows only one key in 4.\n',
    ]);
    const unfollowed = keysOf('swallowed', 60).find((key) => crc32(key) % 4 !== 0);
    const { status, body } = await tool.call('GET', `/systems/shop/1/lifecycles/${unfollowed}`);
    expect([status, body.error.message]).to.deep.equal([
      410,
      `The Tool follows only one key in 4, and "${unfollowed}" is not one of them.`,
    ]);
  });

  it('does the same for an adapter that reports every key', async () => {
    const tool = await start({});
    await shop.sell(orders);
    await expectToFollow(tool, sold());
    await expectExactCounters(tool);
  });

  it('shares those keys with another Tool', async () => {
    const flags = [1, 2].map((partition) => ['--partitions', 2, '--partition', partition]);
    const tool = await start({ EVENTSIM_SAMPLE_ONE_IN: '4', EVENTSIM_PARTITIONS: '2' }, flags);
    await shop.sell(orders);
    await expectToFollow(tool, sold(), (key) => crc32(key) % 8 < 2);
    await expectExactCounters(tool);
  });

  const mismatches = [
    [
      'samples other keys',
      { EVENTSIM_SAMPLE_ONE_IN: '5' },
      'splits the keys into 5 parts, and this Tool into 4',
    ],
    [
      'has as many partitions but no sampling',
      { EVENTSIM_PARTITIONS: '4' },
      'follows one key in 1, and this Tool one in 4',
    ],
    [
      'samples, if the Tool is one of four partitions instead',
      { EVENTSIM_SAMPLE_ONE_IN: '4' },
      'follows one key in 4, and this Tool one in 1',
      ['--sample-one-in', 1, '--partitions', 4, '--partition', 1],
    ],
  ];
  for (const [name, settings, reason, flags = []] of mismatches) {
    it(`refuses an adapter that ${name}, and counts nothing as lost`, async () => {
      const tool = await start(settings, [flags]);
      await shop.sell(orders);
      await eventually(async () => (await tool.get('/snapshot')).systems[0]?.missingObservations > 600);
      expect(tool.output.stderr).to.include(reason);
      expect(await tool.counts()).to.include({ emitted: 0 });
    });
  }

  it('leaves a run that attaches with every key', async () => {
    const tool = await start({ EVENTSIM_SAMPLE_ONE_IN: '4' });
    const scenario = {
      system: { name: 'shop' },
      workload: {
        template: { id: 'run-${n}', fate: 'fine' },
        count: 40,
        to: { queue: 'orders' },
        rate: '100/s',
      },
      lifecycle: { key: 'body.id', endsAt: ['shipping'], within: '3s' },
    };
    const cwd = folderWith({ 'attach.yaml': stringify(scenario) });
    const { stdout, stderr } = await eventsim(['run', 'attach.yaml', '--broker', shop.url, '--json'], {
      cwd,
    });
    expect(JSON.parse(stdout).lifecycles, stderr).to.include({ emitted: 40, succeeded: 40 });
    const during = shop.shipped;
    expect(during).to.have.length(40);
    await shop.sell(orders);
    await expectToFollow(tool, [...during, ...sold()]);
  });
});

/**
 * The packer passes on the first sale and keeps the second. It sends that while it handles the third, a moment before the
 * third itself, so that the two publishes are in different batches. Each sale's key comes from its trace id.
 */
const packingShop = (traceIds) => `
  import { setTimeout as sleep } from 'node:timers/promises';
  import amqp from 'amqplib';
  import { attach } from 'eventsim/probe';
  const connection = await amqp.connect(process.env.AMQP_URL);
  const [packer, books] = await Promise.all(
    ['packer', 'books'].map(async (component) => attach({ component }).wrap(await connection.createChannel())));
  const till = await connection.createChannel();
  for (const queue of ['sales', 'packs']) await packer.assertQueue(queue);
  await books.consume('packs', (message) => books.ack(message));
  await packer.consume('sales', async (message) => {
    for (let left = Number(message.content); left > 0; left--) {
      packer.sendToQueue('packs', Buffer.from('pack ' + left));
      await sleep(300);
    }
    packer.ack(message);
  });
  ${JSON.stringify(traceIds)}.forEach((id, index) =>
    till.sendToQueue('sales', Buffer.from('102'[index]), { headers: { traceparent: '00-' + id + '-0000000000000001-01' } }));`;

describe('a Tool that samples the keys of a program with the probe', () => {
  const closers = [];
  afterEach(() => Promise.all(closers.splice(0).map((close) => close())));

  it('does not count an event as lost that went on under a key which it does not follow', async () => {
    const ids = Array.from({ length: 40 }, (_, n) => String(n + 1).padStart(32, '0'));
    const held = ids.find((id) => crc32(id) % 4 === 0);
    const [first, last] = ids.filter((id) => crc32(id) % 4 !== 0);
    const url = await freshBroker();
    const tool = await startTool(url, {
      args: ['--sample-one-in', 4, ...endingAt('books', { within: '3s' })],
      env: { EVENTSIM_RETENTION: '3s' },
    });
    closers.push(() => tool.stop('SIGKILL'));
    const { child, done } = startNode(['--input-type=module', '-e', packingShop([first, held, last])], {
      env: { AMQP_URL: url, EVENTSIM_SAMPLE_ONE_IN: '4' },
    });
    closers.push(() => (child.kill('SIGKILL'), done));

    const listed = async () =>
      (await tool.call('GET', '/systems/default/1/lifecycles?outcome=lost,unknown')).body.items ?? [];
    await eventually(async () => (await listed()).length > 0, 40_000);
    expect((await listed()).map(({ key, cause }) => [key, cause])).to.deep.equal([
      [held, 'what it sends cannot be traced to its cause'],
    ]);
  });
});
