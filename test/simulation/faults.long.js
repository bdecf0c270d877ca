import { expect } from 'chai';
import { hops, orders, run, worker } from '../support/cli.js';
import { fixture } from '../support/files.js';

const lifecycle = { key: 'body.id', endsAt: ['sink'] };
const sink = worker({ from: 'out', witness: true });
const billing = (settings, spec) =>
  worker({ from: 'in', to: ['out'], ...settings }, { restart: '100ms', ...spec });
const notIn = (witness, count) =>
  Array.from({ length: count }, (_, index) => `order-${index + 1}`).filter((id) => !witness.includes(id));

describe('drop', () => {
  const dropping = (drop, args) =>
    run(
      {
        components: { billing: billing({}, { instances: 2 }), sink: { ...sink, instances: 2 } },
        workload: orders(200),
        lifecycle,
        faults: [{ drop }],
      },
      { args },
    );

  it('hits an exact count across replicas, and the seed names the keys', async () => {
    const drop = { from: 'billing', to: 'sink', count: 20 };
    const [first, again, other] = [
      await dropping(drop),
      await dropping(drop),
      await dropping(drop, ['--seed', '2']),
    ];
    expect(first.code).to.equal(1);
    expect(hops(first.report.losses)).to.deep.equal([['billing', 'sink', 'drop', 20]]);
    expect(first.report.faults[0]).to.include({ kind: 'drop', fired: 20, reproducible: true });
    expect(first.keys('failed')).to.have.members(notIn(first.witness, 200));
    expect(again.keys('failed')).to.have.members(first.keys('failed'));
    expect(other.keys('failed')).to.have.length(20).and.not.have.members(first.keys('failed'));
  });

  it('acts on publish with only `from`, and leaves a publisher with confirms going', async () => {
    const { report, witness, keys } = await dropping({ from: 'billing', percent: 25 });
    expect(keys('failed')).to.have.members(notIn(witness, 200));
    expect(hops(report.losses)).to.deep.equal([['billing', 'sink', 'drop', report.faults[0].fired]]);
    expect(report.faults[0].fired).to.be.within(30, 70);
  });

  it('ends when its time is up, and says that such hits cannot be reproduced', async () => {
    const faults = [{ drop: { to: 'billing' }, when: 'components.sink.received >= 1', for: '1500ms' }];
    const { report, witness, keys } = await run({
      components: { billing: billing(), sink },
      workload: orders(300, { rate: '75/s' }),
      lifecycle,
      faults,
    });
    expect(keys('neverEntered')).to.have.members(notIn(witness, 300)).and.have.length(report.faults[0].fired);
    expect(witness).to.include.members(['order-1', 'order-300']);
    expect(report.faults[0].reproducible).to.equal(false);
    expect(report.faults[0].fired).to.be.above(0);
  });

  it('is not cancelled out by a redelivered duplicate', async () => {
    const faults = [{ drop: { to: 'sink', count: 1 } }, { kill: { component: 'billing' }, after: 'publish' }];
    const workload = orders(20, { rate: '10/s' });
    const { report, witness, code } = await run({
      components: { billing: billing(), sink },
      workload,
      lifecycle,
      faults,
    });
    expect(witness.length, 'so a counter would see nothing wrong').to.be.at.least(20);
    expect(report.lifecycles).to.include({ succeeded: 19, lost: 1, duplicated: witness.length - 19 });
    expect(code).to.equal(1);
  });
});

describe('a fault on events, when the traffic is over', () => {
  const components = { billing: billing(), sink };
  const behind = (holder, fault) =>
    run({
      components,
      workload: orders(40),
      lifecycle,
      faults: [{ [holder]: { component: 'billing' } }, fault],
    });

  it('loses its whole count of the events that a pause had held up, if its `for` is not up', async () => {
    const { report, witness, keys } = await behind('pause', { drop: { to: 'sink', count: 30 }, for: '5min' });
    expect(report.faults[1]).to.include({ fired: 30, planned: 30 });
    expect(keys('failed')).to.have.members(notIn(witness, 40)).and.have.length(30);
  });

  it('delays its whole count of the events that an isolation had held up', async () => {
    const { report } = await behind('isolate', { delay: { to: 'sink', count: 20, by: '200ms' } });
    expect([report.verdict, report.faults[1].fired]).to.deep.equal(['pass', 20]);
  });

  it('is inconclusive if `drain` is up before it has hit its count', async () => {
    const { report } = await run({
      components,
      workload: orders(40),
      lifecycle: { ...lifecycle, drain: '3s' },
      faults: [{ slow: { to: 'sink', count: 40, by: '1s' } }],
    });
    expect(report.verdict).to.equal('inconclusive');
    expect(report.reasons.join('\n')).to.match(/had hit \d+ of 40 events when lifecycle.drain was up/);
  });
});

