import { expect } from 'chai';
import { findingOf, runSix, symptomsOf } from '../support/careless.js';
import { billing, sink } from '../support/stage.js';

const restart = { restart: '100ms' };
const textOf = ({ findings }) => JSON.stringify(findings);

describe('no finding is one that the evidence contradicts:', () => {
  it('a publish that we dropped before our own kill is blamed on neither confirms nor a node', async () => {
    const faults = [
      { drop: { from: 'billing', routingKey: 'out', where: 'body.n == 2' } },
      { kill: { component: 'billing' }, when: 'components.sink.received >= 5' },
    ];
    const { report, keys } = await runSix({ billing: billing({ early: true }, restart) }, { faults });
    expect([keys('failed'), report.faults[1].fired]).to.deep.equal([['order-2'], 1]);
    expect(symptomsOf(report)).to.deep.equal(['vanished messages']);
    const { evidence, causes } = findingOf(report, 'vanished messages');
    expect([evidence.endsWith("The run's drop fault did that."), causes]).to.deep.equal([
      true,
      ['event loss'],
    ]);
    expect(textOf(report)).not.to.match(/node failure|wait for confirms|TTL/);
  });

  it('an early ack that our kill brings out is still found, and a death of its own is a node failure', async () => {
    const faults = [{ kill: { component: 'billing', after: 'ack' } }];
    const killed = await runSix({ billing: billing({ early: true, workMs: 300 }, restart) }, { faults });
    expect(symptomsOf(killed.report)).to.include('early ack');
    expect(textOf(killed.report)).not.to.include('node failure');

    const once = `${sink().command} & until [ -s stored.txt ]; do sleep 0.05; done; kill $!`;
    const died = await runSix({ sink: sink({ from: 'in' }, { command: once }) });
    expect(findingOf(died.report, 'node failure').causes).to.include('node failure');
  });

  it('a worker whose queue is deleted before it is killed does not use auto-ack', async () => {
    const faults = [{ deleteQueue: { queue: 'out' }, when: 'queues.out.depth >= 3' }];
    const components = { billing: billing(), sink: sink({ every: 1, does: 'hang', prefetch: 1 }) };
    faults.push({ kill: { component: 'sink' }, when: faults[0].when });
    const { report } = await runSix(components, { faults, options: { args: ['--allow-destructive'] } });
    expect(symptomsOf(report)).to.include('missing queue');
    expect(textOf(report)).not.to.include('auto-ack');
  });

  it('a queue with a limit did not overflow when it was we who nacked the publish', async () => {
    const queues = { out: { maxLength: 1000 } };
    const components = { billing: billing({ queues }, { adapter: 'proxy' }), sink: sink({ queues }) };
    const { report } = await runSix(components, { faults: [{ nackPublish: { component: 'billing' } }] });
    expect(symptomsOf(report)).to.include('refused publishes').and.not.include('overflowing queue');
  });

  it('a component that has passed nothing on may only be holding events, and one that chooses is a filter', async () => {
    const holder = await runSix({ billing: billing({ every: 1, does: 'swallow' }) });
    expect(findingOf(holder.report, 'held events').evidence).to.include('longer than lifecycle.within');
    expect(textOf(holder.report)).not.to.include('mayEndAt');

    const filter = await runSix({ billing: billing({ every: 2, does: 'swallow' }) });
    expect(symptomsOf(filter.report)).to.deep.equal(['swallowed events']);
    expect(findingOf(filter.report, 'swallowed events').remedy).to.include('mayEndAt');
  });

  it('a consumer has not stopped when its events wait in a delay queue', async () => {
    const queues = { wait: { messageTtl: 60_000, deadLetterExchange: '', deadLetterRoutingKey: 'out' } };
    const { report } = await runSix(
      { billing: billing({ to: ['wait'], queues }) },
      { lifecycle: { drain: '1s' } },
    );
    expect(symptomsOf(report)).to.deep.equal(['held events']);
    expect(textOf(report)).not.to.include('mayEndAt');
  });

  it('a consumer does not turn away the events that expire before it gets them', async () => {
    const queues = {
      in: { messageTtl: 100, deadLetterExchange: '', deadLetterRoutingKey: 'errors' },
      errors: {},
    };
    const { report, witness } = await runSix({
      sink: sink({ from: 'in', queues, workMs: 400, prefetch: 1 }),
    });
    expect(symptomsOf(report)).to.deep.equal(['lost by a setting']);
    const { count, evidence } = findingOf(report, 'lost by a setting');
    expect([count, evidence.includes('expired in the queue "in"')]).to.deep.equal([6 - witness.length, true]);
  });
});
