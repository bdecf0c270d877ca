import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect } from 'chai';
import { freshBroker } from '../support/broker.js';
import { eventsim, hops, orders, run, scenarioFolder, worker } from '../support/cli.js';
import { fixture, folderWith } from '../support/files.js';
import { pathWithPython } from '../support/python.js';
import { freePort } from '../support/processes.js';

const key = 'body.id';
const lifecycle = { key, endsAt: 'sink' };
const proxied = (settings, spec) => worker(settings, { adapter: undefined, restart: '100ms', ...spec });
const sink = proxied({ from: 'out', witness: true });
const billing = proxied({ from: 'in', to: ['out'] });
const program = (name, env) => ({ command: `node "${fixture(name)}"`, env });

describe('a run through the proxy', () => {
  it('mixes with the probe, in both directions', async () => {
    const components = {
      first: proxied({ from: 'in', to: ['middle'] }),
      middle: worker({ from: 'middle', to: ['out'] }),
      sink,
    };
    const faults = [
      { drop: { from: 'first', to: 'middle', percent: 10 } },
      { drop: { from: 'middle', to: 'sink', percent: 10 } },
    ];
    const { report, keys, witness } = await run({ components, workload: orders(200), lifecycle, faults });
    expect(keys('succeeded')).to.have.members(witness);
    expect(hops(report.losses)).to.have.deep.members([
      ['first', 'middle', 'drop', report.faults[0].fired],
      ['middle', 'sink', 'drop', report.faults[1].fired],
    ]);
  });

  it('passes a careful pipeline under every fault that loses nothing, and each of them fires', async () => {
    const at = (ms, fault, lasts) => ({ ...fault, at: `${ms}ms`, for: lasts && `${lasts}ms` });
    const faults = [
      { duplicate: { to: 'sink', count: 3 } },
      { delay: { from: 'billing', count: 3, by: '1500ms', jitter: '100ms' } },
      { loseAck: { component: 'sink' } },
      { loseConfirm: { component: 'billing' } },
      { nackPublish: { component: 'billing' } },
      at(100, { throttle: { component: 'sink', rate: '2kB/s' } }, 4000),
      at(200, { block: { component: 'billing' } }, 1500),
      at(4500, { blackhole: { component: 'sink', direction: 'fromBroker' } }, 2000),
    ];
    const { report, witness } = await run({
      components: { billing, sink: { ...sink, acks: 'late' } },
      workload: orders(600, { rate: '100/s' }),
      lifecycle,
      faults,
    });
    expect([report.verdict, report.reasons]).to.deep.equal(['pass', []]);
    expect(new Set(witness).size).to.equal(600);
    expect(report.lifecycles.duplicated).to.be.at.least(3);
  });

  it('doubts what an auto-ack sink was sent before its connection broke', async () => {
    const components = { sink: proxied({ from: 'in', witness: true, ack: 'auto', workMs: 100 }) };
    const faults = [{ disconnect: { component: 'sink', after: 'deliver', nth: 50 } }];
    const { report, keys, witness } = await run({ components, workload: orders(100), lifecycle, faults });
    expect(witness).to.include.members(keys('succeeded')).and.have.length.below(100);
    expect(report.verdict).not.to.equal('pass');
  });

  it('does not pass a source with no confirms that it cut off, or an auto-ack sink that left with its buffer', async () => {
    const python = (role, spec) => ({
      command: `python3 "${fixture('careless.py')}" ${role}`,
      env: { PATH: pathWithPython() },
      ...spec,
    });
    const components = {
      shop: python('source', { job: true }),
      sink: proxied({ from: 'in', witness: true }),
    };
    const cut = await run({
      components,
      lifecycle,
      faults: [{ disconnect: { component: 'shop', after: 'publish', nth: 5 } }],
    });
    expect(cut.witness).to.have.length.below(50);
    expect(cut.report.reasons.join()).to.match(/shop publishes without confirms and was cut off/);

    const left = await run({
      components: { sink: python('sink') },
      workload: orders(40, { rate: '1000/s' }),
      lifecycle,
    });
    expect(left.witness).to.include.members(left.keys('succeeded')).and.have.length.below(40);
    expect(left.report.verdict).not.to.equal('pass');
  });

  it('is inconclusive if a fault on connections comes after the traffic', async () => {
    const faults = [
      { drop: { to: 'sink', count: 1 } },
      { closeChannel: { component: 'sink' }, at: '900ms', when: 'acked == 9' },
    ];
    const { report } = await run({
      components: { billing, sink },
      workload: orders(5),
      lifecycle: { ...lifecycle, within: '2s' },
      faults,
      expect: 'lifecycles.lost <= 1',
    });
    expect(report.reasons).to.deep.equal(['The fault closeChannel sink came after the traffic.']);
  });

  describe('follows a lifecycle', () => {
    const translating = (as, changes, options) =>
      run(
        {
          components: { billing: program('translator.js', { AS: as }), sink: program('acker.js') },
          workload: orders(20),
          faults: [{ drop: { from: 'billing', count: 2 } }],
          ...changes,
        },
        options,
      );

    function expectTwoLost({ report }) {
      expect(report.lifecycles).to.include({ emitted: 20, succeeded: 18 });
      expect(hops(report.losses)).to.deep.equal([['billing', 'sink', 'drop', 2]]);
    }

    it('by a key that is renamed, per queue or per component', async () => {
      expectTwoLost(
        await translating('renamed', {
          lifecycle: { ...lifecycle, keys: { queues: { out: 'body.order' } } },
        }),
      );
      expectTwoLost(
        await translating('renamed', {
          lifecycle: { ...lifecycle, keys: { components: { billing: 'body.order', sink: 'body.order' } } },
        }),
      );
    });

    it('by traceparent', async () => {
      expectTwoLost(await translating('traced', { lifecycle: { endsAt: 'sink' } }));
    });

    it('through Protobuf and Avro bodies, keeping every digit', async () => {
      const files = {
        'order.proto': 'syntax = "proto3"; package shop; message Order { int64 id = 1; }',
        'parcel.avsc': JSON.stringify({
          type: 'record',
          name: 'Parcel',
          fields: [{ name: 'id', type: 'string' }],
        }),
      };
      const system = { bodies: { in: { protobuf: 'order.proto' }, out: { avro: 'parcel.avsc' } } };
      const result = await translating(
        'binary',
        { system, lifecycle, workload: orders(20, { template: { id: '${9007199254740992 + n}' } }) },
        { files },
      );
      expectTwoLost(result);
      expect(result.keys('succeeded', 'failed')).to.include('9007199254740993');
    });

    it('not at all where messages have no key, and then counts them and calls nothing lost', async () => {
      const { report } = await translating('anonymous', { lifecycle, faults: [] });
      expect(report).to.include({ verdict: 'inconclusive', untracked: 40 });
      expect(report.lifecycles).to.include({ lost: 0, unknown: 20 });
    });
  });

  it('posts an HTTP workload, and counts only what got a 2xx', async () => {
    const port = await freePort();
    const address = `http://127.0.0.1:${port}`;
    const components = {
      api: { ...program('gateway.js', { PORT: port }), ready: { http: address } },
      sink: proxied({ from: 'in', witness: true }),
    };
    const workload = orders(50, {
      to: { http: `${address}/orders/\${n}` },
      properties: { headers: { 'x-shop': 'main' } },
    });
    const { report, keys, witness } = await run({ components, workload, lifecycle });
    expect(report.lifecycles).to.include({ emitted: 45, refused: 5, neverEntered: 7 });
    expect(keys('succeeded')).to.have.members(witness);
    expect(hops(report.losses)).to.deep.equal([
      ['workload', `127.0.0.1:${port}`, 'accepted with nothing sent', 7],
    ]);
  });

  it('tells apart programs that hard-code one address', async () => {
    const [broker, port] = [await freshBroker(), await freePort()];
    const fixed = (spec) => ({
      ...spec,
      command: `AMQP_URL=${broker.replace(/@[^/]*/, `@localhost:${port}`)} ${spec.command}`,
    });
    const components = { billing: fixed({ ...billing, instances: 2 }), sink: fixed(sink) };
    const faults = [
      { drop: { from: 'billing', to: 'sink', count: 3 } },
      { kill: { component: 'billing', after: 'deliver' } },
    ];
    const { report } = await run(
      { system: { listen: port }, components, workload: orders(50), lifecycle, faults },
      { broker },
    );
    expect(hops(report.losses)).to.deep.equal([['billing', 'sink', 'drop', 3]]);
    expect(report.faults[1].fired).to.equal(1);
  });

  it('gives exit 2 if a fixed port is taken', async () => {
    const squatter = createServer().listen(0, '127.0.0.1');
    await once(squatter, 'listening');
    const { code, stderr } = await run({
      system: { listen: squatter.address().port },
      components: { sink },
      workload: orders(1),
      lifecycle,
    });
    squatter.close();
    expect(stderr).to.match(/cannot listen on 127.0.0.1:\d+: .*EADDRINUSE.*\. Stop what listens there/);
    expect(code).to.equal(2);
  });

  it('reaches a program outside its process group by `listen` and `signal`, as with a container', async () => {
    const [broker, port] = [await freshBroker(), await freePort()];
    const url = broker.replace(/@[^/]*/, `@127.0.0.1:${port}`);
    const command = `AMQP_URL=${url} node "${fixture('detaching.js')}" "${fixture('worker.js')}"`;
    const contained = {
      ...proxied({ from: 'in', to: ['out'], holds: true }),
      command,
      listen: port,
      signal: 'kill -s ${SIGNAL#SIG} $(cat detached.pid)',
    };
    const faults = [{ kill: { component: 'billing' }, when: 'components.billing.received >= 20' }];
    const { report } = await run(
      { components: { billing: contained, sink }, workload: orders(200), lifecycle, faults },
      { broker },
    );
    expect([report.verdict, report.faults[0].fired]).to.deep.equal(['pass', 1]);
  });

  it('imports definitions into its own broker, and follows a policy to its dead-letter queue', async () => {
    const definitions = {
      exchanges: [
        { name: 'orders', vhost: 'shop', type: 'fanout' },
        { name: 'side', vhost: 'shop', type: 'fanout' },
      ],
      queues: ['in', 'attic'].map((name) => ({
        name,
        vhost: 'shop',
        durable: true,
        auto_delete: false,
        arguments: {},
      })),
      bindings: [
        ['orders', 'in'],
        ['side', 'attic'],
      ].map(([source, destination]) => ({ source, destination, vhost: 'shop', destination_type: 'queue' })),
      policies: [
        {
          name: 'keep',
          vhost: 'shop',
          pattern: '^in$',
          'apply-to': 'queues',
          definition: { 'dead-letter-exchange': 'side' },
        },
      ],
    };
    const scenario = {
      system: { definitions: 'definitions.json' },
      components: { sink: proxied({ from: 'in', every: 4, does: 'reject' }) },
      workload: orders(20, { to: { exchange: 'orders' } }),
      lifecycle: { ...lifecycle, parked: 'att*' },
    };
    const cwd = scenarioFolder(scenario, { 'definitions.json': JSON.stringify(definitions) });
    const { stdout, stderr } = await eventsim(['run', 'scenario.yaml', '--json'], { cwd });
    expect(stdout, stderr).not.to.equal('');
    expect(hops(JSON.parse(stdout).losses)).to.deep.equal([['sink', 'sink', 'parked', 5]]);
  });
});

describe('eventsim init', () => {
  it('gives the next command as the user can type it', async () => {
    const { stdout } = await eventsim(['init'], { cwd: folderWith(), env: { npm_command: 'exec' } });
    expect(stdout).to.include('and then: npx eventsim run scenario.yaml');
  });

  it('writes a scenario that is valid, and overwrites nothing', async () => {
    const cwd = folderWith();
    expect((await eventsim(['init'], { cwd })).code).to.equal(0);
    const { stderr } = await eventsim(['run', 'scenario.yaml', '--broker', await freshBroker()], { cwd });
    expect(stderr, 'it gets as far as the programs that the user has yet to name').to.match(
      /(billing|shipping)-1 exited with code \d+ at start/,
    );
    expect(await eventsim(['init'], { cwd }))
      .to.include({ code: 2 })
      .and.property('stderr')
      .to.match(/already there/);
  });
});
