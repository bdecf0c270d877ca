import { expect } from 'chai';
import { freshBroker, withChannel } from '../support/broker.js';
import { hops, orders, run, worker } from '../support/cli.js';
import { fixture } from '../support/files.js';

const key = 'body.id';
const sink = worker({ from: 'out', witness: true });
const program = (name, env, spec) => ({ command: `node "${fixture(name)}"`, adapter: 'node', env, ...spec });

describe('real pipelines', () => {
  it('pass when they filter and route as declared', async () => {
    const { report } = await run({
      components: {
        filter: worker({ from: 'in', to: ['route'], every: 5 }),
        router: worker({ from: 'route', to: ['out'], every: 2, does: 'send:express' }),
        sink,
        express: worker({ from: 'express' }),
      },
      workload: orders(100),
      lifecycle: {
        key,
        endsAt: [{ anyOf: ['sink', { component: 'express', where: 'body.n % 2 == 0' }] }],
        mayEndAt: [{ component: 'filter', where: 'body.n % 5 == 0' }],
        valid: 'body.id.matches("^order-[0-9]+$")',
      },
    });
    expect(report.verdict).to.equal('pass');
    expect(report.lifecycles).to.include({ emitted: 100, succeeded: 100, filtered: 20 });
    expect(report.components.express.received).to.equal(40);
  });

  it('fail when they park, reject or get a result wrong', async () => {
    const { report } = await run({
      components: {
        billing: worker({ from: 'in', to: ['out'], every: 7, does: 'reject' }),
        sink: worker({ from: 'out', every: 10, does: 'send:attic' }),
      },
      system: { definitions: { policies: [] } },
      workload: orders(60),
      lifecycle: { key, endsAt: ['sink'], parked: ['att*'], valid: 'body.n != 3' },
    });
    expect(report.verdict).to.equal('fail');
    expect(hops(report.losses)).to.deep.equal([
      ['billing', 'billing', 'rejected', 8],
      ['sink', 'sink', 'parked', 6],
      ['sink', 'sink', 'invalid result', 1],
    ]);
  });

  it('fail when they dead-letter to an error queue, with no `parked` stated', async () => {
    const queues = { in: { deadLetterExchange: '', deadLetterRoutingKey: 'orders.dlq' }, 'orders.dlq': {} };
    const components = { sink: worker({ from: 'in', every: 4, does: 'reject', queues }) };
    const { report } = await run({ components, workload: orders(20), lifecycle: { endsAt: 'sink' } });
    expect(hops(report.losses)).to.deep.equal([['sink', 'sink', 'parked', 5]]);
    expect(report.losses[0].examples).to.deep.equal(['4', '8', '12', '16', '20']);
  });

  it('are waited for while a retry queue holds their events, even past `within`', async () => {
    const queues = { later: { messageTtl: 2000, deadLetterExchange: '', deadLetterRoutingKey: 'in' } };
    const components = { sink: worker({ from: 'in', witness: true, every: 4, does: 'send:later', queues }) };
    const { report, witness } = await run({
      components,
      workload: orders(20),
      lifecycle: { key, endsAt: 'sink' },
    });
    expect(witness).to.have.length(20);
    expect(report.lifecycles).to.include({ succeeded: 20, recovered: 5, late: 5, duplicated: 0 });
  });

  it('fail on an ack with nothing stored, which only `effects` can show', async () => {
    const components = { sink: worker({ from: 'in', witness: true, every: 5 }) };
    const lifecycle = { key, endsAt: 'sink', effects: 'cat witness.txt' };
    const { report } = await run({ components, workload: orders(20), lifecycle });
    expect(hops(report.losses)).to.deep.equal([['sink', 'sink', 'acked but not stored', 4]]);
  });

  it('are waited for while their store is still filling, long after the last ack', async () => {
    const components = {
      sink: worker({ from: 'in', witness: true, ack: 'auto', style: 'backlog', workMs: 100 }),
    };
    const lifecycle = { key, endsAt: 'sink', effects: 'cat witness.txt' };
    const { report } = await run({ components, workload: orders(40), lifecycle });
    expect(report.lifecycles).to.include({ succeeded: 40, lost: 0 });
  });

  it('are inconclusive while a live consumer sits on their events', async () => {
    const components = { sink: worker({ from: 'in', ack: 'never' }) };
    const { report } = await run({ components, workload: orders(30), lifecycle: { key, endsAt: 'sink' } });
    expect(report.verdict).to.equal('inconclusive');
    expect(hops(report.unknowns)).to.deep.equal([
      ['sink', 'sink', 'still being handled', 20],
      ['workload', 'sink', 'still queued', 10],
    ]);
  });

  it('lose at the door what no binding takes', async () => {
    const workload = orders(10, { to: { exchange: 'amq.direct', routingKey: 'orders.${body.n % 2}' } });
    const { report } = await run({ components: { sink }, workload, lifecycle: { key, endsAt: 'sink' } });
    expect(report.lifecycles).to.include({ emitted: 10, neverEntered: 10 });
    expect(report.losses.map(({ cause }) => cause)).to.deep.equal(['unroutable', 'unroutable']);
  });

  it('count apart the events that the broker refuses', async () => {
    const queues = { full: { maxLength: 4, arguments: { 'x-overflow': 'reject-publish' } } };
    const components = { sink: worker({ from: 'out', queues }) };
    const { report } = await run({
      components,
      system: { definitions: { policies: [] } },
      workload: orders(10, { to: { queue: 'full' } }),
      lifecycle: { endsAt: 'sink' },
    });
    expect(report.lifecycles).to.include({ emitted: 4, refused: 6, neverEntered: 4 });
  });
});

