import { expect } from 'chai';
import { manage, withChannel } from '../support/broker.js';
import { eventually } from '../support/cli.js';
import { FatesShop, fatesScenario, keysOf } from '../support/fates.js';

/** Resolves when the Tool has stored this many further readings of the queues. */
const readingsStored = (url, count) =>
  withChannel(url, async (channel) => {
    let seen = 0;
    await channel.prefetch(10_000);
    await channel.consume('eventsim.tool.state', ({ content }) => (seen += content.includes('QueueReading')));
    await eventually(() => seen >= count);
  });

describe('a Tool that cannot see all of a pika application', () => {
  let shop, tool;
  const causes = async (outcome) =>
    (await tool.list(`outcome=${outcome}`)).map(({ key, cause }) => `${key}: ${cause}`).sort();
  const hasCause = (cause, count) =>
    eventually(async () => (await tool.list(`cause=${cause}`)).length === count, 60_000);
  const setPolicy = (policy) => manage('PUT', `policies${new URL(shop.url).pathname}/${policy.name}`, policy);
  async function start(system, env, within) {
    shop = await FatesShop.start({}, fatesScenario({}, { system, within }));
    tool = await shop.tool({ env });
  }
  afterEach(() => shop.stop());

  it('counts no loss for a rejected message that an unstated policy holds', async () => {
    await start({});
    const definition = { 'dead-letter-exchange': '', 'dead-letter-routing-key': 'pause' };
    await setPolicy({ name: 'retry', pattern: '^orders$', definition });
    await withChannel(shop.url, (channel) => channel.assertQueue('pause'));
    await Promise.all([shop.work('shipping'), shop.work('billing')]);
    await shop.sell({ fine: 2, rejected: 2, unbound: 1, expires: 1 });
    await hasCause('a policy or binding that EventSim cannot see may have moved it', 2);
    await eventually(async () => (await tool.keys('lost')).length >= 2, 60_000);
    expect(await causes('lost')).to.deep.equal(['o-expires-0: expired', 'o-unbound-0: unroutable']);
    const held = await withChannel(shop.url, (channel) => channel.checkQueue('pause'));
    expect(held.messageCount).to.equal(2);
  });

  it('counts no loss for what an instance with no adapter has shipped', async () => {
    await start();
    await Promise.all([
      shop.work('shipping'),
      shop.work('shipping', { isDirect: true }),
      shop.work('billing'),
    ]);
    await shop.sell({ fine: 10 });
    await hasCause('its consumer has no adapter', 5);
    await eventually(async () => shop.shipped.length === 10 && (await tool.counts()).succeeded === 5);
    expect(await tool.counts()).to.include({ succeeded: 5, unknown: 5, lost: 0 });
  });

  it('counts no loss either if that instance leaves long before its events are overdue', async () => {
    await start(undefined, {}, '10s');
    const [, leave] = await Promise.all([
      shop.work('shipping'),
      shop.work('shipping', { isDirect: true }),
      shop.work('billing'),
    ]);
    // The first may have been asked for before the instance came.
    await readingsStored(shop.url, 3);
    await shop.sell({ fine: 10 });
    await eventually(() => shop.shipped.length === 10);
    await leave();
    await eventually(async () => (await tool.list('cause=its consumer has no adapter')).length >= 4, 60_000);
    expect(await tool.counts()).to.include({ lost: 0 });
  });

  it('counts the loss of what never came, where both instances have an adapter', async () => {
    await start();
    await Promise.all([shop.work('shipping'), shop.work('shipping'), shop.work('billing')]);
    // By then their heartbeats have shown that they have room.
    await readingsStored(shop.url, 3);
    await withChannel(shop.url, (channel) => channel.unbindQueue('shipments', 'shop', 'paid'));
    await shop.sell({ fine: 3 });
    await hasCause('unexplained', 3);
    expect(await tool.keys('lost')).to.deep.equal(keysOf('fine', 3));
  });

  it('takes back the successes of an auto-ack end that dies when they are no longer kept', async () => {
    await start(undefined, { EVENTSIM_RETENTION: '1s', EVENTSIM_MAX_KEPT_LIFECYCLES: '50' }, '6s');
    const [stop] = await Promise.all([
      shop.work('shipping', { env: { AUTO_ACK: '1' } }),
      shop.work('billing'),
    ]);
    await shop.sell({ fine: 20 });
    // A success is forgotten only when its retention is over.
    await eventually(async () => (await tool.get('/systems/shop/1/lifecycles')).forgotten === 15, 60_000);
    await stop();
    await eventually(async () => (await tool.counts()).unknown === 20);
    expect(await tool.counts()).to.include({ emitted: 20, succeeded: 0 });
  });

  it('counts no success at a frozen auto-ack end that stays connected, until it wakes', async () => {
    await start();
    const [{ child }] = await Promise.all([
      shop.work('shipping', { env: { AUTO_ACK: '1' } }),
      shop.work('billing'),
    ]);
    child.kill('SIGSTOP');
    await shop.sell({ fine: 5 });
    await hasCause('the work may or may not have been done', 5);
    expect([shop.shipped, (await tool.counts()).succeeded]).to.deep.equal([[], 0]);
    child.kill('SIGCONT');
    await eventually(async () => (await tool.counts()).succeeded === 5, 60_000);
    expect(shop.shipped).to.have.length(5);
  });

  for (const [fullyObserved, cause] of [
    [false, 'it was purged, or taken by a program with no adapter'],
    [true, 'unexplained'],
  ])
    it(`says "${cause}" of what left an unread queue, with fullyObserved: ${fullyObserved}`, async () => {
      await start({ definitions: { policies: [] }, fullyObserved });
      const [leave] = await Promise.all([shop.work('shipping'), shop.work('billing')]);
      await leave();
      await shop.sell({ fine: 3 });
      await hasCause('no consumer', 3);
      await withChannel(shop.url, async (channel) => {
        if (fullyObserved) await channel.purgeQueue('shipments');
        while (await channel.get('shipments', { noAck: true }));
      });
      await hasCause(cause, 3);
      expect(await tool.counts()).to.include({ lost: fullyObserved ? 3 : 0 });
    });

  it('names what a max-length policy has pushed out of a queue that nobody reads', async () => {
    const policy = { name: 'short', pattern: '^orders$', definition: { 'max-length': 3 } };
    await start({ definitions: { policies: [policy] } });
    await setPolicy(policy);
    await shop.sell({ fine: 8 });
    await hasCause('overflow', 5);
    await hasCause('no consumer', 3);
    await shop.work('shipping');
    await shop.work('billing');
    await eventually(() => shop.shipped.length === 3);
    expect([...(await tool.keys('lost')), ...shop.shipped]).to.deep.equal(keysOf('fine', 8));
  });
});
