import { expect } from 'chai';
import { fixture } from '../support/files.js';
import { billing, runShop, sales, sink } from '../support/stage.js';

const hosting = { command: `node "${fixture('hosting.js')}"`, adapter: 'own', hosts: ['audit'] };
const results = ({ constraints }) => constraints.map(({ result }) => result);

describe('constraints', () => {
  it('give the interval of a violation, and forgive one within its grace', async () => {
    const { report, code } = await runShop({
      components: { billing: billing({}, { restart: '1s' }) },
      workload: sales(300),
      faults: [{ kill: { component: 'billing' }, at: '500ms' }],
      constraints: {
        billing: [
          'instances >= 1',
          { holds: 'instances >= 1', grace: '20s' },
          'instances + 1 <= 2 && received >= sent',
        ],
        system: ['queues["in"].depth < 50', 'components.sink.received <= components.billing.sent'],
      },
    });
    expect([code, report.lifecycles.lost, ...results(report)]).to.deep.equal([
      1,
      0,
      'fail',
      'pass',
      'pass',
      'fail',
      'pass',
    ]);
    const [{ fromMs, toMs, observed }, ...more] = report.constraints[0].violations;
    expect([observed, more]).to.deep.equal([{ instances: 0 }, []]);
    expect(fromMs).to.be.at.least(500);
    expect(toMs - fromMs).to.be.at.least(900);
  });

  it("read a probe's state, take those that it declares, and don't pass on a field that it lacks", async () => {
    const { report } = await runShop({
      components: { billing: hosting },
      constraints: { billing: ['state.cached <= 200', 'state.cashed <= 200'] },
    });
    expect(results(report)).to.deep.equal(['pass', 'inconclusive', 'fail']);
    expect(report.constraints[2]).to.include({ component: 'billing', expression: 'state.cached <= 150' });
    expect(report.constraints[2].violations[0].toMs).to.equal(null);
  });
});

describe('a constraint gives no pass', () => {
  const lenient = { expect: ['lifecycles.emitted > 0'] };

  it('that an adapter declares with a mistake in it', async () => {
    const { report, code } = await runShop({
      components: { billing: { ...hosting, command: `node "${fixture('misdeclaring.js')}"` } },
      constraints: { billing: 'received >= sent' },
    });
    expect([code, report.lifecycles.lost, ...results(report)]).to.deep.equal([
      3,
      0,
      'pass',
      'inconclusive',
      'inconclusive',
    ]);
    expect(report.constraints[1].reason).to.include('Unknown variable: cached');
    expect(report.constraints[2].expression).to.equal('instances >=');
  });

  it('over events that wait for a consumer which is gone, and abortIf sees them too', async () => {
    const { report } = await runShop({
      ...lenient,
      workload: sales(3000),
      faults: [{ kill: { component: 'sink' }, at: '300ms' }],
      constraints: { system: 'lifecycles.lost == 0' },
      abortIf: 'lifecycles.lost > 5',
    });
    expect([results(report), report.lifecycles.emitted < 3000]).to.deep.equal([['fail'], true]);
  });

  it('over a queue that was deleted, or work that never ends', async () => {
    const { report } = await runShop(
      {
        ...lenient,
        components: {
          sink: sink({ every: 50, does: 'hang' }),
          auditor: sink({ from: 'side', witness: false }),
        },
        faults: [{ deleteQueue: { queue: 'side' }, at: '500ms' }],
        constraints: { system: 'queues.side.consumers >= 1', sink: 'latency.max < 20000' },
        abortIf: 'queues.typo.depth > 5',
      },
      { args: ['--allow-destructive'] },
    );
    expect(results(report)).to.deep.equal(['fail', 'inconclusive']);
    expect(report.reasons.join()).to.include('never any data for abortIf queues.typo.depth');
  });
});

describe('the guards of a run', () => {
  it('heal and stop the workload when abortIf holds, and give no pass', async () => {
    const { report, code, seen } = await runShop({
      workload: sales(3000),
      faults: [{ pause: { component: 'sink' }, at: '200ms' }],
      abortIf: 'queues.out.depth > 30',
    });
    expect([code, report.lifecycles.succeeded]).to.deep.equal([3, seen.length]);
    expect(report.lifecycles.emitted).to.equal(seen.length).and.be.below(1000);
    expect(report.reasons.join()).to.match(/aborted at .* when queues.out.depth > 30 held/);
  });

  it('inject nothing into a system that is unhealthy', async () => {
    const { code, stderr, seen } = await runShop({ health: { command: 'false', within: '200ms' } });
    expect([code, seen]).to.deep.equal([2, []]);
    expect(stderr).to.include('not healthy before the faults');
  });

  it('fail a system that is unhealthy after healing', async () => {
    const { code, report } = await runShop({
      components: { billing: billing({}, { instances: 2 }) },
      faults: [{ kill: { component: 'billing' }, at: '500ms' }],
      health: [{ holds: 'components.billing.instances == 2', within: '300ms' }, { command: 'true' }],
    });
    expect([code, report.lifecycles.lost, ...report.health.map(({ result }) => result)]).to.deep.equal([
      1,
      0,
      'fail',
      'pass',
    ]);
  });
});

