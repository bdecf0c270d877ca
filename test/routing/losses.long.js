import { expect } from 'chai';
import { eventsim, orders, run, scenarioFolder } from '../support/cli.js';
import { manage, freshBroker } from '../support/broker.js';
import { fixture, linesOf } from '../support/files.js';

const component = (settings, spec) => ({
  command: `node "${fixture('routed-worker.js')}"`,
  adapter: 'node',
  env: { WORKER: JSON.stringify(settings) },
  ...spec,
});
const proxied = { adapter: 'proxy' };
const queue = (name, options = {}) => ['assertQueue', name, options];
const sinkOf = (from, options, settings, spec) =>
  component({ setup: [queue(from, options)], from, ...settings }, spec);
const deadLetters = (to) => ({ deadLetterExchange: '', deadLetterRoutingKey: to });
const count = 10;
// The seed picks order-2, so eight events are still to be handled.
const killEarly = { kill: { component: 'sink', after: 'ack' } };

const scenarioOf = (components, { lifecycle, ...rest } = {}) => ({
  components,
  workload: orders(count),
  lifecycle: { key: 'body.id', endsAt: ['sink'], ...lifecycle },
  ...rest,
});

/** The run fails with just the events that the witness lacks, for this cause, and its words name all these. */
function expectLoss({ report, witness, keys }, cause, ...names) {
  const missing = Array.from({ length: count }, (_, n) => `order-${n + 1}`).filter(
    (id) => !witness.includes(id),
  );
  expect(missing).not.to.have.length(0);
  expect(keys('failed', 'neverEntered'), JSON.stringify(report.unknowns)).to.have.members(missing);
  expect([report.verdict, ...new Set(report.losses.map((row) => row.cause))]).to.deep.equal(['fail', cause]);
  for (const name of names) expect(report.losses[0].detail).to.include(name);
}

function expectPass({ report, witness }) {
  expect(report.verdict, JSON.stringify([report.reasons, report.losses, report.unknowns])).to.equal('pass');
  expect(new Set(witness).size).to.equal(count);
}

describe('a loss at the broker', () => {
  it('by a headers exchange behind another, which a different process bound', async () => {
    const setup = [
      ...['out', 'errors'].map((name) => queue(name)),
      ['bindExchange', 'amq.match', 'amq.fanout', ''],
      ['bindQueue', 'out', 'amq.match', '', { state: 'good' }],
      ['bindQueue', 'errors', 'amq.match', '', { state: 'bad' }],
    ];
    const saying = (state) => [['amq.fanout', '', { headers: { state } }]];
    const withState = (state) =>
      run(
        scenarioOf({
          router: sinkOf('in', {}, { usually: saying('good'), every: 5, once: saying(state) }),
          sink: component({ setup, from: 'out' }),
        }),
      );
    expectLoss(await withState('bad'), 'parked', '"errors"');
    expectPass(await withState('good'));
  });

  it('by a BCC to an error queue, unless that was unbound', async () => {
    const binding = ['errors', 'amq.direct', 'bad'];
    const setup = [queue('in'), queue('errors'), ['bindQueue', ...binding]];
    const copy = ['amq.direct', 'nobody', { BCC: 'bad' }];
    const sink = (settings) => ({ sink: component({ from: 'in', every: 5, ...settings }, proxied) });
    expectLoss(await run(scenarioOf(sink({ setup, once: [copy] }))), 'parked', '"errors"');
    const unbound = [...setup, ['unbindQueue', ...binding]];
    expectPass(
      await run(scenarioOf(sink({ setup: unbound, usually: ['store', copy], once: ['store', copy] }))),
    );
  });

  it('by a mistyped key that takes the alternate exchange', async () => {
    const setup = [
      ...['in', 'out', 'strays'].map((name) => queue(name)),
      ['assertExchange', 'shop', 'direct', { alternateExchange: 'amq.fanout' }],
      ['bindQueue', 'strays', 'amq.fanout', ''],
      ['bindQueue', 'out', 'shop', 'paid'],
    ];
    const withKey = (key) => {
      const router = component({
        setup,
        from: 'in',
        usually: [['shop', 'paid']],
        every: 5,
        once: [['shop', key]],
      });
      return run(scenarioOf({ router, sink: sinkOf('out') }, { system: { definitions: { policies: [] } } }));
    };
    expectLoss(
      await withKey('payed'),
      'sent to the alternate exchange',
      '"payed"',
      '"amq.fanout"',
      '"strays"',
    );
    expectPass(await withKey('paid'));
  });

  it("by a message's own expiration", async () => {
    const withExpiration = (expiration) =>
      run(
        scenarioOf(
          { sink: sinkOf('in', {}, { workMs: 100 }, proxied) },
          { workload: orders(count, { properties: { expiration } }) },
        ),
      );
    expectLoss(await withExpiration('150'), 'expired', '"in"', '150 ms');
    expectPass(await withExpiration('60000'));
  });

  it('by overflow', async () => {
    const withLimit = (maxLength) => run(scenarioOf({ sink: sinkOf('in', { maxLength }, { workMs: 100 }) }));
    expectLoss(await withLimit(2), 'overflow', '"in"', '2 messages');
    expectPass(await withLimit(count));
  });

  it('by a full queue whose consumer is gone, apart from what still waits there', async () => {
    const lossesWith = async (maxLength) => {
      const sink = component({ setup: [queue('in', { maxLength }), queue('other')], from: 'other' });
      const definitions = { policies: [] };
      const { report } = await run({ ...scenarioOf({ sink }), system: { definitions } });
      return Object.fromEntries(report.losses.map((row) => [row.cause, row.count]));
    };
    expect(await lossesWith(3)).to.deep.equal({ overflow: 7, 'no consumer': 3 });
    expect(await lossesWith(count)).to.deep.equal({ 'no consumer': count });
  });

  it('by a dead-letter exchange that does not exist', async () => {
    const withExchange = (deadLetterExchange) => {
      const setup = [
        queue('in', { deadLetterExchange }),
        queue('pause', { messageTtl: 100, ...deadLetters('in') }),
        ['bindQueue', 'pause', 'amq.fanout', ''],
      ];
      return run(scenarioOf({ sink: component({ setup, from: 'in', every: 5, once: ['reject'] }) }));
    };
    expectLoss(await withExchange('nowhere'), 'dead-letter exchange missing', '"in"', '"nowhere"');
    expectPass(await withExchange('amq.fanout'));
  });

  it('by a queue that expires while its consumer is down, though the run keeps looking at queues', async () => {
    const withLease = (expires) =>
      run(
        scenarioOf(
          { sink: sinkOf('in', { expires }, {}, { restart: '2500ms' }) },
          {
            workload: orders(count, { rate: '10/s' }),
            faults: [killEarly],
            lifecycle: { effects: 'cat witness.txt || true' },
          },
        ),
      );
    expectLoss(await withLease(1500), 'queue expired', '"in"', 'x-expires');
    expect((await withLease(60_000)).report.lifecycles).to.include({ succeeded: count });
  });

  it('by a stream reader that starts again at the next offset', async () => {
    const startingAt = (offset) => {
      const consumeWith = { 'x-stream-offset': offset };
      const stream = { arguments: { 'x-queue-type': 'stream' } };
      return run(
        scenarioOf(
          { sink: sinkOf('in', stream, { consumeWith }, { restart: '500ms' }) },
          {
            workload: orders(count, { rate: '10/s' }),
            faults: [killEarly],
            lifecycle: { effects: 'sort -u witness.txt || true' },
          },
        ),
      );
    };
    expectLoss(await startingAt('next'), 'stream offset skipped', '"in"', 'next');
    expectPass(await startingAt('first'));
  });
});

