import { expect } from 'chai';
import { hops } from '../../support/cli.js';
import {
  actor,
  aroundWindow,
  billing,
  expectLossesAsWitnessed,
  numbers,
  sales,
  sink,
  window,
} from '../../support/stage.js';

const restart = { restart: '100ms' };
const acksEarly = { early: true, workMs: 150 };
// Once the sink is `busy`, this one has an acked event in hand, however long the fault takes to come.
const holdsOne = { ...acksEarly, holds: 1 };
const pids = (events) => [...new Set(events.map(({ pid }) => pid))];
const busy = 'components.sink.received >= 20';
// A `for` includes the time that the fault takes to get hold, so it is well above the gap that the sink must see.
const standstill = '3500ms';

const stalled = (adapter, fault) => ({
  as: `with adapter ${adapter}`,
  fault: { ...fault, when: busy, for: standstill },
  changes: { adapter, workload: sales(400) },
  finds: ['not consuming', 'sink'],
  causes: ['inaccessible consumer', 'outdated subscription', 'unreachability', 'process deadlock'],
  effect({ longestGapMs, seen, report }) {
    expect(longestGapMs).to.be.at.least(2200);
    expect(seen).to.have.members(numbers(1, 400));
    expect(report.verdict).to.equal('pass');
  },
});

