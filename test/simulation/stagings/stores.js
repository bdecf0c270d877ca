// Stagings with a database. Their `changes` go to `shopWith`, and `effect` also gets the orders that SQL shows as shipped.
import { expect } from 'chai';
import { expectAsStored, inNode, table } from '../../support/stores.js';

const shipping = { component: 'shipping', dependency: 'store' };
const withShipping = (habit, spec) => ({ components: { shipping: inNode(habit, spec) } });
const harms = (harm) => (run, shipped) =>
  expect(expectAsStored(run, shipped)).to.deep.equal({ lost: 0, doubled: 0, ...harm });
const evidenceOf = ({ report }) => report.findings.map(({ evidence }) => evidence).join('\n');

export default [
  {
    fault: { loseReply: shipping },
    changes: withShipping('repeats'),
    finds: ['doubled effects', 'shipping'],
    causes: ['state mismatch'],
    effect(run, shipped) {
      harms({ doubled: 1 })(run, shipped);
      expect(evidenceOf(run)).to.include(
        'got it → store INSERT shipments committed → loseReply after commit → requeued → got it again → store INSERT shipments committed → acked.',
      );
    },
  },
  {
    fault: { failCall: { ...shipping, error: 'serialization' } },
    changes: withShipping('swallows'),
    finds: ['error swallowed and acked', 'shipping'],
    causes: ['event loss'],
    effect(run, shipped) {
      harms({ lost: 1 })(run, shipped);
      expect(evidenceOf(run)).to.include('store INSERT shipments failed → acked.');
    },
  },
  {
    fault: { delayReply: { ...shipping, by: '700ms' } },
    changes: withShipping('correct'),
    effect(run, shipped) {
      harms()(run, shipped);
      expect(run.report.components.shipping.latency.max).to.be.at.least(690);
    },
  },
  {
    fault: { latency: { ...shipping, by: '20ms' } },
    changes: withShipping('correct'),
    effect(run, shipped) {
      harms()(run, shipped);
      expect(run.report.components.shipping.latency.p50).to.be.at.least(39);
    },
  },
  {
    as: 'an ack before the commit, in a run that loses nothing',
    changes: withShipping('acksFirst'),
    finds: ['ack before commit', 'shipping'],
    causes: ['event loss'],
    effect: harms(),
  },
  {
    as: 'after a commit',
    fault: { kill: { component: 'source', after: 'commit' } },
    changes: {
      components: { source: inNode('dualWrite', { job: true }), shipping: inNode('correct') },
      workload: undefined,
      lifecycle: { accepted: table('orders') },
    },
    finds: ['dual write', 'source'],
    causes: ['state mismatch'],
    effect: harms({ lost: 1 }),
  },
];
