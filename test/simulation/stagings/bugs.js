// Mistakes of the application itself, which no action can stage.
import { expect } from 'chai';
import { actor, billing, expectLossesAsWitnessed, numbers, sales, sink } from '../../support/stage.js';

const workload = sales(60);
const limited = { in: { arguments: { 'x-queue-type': 'quorum', 'x-delivery-limit': 3 } } };
const shortLived = { out: { messageTtl: 150 } };
const speaksAmqp10 =
  "net.connect(process.env.AMQP_PORT, '127.0.0.1').resume().end(Buffer.from('414d515000010000', 'hex'))";
const twoQueues = [
  ['out', 'shop', 'out'],
  ['old', 'shop', 'out'],
];

export default [
  {
    as: 'an event that is sent back for ever',
    changes: {
      components: { sink: sink({ every: 50, does: 'back', witness: false }) },
    },
    finds: ['cycle', 'billing, sink'],
    causes: ['cyclic processing logic'],
    effect: ({ report }) => expect(report.verdict).to.equal('inconclusive'),
  },
  {
    as: 'a queue that dead-letters into itself',
    changes: {
      components: {
        billing: billing({ queues: { in: { deadLetterExchange: '', deadLetterRoutingKey: 'in' } } }),
      },
    },
    finds: ['dead-letter cycle', 'in'],
    causes: ['cyclic processing logic'],
    effect({ report, stderr }) {
      expect(report.verdict).to.equal('pass');
      expect(stderr).to.match(/form a cycle: "in" → "in"[^]*Sending \d+ events/);
    },
  },
  {
    as: 'a message that is put back until the delivery limit',
    changes: { components: { billing: billing({ every: 20, does: 'requeue', queues: limited }) } },
    finds: ['poison message', 'billing'],
    causes: ['unparseable data format'],
    effect(run) {
      expectLossesAsWitnessed(run);
      expect(run.report.findings[0].evidence).to.include('3 events were dropped at the delivery limit');
    },
  },
  {
    as: 'a forgotten second queue',
    changes: {
      components: {
        billing: billing({ to: [['shop', 'out']] }),
        sink: sink({ from: ['out', 'old'], binds: twoQueues }),
      },
    },
    finds: ['doubled consumers', 'sink'],
    causes: ['duplicate subscription'],
    also: ['duplicates'],
    effect: ({ seen }) => expect(seen).to.have.length(120),
  },
  {
    as: "another component on the sink's queue",
    changes: { components: { auditor: actor({ from: 'out' }) } },
    finds: ['doubled consumers', 'out'],
    causes: ['duplicate subscription'],
    also: ['swallowed events'],
    effect: expectLossesAsWitnessed,
  },
  {
    as: 'a replica that never gets its turn',
    // The broker turns to the replica whenever the sink's prefetch is full, so that has room for all events.
    changes: { components: { sink: sink({ priority: 5, prefetch: 100 }), spare: actor({ from: 'out' }) } },
    finds: ['starved consumer', 'spare'],
    causes: ['starvation', 'unmatchable filter'],
    isUnranked: true,
    effect: ({ seen }) => expect(seen).to.have.members(numbers(1, 60)),
  },
  {
    as: 'a binding with a typo',
    changes: {
      components: {
        billing: billing({ to: [['shop', 'out']] }),
        sink: sink({ binds: [['out', 'shop', 'uot']] }),
      },
    },
    finds: ['unroutable messages', 'billing'],
    causes: ['unmatchable filter', 'endpoint address change'],
    also: ['starved consumer'],
    effect: expectLossesAsWitnessed,
  },
  {
    as: 'a handler that swallows some events',
    changes: { components: { billing: billing({ every: 10, does: 'swallow' }) } },
    finds: ['swallowed events', 'billing'],
    causes: ['event loss', 'improper stratification'],
    isUnranked: true,
    effect: expectLossesAsWitnessed,
  },
  {
    as: 'a handler that waits for ever, and fills its prefetch',
    changes: { components: { sink: sink({ every: 20, does: 'hang', prefetch: 1 }) } },
    finds: ['not consuming', 'sink'],
    causes: ['inaccessible consumer', 'outdated subscription', 'unreachability', 'process deadlock'],
    isUnranked: true,
    effect: ({ report, seen }) =>
      expect([report.verdict, seen]).to.deep.equal(['inconclusive', numbers(1, 19)]),
  },
  {
    as: 'a wrong sum',
    changes: {
      components: { billing: billing({ every: 10, does: 'inflate' }) },
      lifecycle: { valid: 'body.total < 100' },
    },
    finds: ['invalid results', 'sink'],
    causes: ['faulty aggregation', 'transformation fault', 'state mismatch'],
    isUnranked: true,
    effect: ({ report }) => expect(report.lifecycles.failed).to.equal(6),
  },
  {
    as: 'a join that has both halves, and drops them',
    changes: {
      components: {
        billing: billing({ to: ['a', 'b'] }),
        join: actor({ from: ['a', 'b'], to: ['out'], joins: true, every: 20, does: 'swallow' }),
      },
    },
    finds: ['swallowed events', 'join'],
    causes: ['event loss', 'improper stratification'],
    isUnranked: true,
    effect: expectLossesAsWitnessed,
  },
  ...[
    {
      finds: ['no consumer', 'sink'],
      causes: ['node failure', 'inaccessible consumer', 'outdated subscription'],
    },
    { finds: ['node failure', 'sink-1'], causes: ['node failure'] },
  ].map(({ finds, causes }) => ({
    as: `a sink that exits, with nobody to restart it, as ${finds[0]}`,
    changes: {
      components: {
        sink: {
          // It gets no further than the tenth event, so some are left however late it is killed.
          ...sink({ holds: 10, prefetch: 1 }),
          command: `${sink().command} & until [ -s stored.txt ]; do sleep 0.05; done; kill $!`,
        },
      },
    },
    finds,
    causes,
    isUnranked: true,
    also: ['no consumer', 'node failure', 'early ack'],
    effect: ({ report }) => expect(report.losses[0].cause).to.equal('no consumer'),
  })),
  {
    as: 'a publish to an exchange that does not exist',
    changes: {
      components: { billing: billing({ to: [['nowhere', 'out']], early: true, reconnects: true }) },
    },
    finds: ['closed by the broker', 'billing-1'],
    causes: ['endpoint address change'],
    also: ['early ack', 'out of order'],
    effect: expectLossesAsWitnessed,
  },
  {
    as: 'a second client that speaks AMQP 1.0',
    changes: {
      components: {
        sink: sink({}, { adapter: 'proxy', command: `node -e "${speaksAmqp10}"; ${sink().command}` }),
      },
    },
    finds: ['failed connection', 'sink'],
    causes: ['unreachability'],
    effect: ({ seen }) => expect(seen).to.have.length(60),
  },
  {
    as: 'a TTL that is shorter than the backlog',
    changes: {
      components: {
        billing: billing({ queues: shortLived }),
        sink: sink({ queues: shortLived, workMs: 100, prefetch: 1 }),
      },
    },
    finds: ['lost by a setting', 'billing → sink'],
    causes: ['overloaded channel', 'inaccessible consumer'],
    effect: expectLossesAsWitnessed,
  },
  {
    as: 'a component that passes nothing on in time',
    changes: { components: { billing: billing({ every: 1, does: 'swallow' }) } },
    finds: ['held events', 'billing'],
    causes: ['improper stratification'],
    effect: ({ seen }) => expect(seen).to.deep.equal([]),
  },
].map((bug) => ({ ...bug, changes: { workload, ...bug.changes }, hasNoNormalEnd: true }));
