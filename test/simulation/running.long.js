import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { parse } from 'yaml';
import { eventually, hops, run, scenarioFolder, startEventsim } from '../support/cli.js';
import { startRunningShop } from '../support/running.js';
import { findingsOf } from '../support/findings.js';

const watching = (faults, rest) => ({
  duration: '2s',
  lifecycle: { key: 'body.id', endsAt: ['sink'] },
  faults,
  ...rest,
});

describe('a run against a system that is already running', () => {
  let shop;
  const visit = (...args) => run(watching(...args), { broker: shop.url });
  const gaps = () => {
    const { seen, missing } = shop.witness();
    return missing(Math.max(...seen));
  };
  afterEach(async () => {
    const wasWhole = shop.isWhole();
    await shop.stop();
    expect(wasWhole, 'no program was stopped').to.equal(true);
  });

  it('passes its own traffic, and then names exactly the events that a drop took', async () => {
    shop = await startRunningShop();
    const healthy = (await visit([])).report;
    expect([healthy.verdict, findingsOf(healthy)]).to.deep.equal(['pass', []]);
    expect(healthy.lifecycles.succeeded).to.be.at.least(50);
    const { report, keys } = await visit([{ drop: { from: 'billing', to: 'sink', count: 7 }, at: '300ms' }]);
    expect(hops(report.losses)).to.deep.equal([['billing', 'sink', 'drop', 7]]);
    expect(keys('failed')).to.have.members(gaps().map((n) => `order-${n}`));
  });

  it('counts an instance that it has paused as away', async () => {
    shop = await startRunningShop();
    const { report } = await visit([{ pause: { component: 'sink' }, at: '200ms', for: '1500ms' }], {
      constraints: { sink: 'instances >= 1' },
    });
    expect([report.constraints[0].result, report.lifecycles.lost]).to.deep.equal(['fail', 0]);
  });

  for (const [kind, options] of Object.entries({
    pause: { component: 'billing' },
    slow: { to: 'billing', by: '500ms' },
  }))
    it(`gives no pass if a ${kind} keeps a fault from its count until the end, and shows a "for" that helps`, async () => {
      shop = await startRunningShop();
      const holding = async (timing) => {
        const faults = [{ [kind]: options, ...timing }, { duplicate: { to: 'sink', count: 100 } }];
        return (await visit(faults, { duration: '5s' })).report;
      };
      const held = await holding({ for: '7s' });
      expect(held.verdict).to.equal('inconclusive');
      expect(held.reasons.join()).to.include('of 100 events when the traffic ended with another fault');
      const { verdict, lifecycles } = await holding(parse(held.remedies[0].line));
      const { seen } = shop.witness();
      expect([verdict, lifecycles.duplicated]).to.deep.equal(['pass', 100]);
      expect(seen.length - new Set(seen).size).to.equal(100 + held.faults[1].fired);
    });

  it('says that an adapter without EVENTSIM_FAULTS=on refused, and gives no pass', async () => {
    shop = await startRunningShop({});
    const { report, code } = await visit([{ drop: { to: 'sink' } }]);
    expect([code, gaps()]).to.deep.equal([3, []]);
    expect(report.reasons.join()).to.include('EVENTSIM_FAULTS is not on');
  });

  it('refuses a kill, a name that it does not hear, and a purge without consent', async () => {
    shop = await startRunningShop();
    for (const [fault, message] of [
      [{ kill: { component: 'sink' } }, 'Nothing is started or stopped'],
      [{ drop: { to: 'snik' } }, 'Did you mean "sink"?'],
      [{ purgeQueue: { queue: 'out' } }, '--allow-destructive'],
      [{ deleteQueue: { queue: 'out' } }, '--allow-destructive'],
      [{ unbind: { queue: 'out' } }, '--allow-destructive'],
    ]) {
      const { code, stderr } = await visit([fault]);
      expect([code, stderr]).to.satisfy(() => code === 2 && stderr.includes(message), stderr);
    }
  });

  it('ends every fault after a SIGKILL of the Simulation, and the next run starts clean', async () => {
    const routed = { to: [['shop', 'out']], queues: { out: {} }, binds: [['out', 'shop', 'out']] };
    shop = await startRunningShop(undefined, { billing: routed });
    const faults = [
      { drop: { to: 'billing', percent: 50 } },
      { skewClock: { component: 'sink', by: '+1h' } },
      { unbind: { queue: 'out' }, at: '500ms' },
      { pause: { component: 'sink' }, at: '600ms', for: '3s' },
      { exec: { command: 'touch done', undo: 'touch undone' }, at: '1s' },
    ];
    const cwd = scenarioFolder(watching(faults, { duration: '1min' }));
    const { child, done } = startEventsim(
      ['run', 'scenario.yaml', '--broker', shop.url, '--allow-destructive'],
      { cwd },
    );
    await eventually(() => existsSync(join(cwd, 'done')));
    child.kill('SIGKILL');
    await done;
    const killedAtMs = Date.now();
    const isNormal = () => {
      const last = shop.witness().events.slice(-40);
      return last.every(
        ({ n, atMs, clockMs }, index) =>
          n === last[0].n + index && atMs > killedAtMs && Math.abs(clockMs - atMs) < 500,
      );
    };
    await eventually(() => existsSync(join(cwd, 'undone')) && isNormal());
    const lastLost = gaps().at(-1);
    const mended = shop.witness().events.find(({ n }) => n > lastLost);
    expect(mended.atMs - killedAtMs, 'the lease, and the time between two events').to.be.below(11_000);
    const { report } = await visit([]);
    expect([report.verdict, findingsOf(report)]).to.deep.equal(['pass', []]);
  });
});
