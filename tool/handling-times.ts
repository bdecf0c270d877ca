import type { Histogram, Registry } from 'prom-client';
import type { SystemModel } from './system-model.js';
import { handlingBoundsS } from './traffic.js';

type Model = Pick<SystemModel, 'scope' | 'traffic'>;

interface Series {
  labels: Record<string, string>;
  buckets: number[];
  sumS: number;
}

const name = 'eventsim_handling_seconds';
const maxSeries = 2000;

/** The runs of one system add up. */
function seriesOf(models: readonly Model[]): Series[] {
  const all = new Map<string, Series>();
  for (const { scope, traffic } of models) {
    for (const [component, { handling, handlingSumS }] of traffic.components) {
      const labels = { system: scope.system, version: scope.systemVersion, component };
      const key = JSON.stringify(labels);
      const before = all.get(key);
      if (!before && all.size >= maxSeries) continue;
      all.set(key, {
        labels,
        buckets: handling.map((count, index) => count + (before?.buckets[index] ?? 0)),
        sumS: handlingSumS + (before?.sumS ?? 0),
      });
    }
  }
  return [...all.values()];
}

function samplesOf({ labels, buckets, sumS }: Series): object[] {
  let total = 0;
  return [
    ...buckets.map((count, index) => ({
      metricName: `${name}_bucket`,
      labels: { ...labels, le: handlingBoundsS[index] ?? '+Inf' },
      value: (total += count),
    })),
    { metricName: `${name}_sum`, labels, value: sumS },
    { metricName: `${name}_count`, labels, value: total },
  ];
}

/** prom-client's own histogram hashes the labels of each value, which costs more than the rest of an observation. */
export function registerHandlingTimes(registry: Registry, models: () => readonly Model[]): void {
  const about = { name, help: 'From a delivery until it is both settled and worked off.', type: 'histogram' };
  registry.registerMetric({
    ...about,
    get: () => ({ ...about, values: seriesOf(models()).flatMap(samplesOf) }),
  } as unknown as Histogram);
}
