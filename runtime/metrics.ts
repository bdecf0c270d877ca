import type { FastifyInstance } from 'fastify';
import { collectDefaultMetrics, Counter, Gauge, Registry } from 'prom-client';
import { guardedServer, type HttpSettings, listen } from './http-server.js';

/** Readings with the same labels add up. */
export type MetricValue = [labels: Record<string, string>, value: number];

const maxSeries = 5000;
const maxLabelLength = 200;

/** With the metrics of the process, but for three gauges that prom-client names like counters. */
export function newRegistry(): Registry {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  for (const name of ['handles', 'requests', 'resources'])
    registry.removeSingleMetric(`nodejs_active_${name}_total`);
  return registry;
}

/** A metric that is read afresh at each scrape, so a series goes when what it tells of goes. Past the bound, the rest add up under `(other)`. */
export function deriveMetric(
  registry: Registry,
  kind: 'gauge' | 'counter',
  name: string,
  help: string,
  labelNames: readonly string[],
  read: () => readonly MetricValue[],
): void {
  const other = labelNames.map((label) => [label, '(other)'] as const);
  const metric: Counter | Gauge = new (kind === 'gauge' ? Gauge : Counter)({
    name,
    help,
    labelNames,
    registers: [registry],
    collect() {
      metric.reset();
      const series = new Set<string>();
      for (const [labels, value] of read()) {
        const cut = Object.entries(labels).map(
          ([label, text]) => [label, text.slice(0, maxLabelLength)] as const,
        );
        const key = JSON.stringify(cut);
        if (series.size < maxSeries) series.add(key);
        metric.inc(Object.fromEntries(series.has(key) ? cut : other), value);
      }
    },
  });
}

export function metricsRoute(server: FastifyInstance, registry: Registry): void {
  server.get('/metrics', async (_request, reply) =>
    reply.type(registry.contentType).send(await registry.metrics()),
  );
}

/** A server with nothing else. */
export async function serveMetrics(
  registry: Registry,
  settings: HttpSettings,
): Promise<{ url: string; close: () => Promise<void> }> {
  const server = guardedServer(settings);
  metricsRoute(server, registry);
  return { url: await listen(server, settings), close: () => server.close() };
}
