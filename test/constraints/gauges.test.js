import { deserialize, serialize } from 'node:v8';
import { expect } from 'chai';
import { noCounts } from '#dist/reporting/counts.js';
import { Gauges } from '#dist/constraints/gauges.js';

const maxIncarnations = 5000;

const heartbeat = (incarnation, received) => ({
  incarnation,
  observed: received,
  components: [
    { name: 'billing', consumes: [], state: '{}', counts: { ...noCounts(), received }, constraints: [] },
  ],
});

const receivedIn = (gauges) =>
  gauges.sample([], { timeMs: 0, queues: {}, lifecycles: {}, latency: null }).received;

describe('the counts of a system', () => {
  it('keep what evicted incarnations counted, and evict the longest silent first, also after a restore', () => {
    const before = new Gauges([]);
    for (let index = 0; index < maxIncarnations; index++) before.takeHeartbeat(heartbeat(`i${index}`, 1));
    before.takeHeartbeat(heartbeat('i0', 2));
    const gauges = new Gauges([]);
    gauges.restore(deserialize(serialize(before.save())));
    gauges.takeHeartbeat(heartbeat('new', 1));
    // Had i0 been evicted, this total would be added to its earlier one, and not replace it.
    gauges.takeHeartbeat(heartbeat('i0', 3));
    expect(receivedIn(gauges)).to.equal(maxIncarnations + 3);
    const { accounts } = gauges.save().rest;
    expect([accounts.size, accounts.has('i1')]).to.deep.equal([maxIncarnations, false]);
  });
});
