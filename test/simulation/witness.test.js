import { expect } from 'chai';
import { hops, orders, run, worker } from '../support/cli.js';

// The sink writes each key synchronously to a file of its own, which the ledger never sees unless told to.
describe('the ledger, against a witness file', () => {
  const restart = { restart: '100ms' };
  const pipeline = (ack, holds = true) => ({
    source: worker({ from: 'in', to: ['middle'], ack, workMs: 150, holds }, restart),
    middle: worker({ from: 'middle', to: ['out'], ack, workMs: 150, holds }, { ...restart, instances: 2 }),
    sink: worker({ from: 'out', witness: true, ack, workMs: 150, holds }, restart),
  });
  // Each count is well past the prefetch, so the broker has had any early ack of the delivery that the worker holds.
  const killAt = (component, count) => ({
    kill: { component, instance: 1 },
    when: `components.${component}.received >= ${count} && lifecycles.succeeded >= 1`,
  });
  // From the end backwards, so that each still has traffic coming when its turn comes.
  const killAll = [{ sequence: [killAt('sink', 150), killAt('middle', 300), killAt('source', 400)] }];
  const key = 'body.id';
  const effects = 'cat witness.txt';

  function expectAgreement({ keys, witness, report }, emitted) {
    expect(
      keys('succeeded').filter((id) => !witness.includes(id)),
      'succeeded but not stored',
    ).to.deep.equal([]);
    expect(
      keys('failed', 'neverEntered').filter((id) => witness.includes(id)),
      'lost but stored',
    ).to.deep.equal([]);
    expect(keys('succeeded', 'failed', 'neverEntered', 'unknown')).to.have.length(emitted);
    expect(report.unknowns.filter(({ from }) => from !== 'sink')).to.deep.equal([]);
    expect(report.losses.filter(({ cause }) => cause !== 'kill')).to.deep.equal([]);
  }

  for (const ack of ['early', 'auto']) {
    it(`agrees under kills of all three workers, with ${ack} acks`, async () => {
      const result = await run({
        components: pipeline(ack),
        workload: orders(600),
        lifecycle: { key, endsAt: ['sink'], within: '2s' },
        faults: killAll,
      });
      expectAgreement(result, 600);
      expect(result.code).to.equal(1);
      expect(result.report.faults.map(({ fired }) => fired)).to.deep.equal([1, 1, 1]);
      expect(result.report.losses.map(({ from }) => from)).to.include.members(['source', 'middle']);
    });
  }

  it('is in no doubt with `effects`, and loses exactly what the witness lacks', async () => {
    const lifecycle = { key, endsAt: ['sink'], effects };
    const result = await run({
      components: pipeline('auto'),
      workload: orders(600),
      lifecycle,
      faults: killAll,
    });
    expectAgreement(result, 600);
    expect(result.report.lifecycles).to.include({ unknown: 0, lost: 600 - new Set(result.witness).size });
  });

  it('passes the same kills when each worker acks after its confirms, with no key to go by', async () => {
    const workload = orders(600, { key });
    const result = await run({
      components: pipeline('late'),
      workload,
      lifecycle: { endsAt: ['sink'] },
      faults: killAll,
    });
    expectAgreement(result, 600);
    expect(result.code).to.equal(0);
    expect(result.report.lifecycles.recovered).to.be.above(0);
    for (const { kills } of result.report.faults) expect(kills[0].recoveryMs).to.be.above(100);
  });

  for (const [ack, style] of [
    ['auto', 'await'],
    ['auto', 'timer'],
    ['auto', 'backlog'],
    ['early', 'timer'],
    ['late', 'forgotten'],
  ]) {
    it(`never passes a sink that is killed mid-work (${ack} ack, work by ${style})`, async () => {
      const result = await run({
        components: {
          sink: worker(
            { from: 'in', witness: true, ack, style, workMs: style === 'backlog' ? 10 : 200, holds: true },
            restart,
          ),
        },
        workload: orders(150),
        lifecycle: { key, endsAt: ['sink'] },
        faults: [killAt('sink', 70)],
      });
      expectAgreement(result, 150);
      expect(result.report.lifecycles.unknown).to.be.above(0);
      expect(result.code).to.be.oneOf([1, 3]);
      if (style !== 'backlog') expect(result.keys('succeeded')).to.include('order-1');
    });
  }

  it('does not pass a polling sink that is killed between its ack and its work', async () => {
    const result = await run({
      components: {
        sink: worker({ from: 'in', witness: true, ack: 'early', style: 'poll', workMs: 2 }, restart),
      },
      workload: orders(30),
      lifecycle: { key, endsAt: ['sink'] },
      faults: [{ kill: { component: 'sink', after: 'ack' } }],
    });
    expectAgreement(result, 30);
    expect(result.report.lifecycles).to.include({ succeeded: 29, unknown: 1 });
  });

  it('has no doubt about a sink that acks last, whatever timeouts and promises it leaves behind', async () => {
    const result = await run({
      components: {
        sink: worker({ from: 'in', witness: true, style: 'guarded', workMs: 5, holds: true }, restart),
      },
      workload: orders(150),
      lifecycle: { key, endsAt: ['sink'] },
      faults: [killAt('sink', 70)],
    });
    expectAgreement(result, 150);
    expect(result.report.verdict).to.equal('pass');
  });

  it('doubts all that a dead sink took, if it is declared to ack early', async () => {
    const result = await run({
      components: {
        sink: worker(
          { from: 'in', witness: true, ack: 'early', style: 'backlog', workMs: 10, holds: true },
          { ...restart, acks: 'early' },
        ),
      },
      workload: orders(150),
      lifecycle: { key, endsAt: ['sink'] },
      faults: [killAt('sink', 70)],
    });
    expectAgreement(result, 150);
    expect(result.keys('unknown')).to.include('order-1');
  });

  it('loses, with no doubt, what waits for a source that never comes back', async () => {
    const components = { ...pipeline('late', false), source: worker({ from: 'in', to: ['middle'] }) };
    const result = await run({
      components,
      workload: orders(200),
      lifecycle: { key, endsAt: ['sink'] },
      // The seed picks order-118.
      faults: [{ kill: { component: 'source', after: 'deliver' } }],
    });
    expect(result.report.lifecycles).to.include({ unknown: 0, lost: 200 - new Set(result.witness).size });
    expect(result.report.lifecycles.neverEntered).to.be.above(50);
    // What the source had in hand may be put down to the kill itself.
    const inHand =
      result.report.losses.find(({ from, cause }) => from === 'source' && cause === 'kill')?.count ?? 0;
    expect(inHand).to.be.at.most(20);
    expect(hops(result.report.losses)[0]).to.deep.equal([
      'workload',
      'source',
      'no consumer',
      result.report.lifecycles.lost - inHand,
    ]);
  });
});
