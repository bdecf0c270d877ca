import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect } from 'chai';
import { Backlog } from '#dist/tool/durable/backlog.js';
import { Acks } from '#dist/tool/ingest/acks.js';
import { QueueProbes } from '#dist/tool/ingest/queue-probes.js';
import { freshBroker, withChannel } from '../support/broker.js';
import { eventually, startNode } from '../support/cli.js';
import { joinedStory, sendBatches } from '../support/joins.js';
import { newLiveLedger } from '../support/live-ledger.js';
import { relayTo } from '../support/relay.js';
import { rulesWith, Story } from '../support/story.js';
import { endingAt, startTool } from '../support/tool.js';

describe("the Tool's backlog", () => {
  it('lets the event loop turn after each 20 ms of work, and keeps the order', async () => {
    let nowMs = 0;
    const [backlog, taken] = [
      new Backlog(
        () => true,
        () => nowMs,
      ),
      [],
    ];
    for (let n = 0; n < 5; n++) backlog.add(() => (taken.push(n), (nowMs += 15)));
    const afterEachTurn = [];
    for (let turn = 0; turn < 3; turn++) afterEachTurn.push(await nextTurn().then(() => taken.join('')));
    expect(afterEachTurn).to.deep.equal(['01', '0123', '01234']);
  });

  it('waits while the Tool may not work, even in the middle of a slice', async () => {
    let mayWork = true;
    const [backlog, taken] = [
      new Backlog(
        () => mayWork,
        () => 0,
      ),
      [],
    ];
    backlog.add(() => (mayWork = false));
    backlog.add(() => taken.push('later'));
    await nextTurn().then(nextTurn);
    expect(taken).to.deep.equal([]);
    mayWork = true;
    backlog.resume();
    await nextTurn();
    expect(taken).to.deep.equal(['later']);
  });
});

describe("the Tool's acks", () => {
  it('never cover a message that is not stored', async () => {
    const [acked, settle] = [[], {}];
    const acks = new Acks((message) => acked.push(message));
    for (const name of 'abcde') acks.add(name, new Promise((resolve) => (settle[name] = resolve)));
    const after = async (results) => {
      for (const [name, isStored] of Object.entries(results)) settle[name](isStored);
      await nextTurn();
      return acked.join('');
    };
    expect(await after({ b: true, c: true })).to.equal('');
    expect(await after({ a: true })).to.equal('c');
    expect(await after({ d: false, e: true })).to.equal('c');
  });
});

describe('a sweep with a limit', () => {
  const { batches, rules, expected } = joinedStory(700);
  const toolWith = (settings) => {
    const tool = newLiveLedger({ rules, retentionMs: 1000, ...settings });
    for (const batch of batches) tool.add(batch, 0);
    return tool;
  };

  it('leaves the rest to the next sweeps, which end with the same counts', () => {
    const [tool, open] = [toolWith({ maxJudgedAtOnce: 100 }), []];
    do {
      tool.sweep([], 1000 + open.length);
      open.push(tool.openCount);
    } while (tool.hasMoreToClose);
    expect(open[0]).to.be.within(600, 699);
    expect(tool.totals).to.include({ ...expected, open: 0 });
  });

  it('still closes those for which there is no room', () => {
    const tool = toolWith({ maxJudgedAtOnce: 1, maxOpen: 300 });
    tool.sweep([], 1);
    expect(tool.openCount).to.equal(300);
  });

  /** A Tool that closes one lifecycle in each sweep, and so does not catch up with the hundred that it gets here. */
  function behindWith(play) {
    const story = new Story();
    const sink = story.start('sink', 'in');
    for (let n = 0; n < 100; n++) sink.handle(story.emit(`order-${n}`));
    play?.(story, sink);
    const tool = newLiveLedger({ rules: rulesWith({ earlyAckers: ['sink'] }), maxJudgedAtOnce: 1 });
    for (const batch of story.processes.flatMap((process) => process.batches())) tool.add(batch, 0);
    return { tool, alive: story.processes.map(({ id }) => id) };
  }

  it('doubts the early acks of an end that has died, though it never catches up', () => {
    const { tool, alive } = behindWith();
    tool.sweep(alive, 30_000);
    expect(tool.totals).to.include({ succeeded: 1, unknown: 0 });
    tool.sweep(alive.slice(0, 1), 31_000);
    expect(tool.totals).to.include({ succeeded: 0, unknown: 2, open: 98 });
  });

  it('gives up the steps of a message that is requeued for ever, though it never catches up', () => {
    const { tool, alive } = behindWith((story, sink) => {
      const message = story.emit('poison');
      for (let round = 0; round < 1100; round++) sink.take(message).does('requeued');
    });
    for (const atMs of [30_000, 100_000]) tool.sweep(alive, atMs);
    expect(tool.closed.kept.get('poison')).to.include({ stepCount: 0 });
    expect(tool.hasMoreToClose).to.equal(true);
  });
});

