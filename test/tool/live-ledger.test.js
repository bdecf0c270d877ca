import { expect } from 'chai';
import { bundleKey, messageId } from '#dist/schemas/origin.js';
import { MonitoredShop } from '../support/live-ledger.js';
import { at } from '../support/story.js';

describe('a lifecycle that the Tool has closed', () => {
  let shop;
  beforeEach(() => (shop = new MonitoredShop()));

  it('is a standing loss from two to seven minutes later, unless it has moved again', () => {
    const held = shop.hold('held');
    shop.hold('swallowed');
    expect(shop.until(140_000)).to.include({ lost: 2 });
    expect(shop.tool.standing('lost')).to.equal(0);
    shop.restartTool();
    shop.sink.handle(held.send('out'));
    const standing = [150_000, 450_000, 451_000].map(
      (timeMs) => (shop.until(timeMs), shop.tool.standing('lost')),
    );
    expect(standing).to.deep.equal([1, 1, 0]);
    expect(shop.tool.closed.counts.standing).to.include({ emitted: 3, succeeded: 2, lost: 1 });
  });

  it('opens again when the bundle in which it travels moves', () => {
    const packer = shop.story.start('packer', 'packs');
    shop.sink.handle(packer.handle(shop.billing.handle(shop.story.emit('plain'), 'packs'), 'out'));
    const pack = shop.hold('packed').send('packs', { flags: ['bundled'] });
    const keys = [bundleKey(messageId(shop.billing.id, pack.row.subject))];
    const held = packer.take({ ...pack, keys }).does('acked', 'finished');
    expect(shop.until(200_000)).to.include({ succeeded: 2, lost: 1 });
    shop.restartTool();
    shop.sink.handle(held.send('out'));
    expect(shop.until(240_000)).to.include({ emitted: 3, succeeded: 3 });
  });

  it('is not called lost once the process whose observations were missing has been forgotten', () => {
    const audit = shop.story.start('audit', 'in');
    audit.handle(shop.story.emit('audited'), 'out');
    const event = shop.story.emit('seen in part');
    shop.until(1000);
    shop.sink.handle(shop.billing.handle(event, 'out'));
    shop.loseObservations([shop.billing, shop.sink]);
    shop.billing.ending = shop.sink.ending = 'clean';
    shop.until(200_000);
    shop.restartTool();
    audit.handle(event);
    expect(shop.until(240_000)).to.include({ lost: 0 });
    expect(shop.tool.closed.counts.withdrawn).to.include({ unknown: 1 });
  });

  it('is taken back long after a process that had a part in it has gone', () => {
    const api = shop.story.start('api');
    const held = shop.billing.take(api.send('in', ['held'])).does('acked', 'finished');
    api.ending = 'killed';
    expect(shop.until(200_000)).to.include({ lost: 1 });
    shop.restartTool();
    shop.sink.handle(held.send('out'));
    expect(shop.until(240_000)).to.include({ emitted: 2, succeeded: 2, late: 1, lost: 0 });
    expect(shop.tool.standing('lost')).to.equal(0);
    expect(shop.tool.closed.counts.hops).to.deep.equal([]);
  });

  it('is recovered by sending it again, and duplicated by sending it once more', () => {
    shop.hold('again');
    shop.until(60_000);
    shop.pass('again');
    expect(shop.until(120_000)).to.include({
      emitted: 2,
      succeeded: 2,
      recovered: 1,
      late: 0,
      duplicated: 0,
    });
    shop.pass('again');
    expect(shop.until(180_000)).to.include({ emitted: 2, succeeded: 2, duplicated: 1 });
  });

  it('can be sent again by another component, and to a later hop', () => {
    const ops = shop.story.start('ops');
    shop.hold('twice lost');
    shop.sink.miss(shop.hold('dropped').send('out', { digest: 5 }));
    shop.until(60_000);
    shop.billing.handle(ops.send('in', ['twice lost']));
    shop.sink.handle(ops.send('out', ['dropped'], { digest: 5 }));
    expect(shop.until(120_000)).to.include({ succeeded: 2, recovered: 1, unknown: 0 });
    expect(shop.findings).to.deep.equal(['twice lost: failed billing>billing: acked with nothing sent']);
  });

  it('is not recovered by sending one of its parts again', () => {
    const order = shop.hold('split');
    for (const digest of [1, 2]) shop.sink.miss(order.send('out', { digest }));
    shop.until(60_000);
    shop.sink.handle(shop.story.start('ops').send('out', ['split'], { digest: 1 }));
    expect(shop.until(120_000)).to.include({ emitted: 2, succeeded: 1 });
  });

  it('keeps its own hop in the counts, though a flood of routes has an id in each', () => {
    for (let n = 0; n < 1200; n++) {
      const { row } = shop.hold(`astray-${n}`).send(`order.${n}`, { exchange: 'shop' });
      shop.billing.follow(row, 'returned');
    }
    shop.hold('swallowed');
    shop.until(60_000);
    expect(
      shop.tool.closed.counts.hops.slice(20).map(({ to, cause, count }) => [to, cause, count]),
    ).to.deep.equal([
      ['(other)', 'unroutable', 1180],
      ['billing', 'acked with nothing sent', 1],
    ]);
  });

  it('is lost after all if its worker, or an unrelated process, then dies without a word', () => {
    shop = new MonitoredShop({ rules: { isFullyObserved: true } });
    const other = shop.story.start('other', 'elsewhere');
    shop.hold('swallowed');
    shop.billing.handle(shop.story.emit('purged'), 'out');
    shop.queues.out = { depth: 1 };
    shop.until(2000);
    shop.vanish(shop.billing, other);
    shop.until(150_000);
    shop.queues = {};
    shop.until(160_000);
    expect(shop.findings).to.deep.equal([
      'swallowed: failed billing>billing: acked with nothing sent',
      'purged: failed billing>sink: unexplained',
    ]);
  });

  it('stays lost if it is sent again and lost again', () => {
    shop.hold('again');
    shop.until(60_000);
    shop.sink.miss(shop.billing.handle(shop.story.emit('again'), 'out'));
    shop.until(120_000);
    expect(shop.findings).to.deep.equal(['again: failed billing>sink: drop']);
  });

  it('does not pile up the steps of a key that comes back with other bodies', () => {
    for (let minute = 0; minute < 5; minute++) {
      const sent = shop.story.workload.send('in', ['again'], { digest: minute });
      shop.sink.handle(shop.billing.handle(sent, 'out'));
      shop.until((minute + 1) * 60_000);
    }
    expect(shop.until(400_000)).to.include({ emitted: 2, unknown: 1 });
    expect(shop.lookUp('again')).to.deep.include({ cause: 'its key was emitted more than once', steps: [] });
  });

  it('is one that never fell silent, such as a message that is requeued for ever', () => {
    const poison = shop.story.emit('poison');
    for (let second = 1; second <= 100; second++) {
      for (let n = 0; n < 40; n++)
        shop.billing.take(poison, { flags: ['redelivered'] }).does('requeued', 'finished');
      shop.until(second * 1000);
    }
    expect(shop.list({ outcome: ['stuck'] }).items.map(({ view }) => view.key)).to.deep.equal(['poison']);
    const steps = [...shop.tool.store.saveLifecycles(10)].flatMap(({ sizes }) => sizes);
    expect(steps).to.deep.equal([['first', 4]]);
  });
});

