// The stagings on a cluster. Their shop is that of support/cluster.js, and the slow tests run them.
import { expect } from 'chai';
import { busy, expectLossAsWitnessed, expectPassAsWitnessed } from '../../support/cluster.js';

/** What the failure of a node may bring about in a correct application. */
const recovery = [
  'broken connection',
  'duplicates',
  // A publisher sends again what was not confirmed, and such a copy comes after later messages.
  'out of order',
  'not consuming',
  'refused publishes',
  'failed connection',
];

const survived = (as, fault, check) => ({
  as,
  fault,
  also: recovery,
  effect(run) {
    expectPassAsWitnessed(run);
    check(run, run.report.cluster);
  },
});

const breaksBilling = ({ troubles }) => expect(troubles).to.include('in broke');

/** The sink saw nothing while the queue had no leader. */
function holdsAnElection({ longestGapMs }, { failures: [{ withoutLeaderMs }] }) {
  expect(withoutLeaderMs.out).to.be.within(1, longestGapMs + 500);
}

const blocksFor =
  (resource) =>
  ({ troubles, longestGapMs }) => {
    expect(troubles).to.include(`low on ${resource}`);
    expect(longestGapMs).to.be.at.least(1000);
  };

/** A correct application, under each fault. */
export const survivals = [
  survived('of the leader', { killNode: { leaderOf: 'out' }, when: busy, for: '1s' }, holdsAnElection),
  survived(
    'at a step',
    { killNode: { connectedTo: 'billing', before: 'publish' }, for: '1s' },
    breaksBilling,
  ),
  survived('of a client', { stopNode: { connectedTo: 'billing' }, when: busy, for: '1s' }, breaksBilling),
  survived('of the leader', { pauseNode: { leaderOf: 'out' }, when: busy, for: '20s' }, holdsAnElection),
  survived('in silence', { partition: { leaderOf: 'out' }, when: busy, for: '20s' }, holdsAnElection),
  survived(
    'by resets',
    { partition: { leaderOf: 'out', how: 'reset' }, when: busy, for: '3s' },
    holdsAnElection,
  ),
  survived('of all three', { rollingRestart: {}, when: busy }, (run, { failures }) => {
    breaksBilling(run);
    expect(failures.map(({ node }) => node)).to.have.members([1, 2, 3]);
  }),
  survived('for a while', { memoryAlarm: {}, when: busy, for: '3s' }, blocksFor('memory')),
  survived('for a while', { diskAlarm: {}, when: busy, for: '3s' }, blocksFor('disk')),
];

const lostBy = (cause) => (run) => expectLossAsWitnessed(run, cause);

const classic = (as, changes) => ({
  as,
  // The sink is slow, so that messages are waiting in the queue at the kill.
  fault: {
    together: [
      { slow: { to: 'sink', by: '100ms' }, for: '2s' },
      { killNode: { leaderOf: 'out' }, when: 'queues.out.depth >= 10', for: '1s' },
    ],
  },
  kind: 'killNode',
  changes,
  finds: ['classic queue on a failed node', 'billing → sink'],
  causes: ['node failure'],
  also: [...recovery, 'missing queue'],
  effect: lostBy('classic queue on a failed node'),
});

/** Each has one flaw, which the failure of a node brings out. */
export const flaws = [
  {
    as: 'with no confirms',
    fault: { killNode: { connectedTo: 'billing', before: 'publish' }, for: '1s' },
    changes: { billing: { flaw: 'no confirms' } },
    finds: ['unconfirmed publish', 'billing'],
    causes: ['node failure'],
    also: recovery,
    effect: lostBy('publish never confirmed'),
  },
  classic('with a transient queue', { queues: { out: { durable: false } } }),
  classic('with transient messages in a classic queue', {
    queues: { out: {} },
    billing: { flaw: 'transient messages' },
  }),
  {
    as: 'with a consumer that subscribes once',
    fault: { stopNode: { connectedTo: 'sink' }, when: busy, for: '1s' },
    changes: { sink: { flaw: 'subscribes once' } },
    finds: ['consumer did not come back', 'sink'],
    causes: ['outdated subscription', 'node failure'],
    isUnranked: true,
    also: recovery,
    effect: lostBy('no consumer'),
  },
];
