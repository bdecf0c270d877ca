import type { Registry } from 'prom-client';
import { deriveMetric, newRegistry, type MetricValue, serveMetrics } from '../../runtime/metrics.js';
import type { Settings } from '../../runtime/settings.js';
import { nowMs } from '../../base/clock.js';
import type { AdapterAgent } from '../agent/adapter-agent.js';
import type { Client } from './clients/client.js';

export interface ProxyMetricsSources {
  agent: AdapterAgent;
  clients: () => Client[];
  problems: () => number;
}

export function proxyMetrics(
  { agent, clients, problems }: ProxyMetricsSources,
  settings: Settings,
): Registry {
  const registry = newRegistry();
  const scope = { system: settings.system, version: settings.systemVersion };
  const derive = (
    kind: 'gauge' | 'counter',
    name: string,
    help: string,
    labels: string[],
    read: () => MetricValue[],
  ): void =>
    deriveMetric(registry, kind, `eventsim_proxy_${name}`, help, [...Object.keys(scope), ...labels], () =>
      read().map(([own, value]) => [{ ...scope, ...own }, value]),
    );

  derive('gauge', 'connections', 'Open connections of clients.', ['component'], () =>
    clients().map(({ component, connections }) => [{ component }, connections]),
  );
  derive('counter', 'messages_total', 'Messages that have passed.', ['component', 'direction'], () =>
    clients().flatMap(({ component, reporter }) =>
      (['sent', 'received'] as const).map((direction): MetricValue => [
        { component, direction },
        reporter.batcher.countsOf(component)[direction],
      ]),
    ),
  );
  derive(
    'counter',
    'dropped_observations_total',
    'Observations given up because the buffer was full.',
    ['component'],
    () => clients().map(({ component, reporter }) => [{ component }, reporter.batcher.shed]),
  );
  derive('counter', 'protocol_errors_total', 'Connections that it closed over a problem.', [], () => [
    [{}, problems()],
  ]);
  derive('gauge', 'pending_bytes', 'Observations that the broker has yet to confirm.', [], () => [
    [{}, agent.health.pendingBytes],
  ]);
  derive('gauge', 'broker_connected', '1 while monitoring has its broker.', [], () => [
    [{}, Number(agent.health.isConnected)],
  ]);
  derive('gauge', 'faults_active', 'Faults in force.', [], () => [[{}, agent.faults.inForce(nowMs()).size]]);
  return registry;
}

export const serveProxyMetrics = (
  sources: ProxyMetricsSources,
  settings: Settings,
  port: number,
): ReturnType<typeof serveMetrics> => serveMetrics(proxyMetrics(sources, settings), { ...settings, port });
