import { expect } from 'chai';
import { Gauges } from '#dist/constraints/gauges.js';
import { ViolationTracker } from '#dist/constraints/violations.js';
import { noCounts } from '#dist/reporting/counts.js';

/** The error of each constraint that is tracked, after one sample. */
function errorsOf(expressions) {
  const constraints = expressions.map((expression) => ({ expression, graceMs: 0 }));
  const billing = { name: 'billing', consumes: [], state: '{}', counts: noCounts(), constraints };
  const heartbeat = { incarnation: 'a', observed: 0, components: [billing] };
  const gauges = new Gauges([]);
  gauges.takeHeartbeat(heartbeat);
  gauges.takeHeartbeat(heartbeat);
  const sample = gauges.sample([heartbeat], { timeMs: 0, queues: {}, lifecycles: {}, latency: null });
  return gauges.declared.map((constraint) => {
    const tracker = new ViolationTracker(constraint);
    tracker.take(sample);
    return tracker.error;
  });
}

describe('a declared constraint', () => {
  it('is an error if it is not valid, beside one that is', () => {
    const [valid, mistaken, ...more] = errorsOf(['instances >= 1', 'cached <= 1']);
    expect([valid, more]).to.deep.equal([undefined, []]);
    expect(mistaken).to.include('state.NAME');
  });

  it('is an error if it is one too many', () => {
    const errors = errorsOf(Array.from({ length: 1005 }, (_, index) => `sent <= ${index}`));
    expect(errors).to.deep.equal([
      ...Array(1000).fill(undefined),
      'Only the first 1000 declared constraints are checked.',
    ]);
  });
});
