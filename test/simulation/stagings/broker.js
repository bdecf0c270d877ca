import { expect } from 'chai';
import { hops } from '../../support/cli.js';
import {
  aroundWindow,
  billing,
  expectLossesAsWitnessed,
  numbers,
  sales,
  sink,
  window,
} from '../../support/stage.js';

const proxy = { adapter: 'proxy' };
const reconnecting = {
  billing: billing({ reconnects: true }, proxy),
  sink: sink({ reconnects: true }, proxy),
};
const busy = 'components.sink.received >= 20';
const routed = (behaviour) => ({
  billing: billing({
    to: [['shop', 'out']],
    queues: { out: {} },
    binds: [['out', 'shop', 'out']],
    ...behaviour,
  }),
});
const losesNothing = ({ report, missing }) =>
  expect([report.verdict, missing(report.lifecycles.emitted)]).to.deep.equal(['pass', []]);

const broken = (fault, component) => ({
  fault,
  changes: { components: reconnecting, workload: sales(300) },
  finds: ['broken connection', `${component}-1`],
  causes: ['unreachability'],
  also: ['duplicates', 'out of order'],
  effect: losesNothing,
});

const repeated = (kind, component) => ({
  fault: { [kind]: { component } },
  changes: { components: reconnecting, lifecycle: { effects: 'cat stored.txt' } },
  finds: ['doubled effects', 'sink'],
  causes: ['state mismatch'],
  also: ['broken connection', 'out of order'],
  hasNoNormalEnd: true,
  effect({ report, seen }) {
    const twice = new Set(seen.filter((n, index) => seen.indexOf(n) < index));
    expect(report.effects).to.include({ stored: 200, doubled: twice.size, harmless: 0 });
  },
});

const congestion = [
  'link congestion',
  'overloaded channel',
  'inaccessible consumer',
  'improper stratification',
];

const heldUp = (fault, finds, causes) => ({
  fault: { ...fault, when: busy, for: '2500ms' },
  changes: { ...proxy, workload: sales(400) },
  finds,
  causes,
  also: ['not consuming'],
  effect: losesNothing,
});

export default [
  {
    fault: { purgeQueue: { queue: 'out' }, when: 'queues.out.depth >= 20' },
    changes: { components: { sink: sink({ workMs: 20, prefetch: 1 }) } },
    finds: ['vanished messages', 'billing → sink'],
    causes: ['event loss'],
    effect(run) {
      expectLossesAsWitnessed(run);
      expect(hops(run.report.losses)).to.deep.equal([
        ['billing', 'sink', 'purgeQueue', run.missing(200).length],
      ]);
      expect(run.report.faults[0].details).to.deep.equal([`${run.missing(200).length} messages`]);
    },
  },
  {
    fault: { deleteQueue: { queue: 'out' }, when: busy },
    finds: ['missing queue', 'out'],
    causes: ['endpoint address change'],
    also: ['unroutable messages', 'not consuming'],
    hasNoNormalEnd: true,
    effect(run) {
      expectLossesAsWitnessed(run);
      expect(run.report.losses.map(({ cause }) => cause)).to.deep.equal(['deleteQueue']);
    },
  },
  ...[true, false].map((mandatory) => ({
    as: mandatory ? 'under mandatory publishes' : 'under plain ones',
    fault: { unbind: { queue: 'out' }, ...window },
    changes: { components: routed({ mandatory }), workload: aroundWindow },
    finds: mandatory ? ['unroutable messages', 'billing'] : ['vanished messages', 'billing → sink'],
    causes: [mandatory ? 'unmatchable filter' : 'outdated subscription'],
    effect(run) {
      expectLossesAsWitnessed(run);
      expect(run.report.losses.map(({ cause }) => cause)).to.deep.equal(['unbind']);
    },
  })),
  ...['stop', 'kill'].map((how) => ({
    as: `by a ${how}`,
    fault: { restartBroker: { how }, when: busy },
    changes: { components: { ...reconnecting, sink: sink({ reconnects: true }) }, workload: sales(300) },
    hasOwnBroker: true,
    finds: ['broker away', 'the broker'],
    causes: ['unreachability'],
    also: ['broken connection', 'duplicates', 'not consuming', 'out of order', 'refused publishes'],
    effect({ report, longestGapMs, keys, seen }) {
      expect(longestGapMs).to.be.at.least(1000);
      expect(keys('succeeded')).to.have.members([...new Set(seen)].map((n) => `order-${n}`));
      expect(report.verdict).to.equal('pass');
    },
  })),
  broken({ disconnect: { component: 'sink' }, when: busy }, 'sink'),
  broken({ closeChannel: { component: 'billing' }, when: busy }, 'billing'),
  {
    ...broken(undefined, 'sink'),
    kind: 'refuse',
    fault: {
      together: [{ refuse: { component: 'sink' } }, { disconnect: { component: 'sink' } }],
      when: busy,
      for: '1s',
    },
    effect: ({ longestGapMs }) => expect(longestGapMs).to.be.at.least(700),
  },
  repeated('loseAck', 'sink'),
  repeated('loseConfirm', 'billing'),
  {
    fault: { nackPublish: { component: 'billing', count: 3 } },
    changes: proxy,
    finds: ['refused publishes', 'billing'],
    causes: ['event loss', 'overloaded channel'],
    also: ['duplicates'],
    hasNoNormalEnd: true,
    effect: losesNothing,
  },
  {
    fault: { cancelConsumer: { component: 'sink' }, when: busy },
    changes: proxy,
    finds: ['not consuming', 'sink'],
    causes: ['outdated subscription'],
    hasNoNormalEnd: true,
    effect(run) {
      expectLossesAsWitnessed(run);
      expect(run.seen).to.deep.equal(numbers(1, run.seen.length));
    },
  },
  heldUp(
    { blackhole: { component: 'sink' } },
    ['not consuming', 'sink'],
    ['inaccessible consumer', 'outdated subscription', 'unreachability', 'process deadlock'],
  ),
  heldUp({ throttle: { component: 'sink', rate: '2kB/s' } }, ['slow channel', 'billing → sink'], congestion),
  heldUp({ latency: { component: 'sink', by: '1500ms' } }, ['slow channel', 'billing → sink'], congestion),
  heldUp({ block: { component: 'billing' } }, ['slow channel', 'workload → billing'], congestion),
];
