import { readFileSync } from 'node:fs';
import { join } from 'node:path';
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

const fired = ({ report }) => report.faults[0].fired;
const overtaken = (seen) => seen.filter((n, index) => seen.slice(0, index).some((earlier) => earlier > n));

const stagings = (adapter, side, place) => [
  {
    fault: { drop: { ...place, everyNth: 4 }, ...window },
    finds: ['vanished messages', 'billing → sink'],
    causes: ['event loss'],
    effect(run) {
      expectLossesAsWitnessed(run);
      expect(hops(run.report.losses)).to.deep.equal([['billing', 'sink', 'drop', fired(run)]]);
      const [first, ...rest] = run.missing(200);
      expect(rest).to.deep.equal(rest.map((_, index) => first + 4 * (index + 1)));
    },
  },
  {
    fault: { duplicate: { ...place, where: 'body.n % 5 == 0' }, ...window },
    finds: ['duplicates', 'sink'],
    causes: ['state mismatch'],
    effect(run) {
      const twice = run.seen.filter((n, index) => run.seen.indexOf(n) < index);
      expect(twice).to.have.length(fired(run));
      expect(twice.filter((n) => n % 5 !== 0)).to.deep.equal([]);
      expect(run.report.lifecycles).to.include({ succeeded: 200, duplicated: twice.length });
    },
  },
  {
    fault: { delay: { ...place, by: '1500ms', jitter: '100ms', where: 'body.n % 10 == 0 && body.n <= 100' } },
    // Billing must go on taking events while it waits for the confirm of a delayed one.
    changes: { components: { billing: billing({ prefetch: 200 }, { adapter }) } },
    finds: ['out of order', 'billing → sink'],
    causes: ['garbled event order'],
    effect(run) {
      expect(overtaken(run.seen)).to.have.members(numbers(1, 10).map((n) => n * 10));
      expect(run.report.latency.max).to.be.at.least(1400);
      expect([run.report.verdict, fired(run)]).to.deep.equal(['pass', 10]);
    },
  },
  {
    fault: { reorder: { ...place, behind: 2, everyNth: 10 }, ...window },
    finds: ['out of order', 'billing → sink'],
    causes: ['garbled event order'],
    effect(run) {
      expect(overtaken(run.seen)).to.have.length(fired(run));
      expect(run.seen).to.have.members(numbers(1, 200));
    },
  },
  {
    as: 'a changed field',
    fault: { corrupt: { ...place, field: 'total', value: -1, everyNth: 5 }, ...window },
    changes: { lifecycle: { valid: 'body.total > 0' } },
    finds: ['invalid results', 'sink'],
    causes: ['transformation fault', 'state mismatch', 'faulty aggregation'],
    also: ['altered messages'],
    effect(run) {
      const changed = run.events.filter(({ total }) => total === -1).map(({ id }) => id);
      expect(run.keys('failed')).to.have.members(changed).and.have.length(fired(run));
      expect(run.report.losses[0].cause).to.equal('corrupt');
    },
  },
  {
    as: side === 'publish' ? 'truncated' : 'unparseable',
    fault: {
      corrupt: { ...place, how: side === 'publish' ? 'truncate' : 'unparseable', everyNth: 5 },
      ...window,
    },
    finds: ['rejected events', 'sink'],
    causes: ['unparseable data format', 'transformation fault'],
    also: ['altered messages'],
    effect(run) {
      expectLossesAsWitnessed(run);
      expect(run.lines('junk.txt')).to.have.length(fired(run));
      expect(hops(run.report.losses)).to.deep.equal([['sink', 'sink', 'corrupt', fired(run)]]);
    },
  },
  {
    fault: { misroute: { ...place, intoQueue: 'side', everyNth: 5 }, ...window },
    changes: { components: { auditor: sink({ from: 'side' }, { adapter }) } },
    finds: ['rerouted messages', 'billing → auditor'],
    causes: ['endpoint address change'],
    also: ['vanished messages', 'swallowed events'],
    effect(run) {
      const astray = run.events.filter(({ route }) => route === 'side').map(({ id }) => id);
      expect(run.keys('failed')).to.have.members(astray).and.have.length(fired(run));
      expect(hops(run.report.losses)).to.deep.equal([['billing', 'sink', 'misroute', astray.length]]);
    },
  },
];

const onDeliveryOnly = [
  {
    as: 'a wrong value that only runs without faults can show',
    fault: { corrupt: { to: 'billing', field: 'total', value: 11, where: 'body.n <= 3' } },
    changes: {
      setup: 'rm -f witness.txt',
      workload: sales(40),
      lifecycle: { valid: 'body.total > 0', compare: true },
    },
    finds: ['different outputs', 'sink'],
    causes: ['transformation fault', 'state mismatch', 'faulty aggregation'],
    isUnranked: true,
    also: ['altered messages'],
    effect({ events, report }) {
      const changed = events.filter(({ total }) => total === 11).map(({ id }) => id);
      expect(report.outputs.examples).to.have.members(changed).and.have.length(3);
    },
  },
  {
    as: 'a flipped bit',
    fault: { corrupt: { to: 'sink', where: 'body.n <= 40' } },
    finds: ['altered messages', 'billing → sink'],
    causes: ['unparseable data format', 'transmission bit flip'],
    also: ['rejected events'],
    // A flip can turn one number into another.
    hasNoNormalEnd: true,
    effect({ events, lines, report }) {
      const isWhole = ({ id, n, total, account }) => id === `order-${n}` && total === 10 && account === n % 3;
      expect(events.filter((event) => !isWhole(event)).length + lines('junk.txt').length).to.equal(40);
      expect(report.lifecycles).to.include({ succeeded: 160, failed: lines('junk.txt').length });
    },
  },
  {
    as: 'of all messages',
    fault: { delay: { to: 'sink', by: '1200ms' }, for: '1500ms' },
    finds: ['slow channel', 'billing → sink'],
    causes: ['link congestion', 'overloaded channel', 'inaccessible consumer', 'improper stratification'],
    also: ['out of order'],
    effect: ({ report }) =>
      expect([report.verdict, report.latency.max >= 1200]).to.deep.equal(['pass', true]),
  },
  {
    fault: { slow: { queue: 'out', by: '100ms' }, for: '2s' },
    changes: { workload: sales(300) },
    finds: ['slow channel', 'billing → sink'],
    causes: ['overloaded channel', 'inaccessible consumer', 'improper stratification', 'link congestion'],
    effect({ events, seen, folder }) {
      expect(seen).to.deep.equal(numbers(1, 300));
      // Counted from the start of the run, since a busy sink may be late in writing down its first event.
      const { startMs } = JSON.parse(readFileSync(join(folder, 'out/run.json'), 'utf8'));
      expect(events[10].atMs - startMs).to.be.at.least(1050);
    },
  },
];

/** Each fault on messages, on delivery and on publish, as carried out by this adapter. */
export const stagingsOnMessages = (adapter) =>
  [
    ...stagings(adapter, 'delivery', { from: 'billing', to: 'sink' }).map((each) => ({
      ...each,
      on: 'delivery',
    })),
    ...stagings(adapter, 'publish', { from: 'billing', routingKey: 'out' }).map((each) => ({
      ...each,
      on: 'publish',
    })),
    ...onDeliveryOnly.map((each) => ({ ...each, on: 'delivery' })),
  ].map(({ as, on, changes, ...each }) => ({
    ...each,
    as: [as, `on ${on}`, `by the ${adapter === 'node' ? 'probe' : 'proxy'}`].filter(Boolean).join(', '),
    changes: { adapter, ...(each.fault.at && { workload: aroundWindow }), ...changes },
  }));