describe('a policy', () => {
  const policies = [
    {
      name: 'back',
      pattern: '^in$',
      definition: { 'dead-letter-exchange': '', 'dead-letter-routing-key': 'pause' },
    },
    {
      name: 'pause',
      pattern: '^(?!in$|eventsim)',
      definition: { 'message-ttl': 3000, 'dead-letter-exchange': '', 'dead-letter-routing-key': 'in' },
    },
  ];
  const sink = component({ setup: [queue('in'), queue('pause')], from: 'in', every: 5, once: ['reject'] });

  async function onBrokerWith(actual, stated) {
    const broker = await freshBroker();
    for (const policy of actual)
      await manage('PUT', `policies${new URL(broker).pathname}/${policy.name}`, policy);
    return run(scenarioOf({ sink }, { system: { definitions: stated && { policies: stated } } }), { broker });
  }

  it('that the run cannot see leaves a rejected event in doubt', async () => {
    const { report } = await onBrokerWith(policies);
    expect([report.verdict, report.lifecycles.lost]).to.deep.equal(['inconclusive', 0]);
    expect(JSON.stringify(report)).to.include('policies: []');
  });

  it('that the scenario states is waited for', async () =>
    expectPass(await onBrokerWith(policies, policies)));

  it('that is stated not to exist convicts', async () =>
    expectLoss(await onBrokerWith([], []), 'rejected', '"in"'));
});

describe('on a private broker', () => {
  async function runAlone(scenario, files) {
    const cwd = scenarioFolder(scenario, files);
    const { stdout, stderr } = await eventsim(['run', 'scenario.yaml', '--json', '--out', 'out'], { cwd });
    expect(stdout, stderr).not.to.equal('');
    const classes = linesOf(`${cwd}/out/lifecycles.jsonl`).map((line) => JSON.parse(line));
    const keys = (...wanted) => classes.filter((entry) => wanted.includes(entry.class)).map(({ key }) => key);
    return { stdout, report: JSON.parse(stdout), witness: linesOf(`${cwd}/witness.txt`), keys };
  }

  it('a shovel that is not carried out gives no loss, and its password is in no report', async () => {
    const value = { 'src-uri': 'amqp://ops:hush-4711@east', 'src-queue': 'outbound', 'dest-queue': 'out' };
    const definitions = {
      queues: [{ name: 'outbound' }],
      policies: [{ name: 'federate', pattern: '^amq', definition: { 'federation-upstream-set': 'all' } }],
      parameters: [{ component: 'shovel', name: 'eastward', value }],
    };
    const relay = sinkOf('in', {}, { usually: [['', 'outbound']] });
    const { report, stdout } = await runAlone(
      scenarioOf({ relay, sink: sinkOf('out') }, { system: { definitions: 'rabbit.json' } }),
      { 'rabbit.json': JSON.stringify(definitions) },
    );
    expect([report.verdict, report.lifecycles.unknown]).to.deep.equal(['inconclusive', count]);
    expect(report.notes.join()).to.include('shovel "eastward"');
    expect(stdout).not.to.include('hush-4711');
  });
});
