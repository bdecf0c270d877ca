import type { Histogram, Registry } from 'prom-client';
import { scopeLabels } from './scope-labels.js';
import type { SystemModel } from '../model/system-model.js';
import { handlingBoundsS } from '../model/traffic.js';

type Model = Pick<SystemModel, 'scope' | 'traffic'>;

interface Series {
  labels: Record<string, string>;
  buckets: number[];
  sumS: number;
}

const name = 'eventsim_handling_seconds';
const maxSeries = 2000;

function seriesOf(models: readonly Model[]): Series[] {
  return models
    .flatMap(({ scope, traffic }) =>
      [...traffic.components].map(([component, { handling, handlingSumS }]) => ({
        labels: { ...scopeLabels('counter', scope), component },
        buckets: handling,
        sumS: handlingSumS,
      })),
    )
    .slice(0, maxSeries);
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

/**
 * Registers a histogram whose buckets `Traffic` fills. prom-client's own histogram hashes the labels of each value,
 * which costs more than all the rest of the work on an observation.
 */
export function registerHandlingTimes(registry: Registry, models: () => readonly Model[]): void {
  const about = { name, help: 'From a delivery until it is both settled and worked off.', type: 'histogram' };
  registry.registerMetric({
    ...about,
    get: () => ({ ...about, values: seriesOf(models()).flatMap(samplesOf) }),
  } as unknown as Histogram);
}