describe('the ends of a monitored system', () => {
  /** Billing swallows every event, so nothing shows that there is a way on from it. */
  function swallowingAll(settings) {
    const shop = new MonitoredShop(settings);
    for (const process of shop.story.processes) process.rows.length = Math.min(process.rows.length, 1);
    shop.story.workload.rows.length = 0;
    for (const key of ['a', 'b']) shop.hold(key);
    return shop;
  }

  it('make a total loss show, if they are stated', () => {
    const shop = swallowingAll();
    expect(shop.until(60_000)).to.include({ emitted: 2, succeeded: 0, lost: 2 });
    expect(shop.findings[0]).to.equal('a: failed billing>billing: acked with nothing sent');
  });

  it('are otherwise shown as a guess, on which nothing counts as succeeded', () => {
    const shop = swallowingAll({ rules: null });
    expect(shop.until(200_000)).to.include({ emitted: 2, succeeded: 0, unknown: 2 });
    expect(shop.tool.ends).to.deep.equal({ areStated: false, components: [['billing']] });
    expect(shop.findings[0]).to.equal('a: unknown billing>billing: its end is a guess');
    // They are no backlog for a constraint, and raise no alarm about doubts.
    expect(shop.tool.lifecycles([], 200_000)).to.include({ emitted: 2, open: 0, overdue: 0 });
    expect(shop.tool.standing('unknown')).to.equal(0);
  });

  it('give no loss while one has not been heard from, as when its name is misspelt', () => {
    const shop = new MonitoredShop({ rules: { endsAt: [[at('snik')]] } });
    shop.until(60_000);
    expect(shop.findings).to.deep.equal(['first: unknown sink>sink: its end has not been heard from']);
  });

  it('give no loss if an adapter was not given their conditions', () => {
    const shop = new MonitoredShop({ rules: { endsAt: [[at('sink', 'body.paid')]] } });
    const sent = shop.billing.handle(shop.story.emit('unpaid'), 'out');
    shop.sink.take(sent, { flags: ['ruled'] }).does('acked', 'finished');
    shop.until(60_000);
    expect(shop.lookUp('first')).to.include({
      outcome: 'unknown',
      cause: 'an expression could not be evaluated',
    });
    expect(shop.lookUp('unpaid')).to.include({ outcome: 'failed' });
  });

  it('are not met by the other parts of an event, if a relay has swallowed one', () => {
    const shop = new MonitoredShop();
    const relay = shop.story.start('relay', 'parts');
    for (let n = 0; n < 20; n++) {
      const order = shop.billing.take(shop.story.emit(`order-${n}`));
      const parts = [1, 2, 3].map((digest) => order.send('parts', { digest }));
      order.does('acked', 'finished');
      for (const [index, part] of parts.entries()) {
        const taken = relay.take(part);
        if (n !== 15 || index !== 1) shop.sink.handle(taken.send('out', { digest: index }));
        taken.does('acked', 'finished');
      }
    }
    shop.until(60_000);
    expect(shop.findings).to.deep.equal([
      'order-15: unknown relay>relay: a part was acked, and not passed on',
    ]);
  });
});