describe('an aimed kill', () => {
  const killing = (ack, after, component = 'billing') =>
    run({
      components: {
        billing: billing({ ack }),
        sink: worker({ from: 'out', witness: true, ack }, { restart: '100ms' }),
      },
      workload: orders(5, { rate: '1/s' }),
      lifecycle: { ...lifecycle, effects: 'cat witness.txt' },
      faults: [{ kill: { component, after } }],
    });

  for (const component of ['billing', 'sink']) {
    it(`after the ack stops ${component} before the very next line`, async () => {
      const { report, witness } = await killing('early', 'ack', component);
      expect(witness).to.have.length(4);
      expect(hops(report.losses)).to.deep.equal([[component, component, 'kill', 1]]);
      expect(report.faults[0].kills[0]).to.include({ instance: `${component}-1`, inFlight: 1 });
    });
  }

  it('after the publish lets that through and holds the ack, so the event comes twice', async () => {
    const { report, witness } = await killing('late', 'publish');
    expect(witness).to.have.length(6);
    expect([report.verdict, report.effects.doubled]).to.deep.equal(['fail', 1]);
    expect(report.lifecycles).to.include({ succeeded: 5, duplicated: 1, recovered: 1 });
  });

  it('after the delivery hits once, so the redelivery recovers', async () => {
    const { report, witness } = await killing('early', 'deliver');
    expect(witness).to.have.length(5);
    expect(report.faults[0].fired).to.equal(1);
    expect(report.lifecycles).to.include({ succeeded: 5, duplicated: 0, recovered: 1 });
  });
});

describe('a run with no evidence is inconclusive', () => {
  const components = { billing: billing(), sink };
  const cases = [
    ['no traffic', { workload: orders(0) }, /no traffic/],
    [
      'a drop on a route that nothing takes',
      { faults: [{ drop: { from: 'sink', to: 'billing', count: 3 } }] },
      /never fired/,
    ],
    [
      'a kill that is due after the traffic',
      { faults: [{ kill: { component: 'sink' }, at: '1min' }] },
      /traffic was over/,
    ],
    [
      'a kill that came after the traffic',
      {
        workload: orders(10),
        lifecycle: { ...lifecycle, mayEndAt: ['sink', 'billing'], within: '3s' },
        components: { billing: billing({ every: 2 }), sink },
        faults: [{ kill: { component: 'billing' }, at: '1500ms', when: 'acked == 15 && inFlight == 0' }],
      },
      /came after the traffic/,
    ],
    [
      'a store that cannot be read',
      { lifecycle: { ...lifecycle, effects: 'echo no such table >&2; exit 1' } },
      /lifecycle.effects could not be read: it exited with code 1/,
    ],
    [
      'a kill that misses a program outside its process group',
      {
        workload: orders(300),
        components: {
          billing: billing(
            {},
            { command: `node "${fixture('detaching.js')}" "${fixture('worker.js')}"`, restart: undefined },
          ),
          sink,
        },
        faults: [{ kill: { component: 'billing' }, at: '200ms' }],
      },
      /left the program connected/,
    ],
    [
      'a fault that was healed while the system stood still',
      {
        components: {
          billing: billing({}, { command: `echo $$ > pid; exec ${billing().command}`, adapter: 'proxy' }),
          sink,
        },
        faults: [{ duplicate: { to: 'sink', count: 5 } }],
        // A health check runs before the first fault and after the last. So this one freezes billing for just that time.
        health: [
          {
            command: `if mkdir frozen; then kill -STOP $(cat pid)
              else kill -CONT $(cat pid); until grep -q order-20 witness.txt; do sleep 0.1; done; fi`,
          },
        ],
      },
      /duplicate .* had hit 0 of 5 events when nothing had moved/,
    ],
  ];
  for (const [name, changes, reason] of cases) {
    it(name, async () => {
      const { code, report } = await run({ components, workload: orders(20), lifecycle, ...changes });
      expect([code, report.verdict]).to.deep.equal([3, 'inconclusive']);
      expect(report.reasons.join('\n')).to.match(reason);
    });
  }
});