describe('right results', () => {
  for (const idempotent of [true, false]) {
    it(`tell ${idempotent ? 'a harmless redelivery' : 'a doubled effect'}`, async () => {
      const { report, lines } = await runShop({
        components: { sink: sink({ idempotent }) },
        lifecycle: { effects: 'cat stored.txt' },
        faults: [{ duplicate: { to: 'sink', count: 6 } }],
        expect: ['effects.doubled == 0'],
      });
      const doubled = lines('stored.txt').length - 200;
      expect([doubled, report.verdict]).to.deep.equal(idempotent ? [0, 'pass'] : [6, 'fail']);
      expect(report.effects).to.include({ stored: 200, doubled, harmless: 6 - doubled });
    });
  }

  for (const [behind, where] of [
    [1, 'acks'],
    [4, 'acks'],
    [4, 'effects'],
  ]) {
    it(`count the events that their own group overtook, ${behind} behind, by ${where}`, async () => {
      const { report, events } = await runShop({
        lifecycle: { effects: 'cat stored.txt', order: { by: 'body.account', in: where } },
        faults: [{ reorder: { to: 'sink', behind, where: 'body.n % 20 == 10', percent: 100 } }],
      });
      const late = events.filter(({ n, account }, index) =>
        events.slice(0, index).some((other) => other.account === account && other.n > n),
      );
      expect(late).to.have.length(behind === 1 ? 0 : 10);
      expect(report.order).to.include({ groups: 3, outOfOrder: late.length, unchecked: 0 });
      expect(report.verdict).to.equal(behind === 1 ? 'pass' : 'fail');
    });
  }
});

describe('actions', () => {
  it('isolate one component of a process, and leave its neighbour at work', async () => {
    const { events, lines, report } = await runShop({
      components: { billing: hosting },
      workload: sales(140, { to: { exchange: 'sales' } }),
      lifecycle: { endsAt: ['sink', 'audit'], within: '5s' },
      faults: [{ isolate: { component: 'billing' }, for: '3s' }],
    });
    expect(report.verdict).to.equal('pass');
    expect(lines('audited.txt')).to.have.length(140);
    expect(Number(lines('audited.txt').at(-1))).to.be.below(events[0].atMs);
  });

  it('do not count a scale whose instances never came up', async () => {
    const { code, report } = await runShop({
      components: { billing: { ...billing(), command: `mkdir lock && exec ${billing().command}` } },
      faults: [{ scale: { component: 'billing', instances: 2 } }],
    });
    expect([code, report.faults[0].refusals]).to.deep.equal([3, ['billing-2 did not become ready']]);
  });

  it('blame a purge for no more than it took', async () => {
    const queues = { out: { maxLength: 10 } };
    const { report } = await runShop(
      {
        // The sink needs 2 s for a full queue, so a stall upstream does not leave the purge an empty one.
        components: { billing: billing({ queues }), sink: sink({ queues, workMs: 200, prefetch: 1 }) },
        faults: [{ purgeQueue: { queue: 'out' }, at: '1500ms' }],
      },
      { args: ['--allow-destructive'] },
    );
    expect(report.faults[0].details).to.deep.equal([
      `${report.losses.find(({ cause }) => cause === 'purgeQueue').count} messages`,
    ]);
    expect(report.lifecycles.lost).to.be.above(50);
  });

  it("compose, and come from the user's own module", async () => {
    const module = `
      import { appendFileSync } from 'node:fs';
      export default [
        {
          name: 'mark',
          options: { text: { type: 'text', required: true }, weight: { type: 'duration', default: '2s' } },
          start({ text, weight }) {
            appendFileSync('marks.txt', \`start \${text} \${weight}\\n\`);
            return () => appendFileSync('marks.txt', \`end \${text}\\n\`);
          },
        },
        { name: 'flaky', options: { at: { type: 'component', required: true } }, faults: ({ at }) => [{ drop: { to: at, count: 3 } }] },
      ];`;
    const files = { 'own.mjs': module };
    const sequence = [
      { mark: { text: 'a' }, for: '200ms' },
      { mark: { text: 'b', weight: '1s' }, for: '200ms' },
    ];
    const { report, lines } = await runShop(
      { actions: 'own.mjs', faults: [{ sequence }, { flaky: { at: 'sink' } }] },
      { files },
    );
    expect(lines('marks.txt')).to.deep.equal(['start a 2000', 'end a', 'start b 1000', 'end b']);
    expect([report.faults.map(({ fired }) => fired), report.lifecycles.lost]).to.deep.equal([[1, 1, 3], 3]);
    const { code, stderr } = await runShop(
      { actions: 'own.mjs', faults: [{ mark: { txet: 'a' } }] },
      { files },
    );
    expect(code).to.equal(2);
    expect(stderr).to.match(/scenario.yaml:\d+: .*Did you mean "text"/);
  });
});