describe('how far the Tool is behind', () => {
  it('rises until its own probes come back', () => {
    const queue = [];
    const channel = { sendToQueue: (_, __, properties) => queue.push(properties) };
    const [probes, standby] = [new QueueProbes('q'), new QueueProbes('q')];
    probes.tookOver(0);
    for (let atMs = 1000; atMs <= 9000; atMs += 1000) probes.send(channel, atMs);
    standby.send(channel, 9000);
    probes.take(queue.pop());
    expect(probes.behindMs(9500)).to.equal(8500);
    for (const probe of queue.splice(0, 4)) probes.take(probe);
    expect(probes.behindMs(9500)).to.equal(4500);
    for (const probe of queue) probes.take(probe);
    expect(probes.behindMs(9500)).to.equal(0);
  });
});

describe("the Tool's metrics", () => {
  const closers = [];
  afterEach(() => Promise.all(closers.splice(0).map((close) => close())));

  async function toolOn(url, options) {
    const tool = await startTool(url, options);
    closers.push(() => tool.stop('SIGKILL'));
    const values = async (...names) => {
      const lines = (await tool.metrics()).split('\n');
      const lineOf = (name) => lines.find((line) => new RegExp(`^eventsim_${name}[ {]`).test(line));
      return names.map((name) => Number(lineOf(name)?.split(' ').at(-1)));
    };
    return { ...tool, values, value: async (name) => (await values(name))[0] };
  }

  it('show that it is behind while it takes nothing, and then that it has had to take over again', async () => {
    const url = await freshBroker();
    const relay = await relayTo(url);
    closers.push(() => relay.close());
    const tool = await toolOn(relay.url);
    await withChannel(url, (channel) => sendBatches(channel, joinedStory(50).batches));
    await eventually(async () => (await tool.value('observations_total')) > 0);
    expect(await tool.values('active', 'takeovers_total')).to.deep.equal([1, 1]);

    relay.cut();
    await eventually(async () => (await tool.value('behind_seconds')) > 1);
    expect(await tool.value('active')).to.equal(0);
    relay.mend();
    await eventually(async () => {
      const [observations, active, takeovers] = await tool.values(
        'observations_total',
        'active',
        'takeovers_total',
      );
      expect(observations > 0 || active === 0, 'it shows its systems, or that it is not active').to.equal(
        true,
      );
      return active === 1 && takeovers > 1;
    });
    await eventually(async () => (await tool.value('behind_seconds')) === 0);
  });

  it('show a standby as neither active nor behind', async () => {
    const url = await freshBroker();
    const first = await toolOn(url);
    await eventually(async () => (await first.value('active')) === 1);
    const standby = await toolOn(url);
    expect(await standby.values('active', 'behind_seconds', 'takeovers_total')).to.deep.equal([0, 0, 0]);
  });

  it('name an end whose probe cannot report, and its queue, until it can', async () => {
    const url = await freshBroker();
    const relay = await relayTo(url);
    closers.push(() => relay.close());
    relay.cut();
    const tool = await toolOn(url, { args: endingAt('books') });
    const start = (component, brokerUrl, work) => {
      const source = `
        import amqp from 'amqplib';
        import { attach } from 'eventsim/probe';
        const connection = await amqp.connect('${url}');
        const channel = attach({ component: '${component}' }).wrap(await connection.createChannel());
        await channel.assertQueue('sales');
        ${work}`;
      const { child } = startNode(['--input-type=module', '-e', source], { env: { AMQP_URL: brokerUrl } });
      closers.push(() => child.kill('SIGKILL'));
    };
    start('books', relay.url, `await channel.consume('sales', (message) => channel.ack(message));`);
    start('till', url, `setInterval(() => channel.sendToQueue('sales', Buffer.from('sale')), 200);`);
    const silent = async () => (await tool.metrics()).match(/^eventsim_(unheard|unreported)_.*/gm) ?? [];

    await eventually(async () => (await silent()).length === 2);
    expect(await silent()).to.deep.equal([
      'eventsim_unheard_components{system="default",version="1",component="books"} 1',
      'eventsim_unreported_consumers{system="default",version="1",queue="sales"} 1',
    ]);
    relay.mend();
    await eventually(async () => (await silent()).length === 0);
  });
});
