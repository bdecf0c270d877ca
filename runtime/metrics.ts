import type { FastifyInstance } from 'fastify';
import { collectDefaultMetrics, Counter, Gauge, Registry } from 'prom-client';
import { guardedServer, type HttpSettings, listen } from './http-server.js';

/** One value of a metric. Values with the same labels are added together. */
export type MetricValue = [labels: Record<string, string>, value: number];

const maxSeries = 5000;
const maxLabelLength = 200;

/**
 * Creates a registry with Node's standard process metrics. Three gauges are removed, because their names end in
 * `_total`, which Prometheus reserves for counters.
 */
export function newRegistry(): Registry {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  for (const name of ['handles', 'requests', 'resources'])
    registry.removeSingleMetric(`nodejs_active_${name}_total`);
  return registry;
}

/**
 * Registers a metric whose values come from calling `read` at each scrape, so a series disappears together with
 * what it describes. Series beyond `maxSeries` are added together under the label value `(other)`.
 */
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

/** Starts an HTTP server that serves only `/metrics`. */
export async function serveMetrics(
  registry: Registry,
  settings: HttpSettings,
): Promise<{ url: string; close: () => Promise<void> }> {
  const server = guardedServer(settings);
  metricsRoute(server, registry);
  return { url: await listen(server, settings), close: () => server.close() };
}