describe('causality', () => {
  for (const amqplib of ['amqplib', 'amqplib-0.10']) {
    it(`is followed through callbacks and basic.get, in unchanged programs on ${amqplib}`, async () => {
      const { report, witness, keys } = await run({
        components: {
          callbacks: program('callback-relay.cjs', { AMQPLIB: amqplib, FROM: 'in', TO: 'polled' }),
          poller: program('polling-relay.js', { AMQPLIB: amqplib, FROM: 'polled', TO: 'out' }),
          sink,
        },
        workload: orders(40, { key }),
        lifecycle: { endsAt: 'sink', within: '2s' },
        faults: [{ drop: { to: 'poller', count: 4 } }],
      });
      expect(keys('succeeded')).to.have.members(witness).and.have.length(36);
      expect(hops(report.losses)).to.deep.equal([['callbacks', 'poller', 'drop', 4]]);
    });
  }

  const batching = (env, count, lifecycle, faults) =>
    run({
      components: {
        box: program('batcher.js', env, { adapter: 'own', hosts: ['intake', 'packer'] }),
        sink: worker({ from: 'out' }),
      },
      workload: orders(count, { key, rate: '1000/s' }),
      lifecycle: { endsAt: 'sink', ...lifecycle },
      faults,
    });

  it('is followed through a batch by causedBy, in a process that hosts two components', async () => {
    const { report } = await batching({ SIZE: 10, CAUSED_BY: 1 }, 50, {}, [
      { drop: { from: 'packer', to: 'sink', count: 1 } },
    ]);
    expect(report.lifecycles).to.include({ emitted: 50, succeeded: 40 });
    expect(hops(report.losses)).to.deep.equal([['packer', 'sink', 'drop', 10]]);
    expect(Object.keys(report.components)).to.deep.equal(['intake', 'packer', 'sink']);
  });

  it('is followed through a batch too large for any header', async () => {
    const { report } = await batching({ SIZE: 500, CAUSED_BY: 1 }, 1000);
    expect(report.lifecycles).to.include({ emitted: 1000, succeeded: 1000 });
  });

  it('is followed through a batch by a key that is a list', async () => {
    const { report } = await batching({ SIZE: 10 }, 50, { key: 'has(body.ids) ? body.ids : [body.id]' });
    expect(report.lifecycles).to.include({ emitted: 50, succeeded: 50 });
  });
});

describe('traffic that the system makes itself', () => {
  const components = (env, spec) => ({
    shop: program('producer.js', env, spec),
    sink: worker({ from: 'in', witness: true }),
  });
  const faults = [{ drop: { to: 'sink', count: 5 } }];

  it('comes from a job, which may exit', async () => {
    const { report, witness, keys } = await run({
      components: components({ COUNT: 50 }, { job: true }),
      lifecycle: { key, endsAt: 'sink' },
      faults,
    });
    expect(report.lifecycles).to.include({ emitted: 50, neverEntered: 5, unknown: 0 });
    expect(keys('succeeded')).to.have.members(witness);
    expect(report.faults[0]).to.include({ fired: 5, reproducible: false });
  });

  it('is watched for a duration, while the source goes on', async () => {
    const scenario = {
      components: components({}, { ready: { log: 'producing' } }),
      duration: '1s',
      lifecycle: { endsAt: 'sink' },
      faults,
    };
    const { report } = await run(scenario);
    expect(report.lifecycles).to.include({ lost: 5, unknown: 0 });
    expect(report.lifecycles.succeeded).to.be.above(20);
  });

  it('is inconclusive if a key comes twice', async () => {
    const { report } = await run({
      components: components({ COUNT: 3, REPEAT: 1 }, { job: true }),
      lifecycle: { key, endsAt: 'sink' },
    });
    expect(report.verdict).to.equal('inconclusive');
    expect(report.reasons.join()).to.match(/more than once/);
  });
});

describe('what was there before a run', () => {
  const lifecycle = { key, endsAt: 'sink' };
  const components = { billing: worker({ from: 'in', to: ['out'] }), sink };

  it('does not hide a loss, if an earlier run left it in a queue', async () => {
    const broker = await freshBroker();
    const stuck = { ...components, billing: worker({ from: 'in', ack: 'never' }) };
    await run({ components: stuck, workload: orders(10), lifecycle }, { broker });
    const { report, witness } = await run(
      { components, workload: orders(10), lifecycle, faults: [{ drop: { to: 'sink', count: 3 } }] },
      { broker },
    );
    expect(new Set(witness).size, 'the leftovers reached the sink').to.equal(10);
    expect(report.lifecycles).to.include({ succeeded: 7, lost: 3, duplicated: 0 });
  });

  it('is refused if it has our keys and no mark of its origin', async () => {
    const broker = await freshBroker();
    await withChannel(broker, async (channel) => {
      await channel.assertQueue('in');
      channel.sendToQueue('in', Buffer.from('{"id":"order-2"}'));
      await channel.waitForConfirms();
    });
    const { code, stderr } = await run({ components, workload: orders(3), lifecycle }, { broker });
    expect(code).to.equal(2);
    expect(stderr).to.match(/"order-2", were there before it began/);
  });

  it('is refused in the store, unless `setup` clears it', async () => {
    const scenario = {
      components,
      workload: orders(3),
      lifecycle: { ...lifecycle, effects: 'cat witness.txt' },
    };
    const files = { 'witness.txt': 'order-2\n' };
    expect((await run(scenario, { files })).stderr).to.match(/lists "order-2" before the workload has begun/);
    expect((await run({ ...scenario, setup: 'rm witness.txt' }, { files })).code).to.equal(0);
  });
});
