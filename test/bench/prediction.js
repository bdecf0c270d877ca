import { predicted, runWaiters } from '../support/waiters.js';
import { spread } from './turns.js';

/** From a recording at 5/s with one instance, against runs that are offered more than they can take. */
export default async function prediction() {
  const [one, two, latency] = [[], [], []];
  for (const shape of [{}, { adapter: 'node' }, { adapter: 'node', atOnce: 2 }]) {
    const calm = await runWaiters({ ...shape, count: 30, rate: '5/s' });
    for (const [index, ratios] of [one, two].entries()) {
      const instances = index + 1;
      const { report } = await runWaiters({ ...shape, instances, count: 150 * instances, rate: '200/s' });
      ratios.push(
        (await predicted(calm, '--instances', `price=${instances}`)).maxRate / report.quality.throughput,
      );
    }
    const { report } = await runWaiters({ ...shape, count: 100, rate: '14/s' });
    latency.push((await predicted(calm, '--rate', '14/s')).latencyMs / report.latency.mean);
  }
  return {
    predictedVsMeasuredRate: spread(one),
    withAReplica: spread(two),
    predictedVsMeasuredLatency: spread(latency),
  };
}
