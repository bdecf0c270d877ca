import { expect } from 'chai';
import { hops, run } from '../support/cli.js';
import { fixture } from '../support/files.js';

describe('a relay whose events are sent one at a time', () => {
  const runWith = (env) =>
    run({
      components: {
        relay: { command: `node "${fixture('ticking-relay.js')}"`, env },
        sink: { drains: 'out', ready: 'connects', acks: 'late' },
      },
      workload: { template: { n: '${n}' }, count: 8, to: { queue: 'in' }, oneAtATime: true },
      lifecycle: { endsAt: ['sink'], within: '3s' },
    });

  it('passes if it sends each one on', async () => {
    const { code, report } = await runWith({});
    expect([code, report.lifecycles.succeeded]).to.deep.equal([0, 8]);
  });

  it('fails if it drops one', async () => {
    const { code, report } = await runWith({ DROPS: '4' });
    expect([code, hops(report.losses)]).to.deep.equal([
      1,
      [['relay', 'relay', 'acked with nothing sent', 1]],
    ]);
  });

  it("does not pass if a timer's message takes the place of the one that it dropped", async () => {
    const { code, report } = await runWith({ DROPS: '4', TICKS: '400' });
    expect([code, hops(report.unknowns)]).to.deep.equal([
      3,
      [['relay', 'relay', 'its output may have come from a timer', 8]],
    ]);
    expect(report.remedies.map(({ line }) => line)).to.deep.equal(['key: body.YOUR_FIELD']);
  });
});