export default [
  ...[{ kill: { component: 'billing' } }, { killSource: {} }].map((fault) => ({
    fault: { ...fault, when: busy },
    // The last events must come after the kill, even if a stall delays it by 2 s.
    changes: { components: { billing: billing(holdsOne, restart) }, workload: sales(300) },
    finds: ['early ack', 'billing'],
    causes: ['event loss'],
    effect(run) {
      expectLossesAsWitnessed(run);
      const evidence = run.report.findings.map((finding) => finding.evidence).join();
      expect(evidence).to.match(/billing acks before it publishes: \d+ events were acked and never sent/);
    },
  })),
  {
    as: 'with the only event, which does not starve the sink',
    fault: { kill: { component: 'billing', after: 'ack' } },
    changes: { components: { billing: billing(acksEarly, restart) }, workload: sales(1) },
    finds: ['early ack', 'billing'],
    causes: ['event loss'],
    hasNoNormalEnd: true,
    effect: expectLossesAsWitnessed,
  },
  {
    as: 'twice',
    fault: { killSource: {}, when: busy, every: '1500ms', times: 2 },
    changes: { components: { billing: billing({}, restart) }, workload: sales(400) },
    also: ['duplicates'],
    effect({ report, missing }) {
      expect(report.faults[0].kills.map(({ instance }) => instance)).to.deep.equal([
        'billing-1',
        'billing-1',
      ]);
      expect([report.verdict, missing(400)]).to.deep.equal(['pass', []]);
    },
  },
  ...['node', 'proxy'].map((adapter) => ({
    as: `of a worker that finishes its work, with adapter ${adapter}`,
    fault: { stop: { component: 'billing' }, when: busy },
    changes: { components: { billing: billing({ ...acksEarly, graceful: true }, { ...restart, adapter }) } },
    effect({ report, missing }) {
      expect([report.verdict, missing(200)]).to.deep.equal(['pass', []]);
      expect(report.faults[0]).not.to.have.property('kills');
      expect(report.faults[0].stops[0]).to.include({ instance: 'billing-1', wasForced: false });
    },
  })),
  {
    as: 'of one that ignores it',
    fault: { stop: { component: 'billing', grace: '300ms' }, when: busy },
    changes: {
      components: { billing: billing({ ...holdsOne, graceful: 'never' }, restart) },
      workload: sales(300),
    },
    finds: ['early ack', 'billing'],
    causes: ['migration failure', 'event loss'],
    effect(run) {
      expectLossesAsWitnessed(run);
      expect(run.report.losses[0].cause).to.equal('stop');
      expect(run.report.faults[0].stops[0].wasForced).to.equal(true);
    },
  },
  ...['node', 'proxy'].flatMap((adapter) => [
    stalled(adapter, { pause: { component: 'sink' } }),
    stalled(adapter, { isolate: { component: 'sink' } }),
  ]),
  {
    as: 'to none',
    fault: { scale: { component: 'sink', instances: 0 }, when: busy, for: '2500ms' },
    changes: { workload: sales(400) },
    finds: ['slow channel', 'billing → sink'],
    causes: ['inaccessible consumer', 'overloaded channel', 'improper stratification', 'link congestion'],
    also: ['duplicates'],
    effect({ events, longestGapMs, missing }) {
      expect([pids(events).length, missing(400)]).to.deep.equal([2, []]);
      expect(longestGapMs).to.be.at.least(2200);
    },
  },
  {
    as: 'up',
    fault: { scale: { component: 'sink', instances: 3 }, for: '4s' },
    changes: { workload: sales(300, { rate: '50/s' }), constraints: { sink: 'instances <= 1' } },
    also: ['duplicates'],
    effect({ events, report }) {
      expect([pids(events).length, pids(events.slice(-30)).length]).to.deep.equal([3, 1]);
      expect(report.constraints[0].violations).to.have.length(1);
    },
  },
  {
    fault: { skewClock: { component: 'sink', by: '-2min' }, ...window },
    changes: { workload: aroundWindow },
    finds: ['clock skew', 'sink-1'],
    causes: ['unsynchronized clocks'],
    effect({ events, report }) {
      const offsets = new Set(events.map(({ atMs, clockMs }) => Math.round((atMs - clockMs) / 1000) + 0));
      expect([...offsets]).to.have.members([0, 120]);
      expect(report.findings[0].evidence).to.include('120.0 s behind');
      expect(report.latency.max).to.be.below(60_000);
    },
  },
  ...[
    { adapter: 'node', count: 15, sent: [15, 15] },
    { adapter: 'proxy', lasts: '1s', sent: [1, 21] },
  ].map(({ adapter, count, lasts, sent }) => ({
    as: `junk, with adapter ${adapter}`,
    fault: { traffic: { to: 'sink', size: '2kB', rate: '20/s', count }, for: lasts },
    changes: { adapter },
    finds: ['foreign messages', 'sink'],
    causes: ['overloaded channel', 'unparseable data format', 'uncorrelatable event'],
    isUnranked: true,
    effect({ lines, report }) {
      expect(lines('junk.txt')).to.deep.equal(Array(report.faults[0].fired).fill('2000'));
      expect(report.faults[0].fired).to.be.within(...sent);
      expect(report.lifecycles).to.include({ emitted: 200, succeeded: 200 });
    },
  })),
  {
    as: 'valid, at a bounded queue',
    fault: { traffic: { queue: 'out', kind: 'valid', rate: '500/s', count: 300 }, at: '200ms' },
    changes: {
      // On a busy machine the traffic takes seconds, and must be over before the last 30 events.
      workload: sales(300, { rate: '50/s' }),
      components: {
        billing: billing({ queues: { out: { maxLength: 60 } } }),
        sink: sink({ queues: { out: { maxLength: 60 } }, workMs: 20, prefetch: 4 }),
      },
    },
    finds: ['overflowing queue', 'out'],
    causes: ['overloaded channel', 'buffer overflow'],
    also: ['foreign messages'],
    effect(run) {
      expectLossesAsWitnessed(run);
      expect(run.seen.filter((n) => n > 300)).not.to.have.length(0);
    },
  },
  {
    as: 'that a redelivery mends',
    fault: { corrupt: { to: 'billing', field: 'n', value: 7000, where: 'body.n == 20' } },
    changes: { components: { billing: billing({ every: 7000, does: 'requeue' }) } },
    finds: ['altered messages', 'workload → billing'],
    causes: ['unparseable data format', 'transmission bit flip'],
    also: ['out of order'],
    effect({ report, seen }) {
      expect(seen).to.have.members(numbers(1, 200));
      expect(report.lifecycles).to.include({ succeeded: 200, recovered: 1 });
    },
  },
  {
    as: 'on one branch of a join',
    fault: { drop: { from: 'right', to: 'join', where: 'body.n <= 14' } },
    changes: {
      components: {
        billing: billing({ to: ['l', 'r'] }),
        left: actor({ from: 'l', to: ['a'] }),
        right: actor({ from: 'r', to: ['b'] }),
        join: actor({ from: ['a', 'b'], to: ['out'], joins: true }),
      },
    },
    finds: ['stuck join', 'join'],
    causes: ['event loss', 'unsatisfiable dependency', 'process deadlock'],
    also: ['vanished messages'],
    effect(run) {
      expectLossesAsWitnessed(run);
      expect(hops(run.report.losses)).to.deep.equal([['right', 'join', 'drop', 14]]);
      expect(run.report.findings[1].evidence).to.equal(
        'join waits for right: 14 events were left half joined.',
      );
    },
  },
  {
    as: 'with its undo',
    fault: {
      exec: { command: 'kill -STOP "$(cat sink.pid)"', undo: 'kill -CONT "$(cat sink.pid)"' },
      when: busy,
      for: standstill,
    },
    changes: {
      workload: sales(400),
      components: { sink: { ...sink(), command: `echo $$ > sink.pid; exec ${sink().command}` } },
    },
    finds: ['not consuming', 'sink'],
    causes: ['inaccessible consumer', 'outdated subscription', 'unreachability', 'process deadlock'],
    effect: ({ longestGapMs }) => expect(longestGapMs).to.be.at.least(2200),
  },
];
