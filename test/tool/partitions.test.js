import { expect } from 'chai';
import fc from 'fast-check';
import { Judge } from '#dist/ledger/judge/judge.js';
import { Ledger } from '#dist/ledger/fold/ledger.js';
import { assumeAnswered } from '#dist/ledger/context/judging-context.js';
import { BatchSplitter } from '#dist/reporting/batch-splitter.js';
import { unpackBatch } from '#dist/schemas/batch.js';
import { batchIn, owns, PartJoiner } from '#dist/schemas/partition.js';
import { freshBroker } from '../support/broker.js';
import { eventually, startNode } from '../support/cli.js';
import { joinedStory, sendBatches } from '../support/joins.js';
import { modelRun } from '../support/model-run.js';
import { rulesWith } from '../support/story.js';
import { endingAt, startTool, sumOf } from '../support/tool.js';
import { wiretap } from '../support/wire.js';

function partsOf(batch, partitions) {
  const splitter = new BatchSplitter({ partitions, followed: partitions });
  for (const row of unpackBatch(batch)) splitter.add(row);
  return splitter.take(batch);
}

describe('a batch split by partition', () => {
  const forRuns = (check) =>
    fc.assert(
      fc.property(fc.nat(), fc.integer({ min: 2, max: 5 }), (seed, partitions) => {
        const { processes } = modelRun(seed).story;
        check(
          processes.flatMap((process) => process.batches(1 + (seed % 40))),
          partitions,
          processes,
        );
      }),
      { seed: 8, numRuns: 150 },
    );

  it('can be made whole again', () => {
    forRuns((batches, partitions) => {
      const joiner = new PartJoiner();
      const joined = batches.flatMap((batch) =>
        partsOf(batch, partitions)
          .toReversed()
          .flatMap((part) => joiner.take(part) ?? []),
      );
      expect(joined.map(unpackBatch)).to.deep.equal(batches.map(unpackBatch));
    });
  });

  it('gives each lifecycle the outcome that one ledger gives it', () => {
    forRuns((batches, partitions, processes) => {
      const answers = assumeAnswered(processes.map(({ id }) => id));
      const outcomesIn = (ledger) => [
        ...new Judge(ledger, rulesWith({ endsAt: [] }), { answers }).outcomes(),
      ];
      const whole = new Ledger();
      const ledgers = Array.from(
        { length: partitions },
        (_, index) => new Ledger({ owns: (key) => owns({ partition: index + 1, partitions }, key) }),
      );
      for (const batch of batches) {
        whole.add(batch, batch.sentAtMs);
        for (const part of partsOf(batch, partitions))
          ledgers[part.partition - 1].add(batchIn(part), batch.sentAtMs, part);
      }
      const facts = ledgers.flatMap(({ flow }) => flow.facts);
      for (const { flow } of ledgers) flow.addFacts(facts);
      expect(ledgers.flatMap(outcomesIn)).to.have.deep.members(outcomesIn(whole));
    });
  });
});

/** Packs 600 sales into batches of 3, and of 100, whose keys don't fit a header. It forgets every tenth sale. */
const shop = `
  import amqp from 'amqplib';
  import { attach, causedBy } from 'eventsim/probe';
  const connection = await amqp.connect(process.env.AMQP_URL, { noDelay: true });
  const [till, packer, books] = await Promise.all(
    ['till', 'packer', 'books'].map(async (component) => attach({ component }).wrap(await connection.createChannel())));
  for (const queue of ['sales', 'packs']) await till.assertQueue(queue);
  await books.consume('packs', (message) => books.ack(message));
  const held = [];
  await packer.consume('sales', (message) => {
    const n = Number(message.content);
    if (n % 10 > 0) held.push(message);
    if (n % (n <= 300 ? 3 : 100) === 0) causedBy(held.splice(0), () => packer.sendToQueue('packs', Buffer.from('pack')));
    packer.ack(message);
  });
  for (let n = 1; n <= 600; n++) till.sendToQueue('sales', Buffer.from(String(n)));`;

