import { join } from 'node:path';
import { expect } from 'chai';
import { draw } from '#dist/base/draw.js';
import { predict } from '#dist/simulation/predict/predict.js';
import { concurrencyOf, serviceOf } from '#dist/simulation/predict/service.js';
import { eventsim } from '../support/cli.js';
import { predicted, runWaiters } from '../support/waiters.js';

const exponential = (salt, n, meanMs) => -meanMs * Math.log(1 - draw(salt, String(n)));

/** Plays random arrivals through so many servers, and gives when each came and when it was done. */
function played({ count, perSecond, servers, workMs }) {
  const freeMs = Array(servers).fill(0);
  let nowMs = 0;
  return Array.from({ length: count }, (_, n) => {
    nowMs += exponential('arrival', n, 1000 / perSecond);
    const server = freeMs.indexOf(Math.min(...freeMs));
    return [nowMs, (freeMs[server] = Math.max(nowMs, freeMs[server]) + workMs(n))];
  });
}

const meanMs = (spans) => spans.reduce((sum, [fromMs, toMs]) => sum + toMs - fromMs, 0) / spans.length;

describe('a prediction', () => {
  for (const servers of [1, 2, 4]) {
    it(`finds from overlapping deliveries that an instance works on ${servers} at once`, () => {
      const spans = [played({ count: 2000, perSecond: 30 * servers, servers, workMs: () => 20 })];
      expect(concurrencyOf(spans)).to.deep.equal({ least: servers, isProven: true });
      expect(serviceOf(spans, servers).mean).to.be.closeTo(20, 1e-6);
    });
  }

  for (const [kind, workMs] of [
    ['steady', () => 20],
    ['exponential', (n) => exponential('work', n, 20)],
  ]) {
    it(`gives the latency of a played queue with ${kind} work, at another rate and with replicas`, () => {
      const spans = played({ count: 10_000, perSecond: 5, servers: 1, workMs });
      const components = [
        {
          name: 'only',
          instances: 1,
          visits: 1,
          spans: [spans],
          prefetch: 50,
          isAsync: false,
          upstream: [],
          transitMs: 0,
        },
      ];
      const profile = {
        perSecond: 5,
        variability: 1,
        latencyMs: meanMs(spans),
        components,
        ends: ['only'],
        hadFaults: false,
      };
      const ask = (perSecond) =>
        predict(profile, { perSecond, instances: new Map([['only', 3]]), concurrency: new Map() }).prediction;
      const actualMs = meanMs(played({ count: 50_000, perSecond: 110, servers: 3, workMs }));
      expect(ask(110).latencyMs).to.be.closeTo(actualMs, 0.08 * actualMs);
      expect(ask(110).maxRate).to.be.closeTo(150, 4);
      expect(ask(160)).to.include({ isSustainable: false, latencyMs: null });
    });
  }

  for (const [adapter, atOnce] of [
    ['proxy', 1],
    ['node', 3],
  ]) {
    it(`names the bottleneck of a recording by the ${adapter} adapter, whose report splits each hop`, async () => {
      const recorded = await runWaiters({ count: 20, rate: '8/s', adapter, atOnce, within: '1s' });
      const { quality, latency } = recorded.report;
      expect(quality.hops.map(({ from, to, publication }) => [from, to, publication !== null])).to.deep.equal(
        [
          ['workload', 'check', true],
          ['check', 'price', true],
          ['price', 'store', true],
        ],
      );
      expect(quality.hops[1].handling.mean).to.be.at.least(59);
      expect(
        quality.hops.reduce(
          (sum, hop) => sum + hop.publication.mean + hop.queueing.mean + hop.handling.mean,
          0,
        ),
      ).to.be.closeTo(latency.mean, 0.1 * latency.mean);
      expect(quality.reliability).to.equal(1);
      expect(quality.utilization.price).to.be.above(quality.utilization.store);

      const model = join(recorded.folder, 'model.pepa');
      const asIs = await predicted(recorded, '--rate', '500/s', '--pepa', model);
      const price = asIs.components[1];
      expect(price).to.include({ name: 'price', concurrency: atOnce, visits: 1 });
      expect(price.maxRate).to.be.at.most((1000 * atOnce) / 59);
      expect((await predicted(recorded, '--instances', 'price=100')).bottleneck).not.to.equal('price');
      const { throughput } = JSON.parse((await eventsim(['pepa', model, '--json'])).stdout);
      expect(throughput.arrive).to.be.closeTo(asIs.maxRate, 0.05 * asIs.maxRate);
      expect(
        (await eventsim(['predict', join(recorded.folder, 'out'), '--instances', 'prize=2'])).stderr,
      ).to.include('Did you mean "price"?');
    });
  }
});