describe('a Tool that has missed the start of the application', () => {
  let shop;
  beforeEach(() => (shop = new MonitoredShop()));

  function join() {
    shop.loseObservations();
    shop.until(5000);
    shop.pass('later');
  }

  it('is sure of a later loss, though another process then drops an observation', () => {
    const other = shop.story.start('other', 'elsewhere');
    join();
    shop.hold('swallowed');
    shop.until(20_000);
    shop.loseObservations([other.consumes('more')]);
    expect(shop.until(60_000)).to.include({ succeeded: 1, lost: 1 });
  });

  it('doubts a redelivery, whose first delivery it may have missed', () => {
    const foreign = { row: { subject: 0 }, sender: { component: '', id: '' }, queue: 'in', keys: ['old'] };
    const first = shop.billing.take(foreign);
    shop.sink.handle(first.send('out'));
    first.does('requeued', 'finished');
    join();
    shop.billing.take(foreign, { flags: ['redelivered'] }).does('acked', 'finished');
    expect(shop.until(60_000)).to.include({ lost: 0, unknown: 1 });
  });

  it('doubts what a proxied relay sends for no cause that it saw', () => {
    const relay = shop.story.start('relay', 'early');
    join();
    shop.sink.handle(relay.handle(shop.story.emit('relayed', 'early'), 'out'));
    shop.billing.handle(relay.send('in', ['first'], { flags: ['wire'] }));
    expect(shop.until(60_000)).to.include({ lost: 0, unknown: 1 });
  });

  it('is sure of an event that begins before it has heard any process', () => {
    shop.loseObservations();
    shop.tool.listeningSinceMs = -300;
    shop.pass('next');
    shop.hold('swallowed');
    expect(shop.until(60_000)).to.include({ succeeded: 1, lost: 1, unknown: 0 });
  });
});
