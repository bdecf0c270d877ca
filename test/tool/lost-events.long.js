import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { connect } from 'eventsim/model';
import { parse, stringify } from 'yaml';
import { freshBroker } from '../support/broker.js';
import { eventsim, eventually } from '../support/cli.js';
import { FatesShop, fatesScenario, keysOf } from '../support/fates.js';
import { folderWith, linesOf } from '../support/files.js';

const everyFate = { fine: 20, swallowed: 3, rejected: 2, unbound: 2, noqueue: 2, expires: 2, twice: 2 };
const lossCount = 11;
/** For a test that counts the late events, which a stall of a busy machine must not add to. */
const patient = () => fatesScenario({}, { within: '6s' });
const verdictIn = (folder) => linesOf(join(folder, 'out/lifecycles.jsonl')).map((line) => JSON.parse(line));

describe('a Tool that monitors a pika application by its scenario', () => {
  let shop, closers;
  const startWorkers = () => Promise.all([shop.work('shipping'), shop.work('billing')]);
  const hasListed = (tool, outcome, count) =>
    eventually(async () => (await tool.keys(outcome)).length >= count, 60_000);
  beforeEach(() => (closers = []));
  afterEach(() => Promise.all([shop.stop(), ...closers.map((close) => close())]));

  it('counts no success without it, since a worker that swallows every event looks like an end', async () => {
    shop = await FatesShop.start();
    const unaware = await shop.tool({ args: [], env: { EVENTSIM_RETENTION: '2s' } });
    await startWorkers();
    await shop.sell({ swallowed: 5 }, 'guessed');
    await eventually(async () => (await unaware.list('cause=its end is a guess')).length === 5, 60_000);
    expect((await unaware.get('/snapshot')).systems[0]).to.deep.nested.include({
      ends: { areStated: false, components: [['billing']] },
      'lifecycles.succeeded': 0,
    });
  });

  it('names every event as lost if a middle worker swallows them all', async () => {
    shop = await FatesShop.start();
    const tool = await shop.tool();
    await startWorkers();
    await shop.sell({ swallowed: 100 });
    await hasListed(tool, 'failed', 100);
    expect(shop.shipped).to.deep.equal([]);
    expect(await tool.keys('failed')).to.deep.equal(keysOf('swallowed', 100));
    expect(await tool.counts()).to.include({ succeeded: 0, lost: 100, unknown: 0 });
    expect(await tool.metrics()).to.include(
      'eventsim_lost_lifecycles{system="shop",version="1",from="billing",to="billing",cause="acked with nothing sent"} 100\n',
    );
  });

  it("gives a run's keys and causes for the events that begin after its late start", async () => {
    shop = await FatesShop.start();
    await startWorkers();
    await shop.sell({ fine: 5, swallowed: 5 }, 'before');
    await eventually(() => shop.shipped.length === 5);
    const tool = await shop.tool();
    await shop.sell(everyFate);

    const cwd = folderWith({ 'shop.yaml': fatesScenario(everyFate) });
    const { code, stderr } = await eventsim(['run', 'shop.yaml', '--out', 'out'], { cwd });
    expect(code, stderr).to.equal(1);
    const verdict = verdictIn(cwd);
    await hasListed(tool, 'lost', lossCount);
    const lost = await tool.list('outcome=lost');
    expect(
      lost.map(({ key, outcome, from, to, cause }) => [key, outcome, from, to, cause]),
    ).to.have.deep.members(
      verdict.flatMap(({ key, class: outcome, loss }) =>
        loss ? [[key, outcome, loss.from, loss.to, loss.cause]] : [],
      ),
    );
    const sent = Object.entries(everyFate).flatMap(([fate, count]) => keysOf(fate, count));
    expect(lost.map(({ key }) => key)).to.have.members(sent.filter((key) => !shop.shipped.includes(key)));
    expect(new Set(lost.map(({ cause }) => cause))).to.have.keys(
      'acked with nothing sent',
      'rejected',
      'unroutable',
      'expired',
    );
    expect(await tool.keys('duplicated')).to.deep.equal(keysOf('twice', 2));
    expect(await tool.counts()).to.include({ emitted: sent.length, lost: lossCount, unknown: 0 });

    const ask = (...args) => eventsim([...args, '--tool', tool.address]);
    expect((await ask('lifecycles', '--cause', 'expired')).stdout).to.equal('o-expires-0\no-expires-1\n');
    expect((await ask('trace', 'o-unbound-1')).stdout).to.match(
      /^o-unbound-1 {2}failed, on billing → shop\/piad: unroutable\n\n.*till.*queue orders.*\n.*billing.*acked\n.*shop\/piad.*confirmed\n/,
    );
    const unseen = await ask('trace', 'a/b c?');
    expect([unseen.code, unseen.stderr]).to.satisfy(
      ([exit, text]) => exit === 2 && text.includes('no event with the key "a/b c?"'),
    );
  });

  it('lists the keys and causes of a run that it watches, though that ends at once', async () => {
    shop = await FatesShop.start();
    const tool = await shop.tool();
    const faults = [
      { drop: { to: 'shipping', count: 3 } },
      { kill: { component: 'billing', after: 'deliver' } },
    ];
    const scenario = { ...parse(fatesScenario({ fine: 20, swallowed: 2, noqueue: 2, expires: 2 })), faults };
    scenario.system.components.billing.restart = '100ms';
    const cwd = folderWith({ 'shop.yaml': stringify(scenario) });
    const { code, stderr } = await eventsim(['run', 'shop.yaml', '--out', 'out', '--broker', shop.url], {
      cwd,
    });
    expect(code, stderr).to.equal(1);
    const verdict = verdictIn(cwd).flatMap(({ key, class: outcome, loss }) =>
      loss ? [[key, outcome, loss.from, loss.to, loss.cause]] : [],
    );
    expect(verdict.map((row) => row.at(-1))).to.include.members(['drop', 'unroutable', 'expired']);
    const { run } = (await tool.get('/systems')).items.find((system) => system.run !== '');
    await eventually(async () => (await tool.list(`run=${run}&outcome=lost`)).length >= verdict.length);
    const listed = await tool.list(`run=${run}&outcome=lost,unknown`);
    expect(
      listed.map(({ key, outcome, from, to, cause }) => [key, outcome, from, to, cause]),
    ).to.have.deep.members(verdict);
  });

  it('takes losses back when they arrive, tells waiting from lost, and announces both, over a take-over', async () => {
    shop = await FatesShop.start({}, patient());
    const first = await shop.tool();
    await first.get('/systems');
    const standby = await shop.tool();
    const [stopShipping] = await startWorkers();
    await shop.sell({ fine: 2, held: 10, swallowed: 1 });
    await hasListed(first, 'failed', 11);
    await hasListed(first, 'succeeded', 2);
    await stopShipping();
    await shop.sell({ fine: 3 }, 'waiting');
    await eventually(async () => (await first.list('cause=no consumer')).length === 3, 60_000);
    await first.stop('SIGKILL');
    await hasListed(standby, 'stuck', 3);
    expect(await standby.keys('lost')).to.deep.equal([...keysOf('held', 10), 'o-swallowed-0']);
    expect(await standby.keys('stuck')).to.deep.equal(keysOf('fine', 3, 'waiting'));

    const client = await connect({ brokerUrl: shop.url, system: 'shop' });
    closers.push(() => client.close());
    const outcomes = new Map();
    await client.subscribe({ class: 'ComplexEvent' }, ({ kind, element }) => {
      if (element) outcomes.set(element.id, kind === 'remove' ? undefined : element.type);
    });
    await eventually(() => outcomes.size === 14);
    expect(outcomes.get('@outcome/o-held-3')).to.equal('@type/failed');

    await shop.work('shipping');
    writeFileSync(join(shop.cwd, 'release'), '');
    await hasListed(standby, 'late', 13);
    expect(shop.shipped).to.have.length(15);
    expect(await standby.keys('lost,unknown')).to.deep.equal(['o-swallowed-0']);
    expect(await standby.counts()).to.include({ succeeded: 15, late: 13, lost: 1, unknown: 0 });
    await eventually(() => [...outcomes.values()].filter((type) => type === '@type/succeeded').length === 13);
    const { items } = await standby.get('/systems/shop/1/elements?class=ProcessInstance');
    expect(items.find(({ element }) => element.id === '@lifecycle/o-held-3').element.events).to.have.length(
      5,
    );
  });

  it('calls nothing lost for an empty queue while it looks at the wrong vhost', async () => {
    shop = await FatesShop.start();
    const tool = await shop.tool({ more: ['--upstream', await freshBroker()] });
    const [stopShipping] = await startWorkers();
    await shop.sell({ fine: 1 });
    await hasListed(tool, 'succeeded', 1);
    await stopShipping();
    await shop.sell({ fine: 2 }, 'waiting');
    await eventually(() => tool.output.stderr.includes("none of the system's queues is on this vhost"));
    await hasListed(tool, 'stuck', 2);
    expect(await tool.keys('stuck')).to.deep.equal(keysOf('fine', 2, 'waiting'));
    expect(await tool.counts()).to.include({ lost: 0 });
  });

  it('lists, traces and announces over partitions, and says where a limit was reached', async () => {
    shop = await FatesShop.start({ EVENTSIM_PARTITIONS: '2' }, patient());
    const env = { EVENTSIM_MAX_KEPT_LIFECYCLES: '50', EVENTSIM_RETENTION: '2s' };
    const tools = await Promise.all(
      [1, 2].map((n) => shop.tool({ more: ['--partitions', '2', '--partition', n], env })),
    );
    await startWorkers();
    const client = await connect({ brokerUrl: shop.url, system: 'shop' });
    closers.push(() => client.close());
    const delivered = new Set();
    await client.subscribe(
      { everyEvent: true, filter: 'element.destination == "@component/shipping"' },
      ({ element }) => {
        if (element) delivered.add(element.id.split('/')[1]);
      },
    );
    await shop.sell({ fine: 40, swallowed: 20, expires: 10 });
    await hasListed(tools[0], 'lost', 30);
    await eventually(async () => (await tools[0].counts()).succeeded === 40);
    const lost = [...keysOf('expires', 10), ...keysOf('swallowed', 20)];
    expect([...delivered])
      .to.have.members(shop.shipped)
      .and.length(40);

    const paged = [];
    for (let after = ''; after !== null;) {
      const page = await tools[1].get(
        `/systems/shop/1/lifecycles?outcome=failed&limit=7${after && `&after=${after}`}`,
      );
      paged.push(...page.items.map(({ key }) => key));
      after = page.next;
    }
    expect(paged).to.have.members(lost).and.length(lost.length);
    for (const key of lost)
      expect((await tools[0].get(`/systems/shop/1/lifecycles/${key}`)).steps).not.to.have.length(0);
    const announced = async () =>
      (await tools[0].get('/systems/shop/1/elements?class=ProcessInstance')).items;
    await eventually(async () => (await announced()).length === 30);

    const gone = await tools[0].call('GET', '/systems/shop/1/lifecycles/o-fine-0');
    expect([gone.status, gone.body.error.message]).to.deep.equal([
      410,
      'The lifecycle "o-fine-0" was counted, and is no longer kept. Every loss is still kept, so it was not counted as lost.',
    ]);
    const listed = await eventsim(['lifecycles', '--tool', tools[1].address, '--outcome', 'succeeded']);
    expect([listed.code, listed.stdout.split('\n').length - 1]).to.deep.equal([3, 10]);
    expect(listed.stderr).to.include('may lack up to 30 lifecycles');

    await tools[1].stop('SIGKILL');
    const partial = await tools[0].call('GET', '/systems/shop/1/lifecycles?outcome=lost');
    expect([partial.status, partial.body.error.message]).to.deep.equal([
      503,
      'The Tool of partition 2 does not answer.',
    ]);
  });
});