describe('Tools that share a system by partition', () => {
  const closers = [];
  afterEach(() => Promise.all(closers.splice(0).map((close) => close())));

  async function toolOn(url, partition, partitions = 3, stated = []) {
    const tool = await startTool(url, {
      args: ['--partition', partition, '--partitions', partitions, ...stated],
      env: { EVENTSIM_RETENTION: '3s' },
    });
    closers.push(() => tool.stop('SIGKILL'));
    return tool;
  }
  const toolsOn = (url, stated) =>
    Promise.all([1, 2, 3].map((partition) => toolOn(url, partition, 3, stated)));
  function startShop(url, partitions) {
    const { child, done } = startNode(['--input-type=module', '-e', shop], {
      env: { AMQP_URL: url, EVENTSIM_PARTITIONS: partitions },
    });
    closers.push(() => (child.kill('SIGKILL'), done));
  }
  const totalOf = async (tools, name) =>
    sumOf((await Promise.all(tools.map((tool) => tool.metrics()))).join('\n'), `eventsim_${name}{`);

  async function settled(tools, emitted) {
    const overview = async () => (await tools[0].call('GET', '/snapshot')).body.systems?.[0];
    await eventually(async () => (await totalOf(tools, 'lifecycles_total')) >= emitted);
    await eventually(async () => (await overview()).lifecycles.unknown === 0);
    const { lifecycles, channels, components, missingObservations } = await overview();
    const counts = await Promise.all(
      ['observations_total', 'deliveries_total', 'instances'].map((name) => totalOf(tools, name)),
    );
    return {
      lifecycles,
      missingObservations,
      counts,
      names: [...channels, ...components].map((each) => JSON.stringify(each)).sort(),
    };
  }

  it('count as one Tool does, where events have parents in several lifecycles', async () => {
    const [oneUrl, url] = [await freshBroker(), await freshBroker()];
    // On a busy machine, no sale may be late and no instance may expire for one Tool and not for the others.
    const stated = [...endingAt('books', { within: '10s' }), '--heartbeat-tolerance', '30'];
    const [one, tools] = [await toolOn(oneUrl, 1, 1, stated), await toolsOn(url, stated)];
    startShop(oneUrl, 1);
    startShop(url, 3);
    const merged = await settled(tools, 600);
    expect(merged.lifecycles).to.include({ emitted: 600, succeeded: 540, lost: 60 });
    expect(merged).to.deep.equal(await settled([one], 600));
    for (const tool of tools) expect(await totalOf([tool], 'lifecycles_total')).to.be.within(100, 300);
    expect((await tools[1].call('GET', '/systems/default/1/elements')).status).to.equal(421);
  });

  it('take batches that were not split, and outlast the kill of one of them', async () => {
    const url = await freshBroker();
    const [tools, wire] = [await toolsOn(url), await wiretap(url)];
    closers.push(wire.close);
    const { batches, rules, expected } = joinedStory(700);
    await wire.send('mutations', 'rules', 'Rules', { ...rules, withinMs: 600_000 });
    await sendBatches(wire.channel, batches.slice(0, 100));
    await tools[1].stop('SIGKILL');
    await sendBatches(wire.channel, batches.slice(100));
    tools[1] = await toolOn(url, 2);
    await wire.send('mutations', 'rules', 'Rules', rules);
    expect((await settled(tools, 700)).lifecycles).to.include(expected);
  });

  it('refuse, with the reason, what was split another way', async () => {
    const url = await freshBroker();
    const tool = await toolOn(url, 1, 1);
    startShop(url, 2);
    await eventually(() => tool.output.stderr.includes('splits the keys into 2 parts, and this Tool into 1'));
    expect(await totalOf([tool], 'observations_total')).to.equal(0);
  });
});
