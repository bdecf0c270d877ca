import { Counter, type Registry } from 'prom-client';
import { deriveMetric, type MetricValue } from '../../runtime/metrics.js';
import type { Report } from '../recording/report.js';
import type { FaultRecord } from '../recording/manifest.js';
import type { Live } from './live.js';

/**
 * Adds the Simulation's metrics to the registry. Most are read from the live systems at each scrape. Call the returned
 * function with each report, to count its verdict.
 */
export function simulationMetrics(
  registry: Registry,
  lives: () => readonly Live[],
): (report: Report) => void {
  const derive = (
    kind: 'gauge' | 'counter',
    name: string,
    help: string,
    labels: string[],
    read: (live: Live) => MetricValue[],
  ): void =>
    deriveMetric(registry, kind, `eventsim_simulation_${name}`, help, ['system', 'version', ...labels], () =>
      lives().flatMap((live) => {
        const { system, systemVersion: version } = live.activeRun.testbed.monitor.scope;
        return read(live).map(([own, value]): MetricValue => [{ system, version, ...own }, value]);
      }),
    );
  const perFault =
    (value: (record: FaultRecord, live: Live) => number) =>
    (live: Live): MetricValue[] =>
      live.activeRun.injector.records.map((record) => [
        {
          kind: record.kind,
          target: record.components.component ?? record.components.to ?? record.components.from ?? '',
        },
        value(record, live),
      ]);

  derive(
    'gauge',
    'faults_active',
    'Faults in force.',
    ['kind', 'target'],
    perFault((record, { faults }) => Number(faults.endOf(record) === null)),
  );
  derive(
    'counter',
    'fault_starts_total',
    'Times that a fault was started.',
    ['kind', 'target'],
    perFault(({ windows }) => windows.length),
  );
  derive(
    'counter',
    'fault_hits_total',
    'Times that a fault fired.',
    ['kind', 'target'],
    perFault((record, { faults }) => faults.firedBy(record)),
  );
  derive(
    'gauge',
    'lifecycles',
    'Lifecycles so far. One that moves again changes its state.',
    ['state'],
    ({ counts: { succeeded, open, lost, unknown } }) =>
      Object.entries({ succeeded, open, lost, unknown }).map(([state, count]) => [{ state }, count]),
  );
  derive('gauge', 'lost_lifecycles', 'Lost lifecycles so far, by hop.', ['from', 'to', 'cause'], ({ book }) =>
    book.losses.map(({ count, ...hop }) => [hop, count]),
  );
  derive('gauge', 'latency_seconds', 'End to end, over the last five seconds.', ['statistic'], ({ sample }) =>
    Object.entries<number>({ ...sample?.latency }).map(([statistic, ms]) => [{ statistic }, ms / 1000]),
  );
  derive('gauge', 'queue_messages', 'Messages that wait for a component.', ['component'], ({ sample }) =>
    Object.entries(sample?.components ?? {}).flatMap(([component, { queueDepth }]): MetricValue[] =>
      queueDepth === null ? [] : [[{ component }, queueDepth]],
    ),
  );
  derive('gauge', 'constraints_violated', 'Constraints that are violated.', [], ({ timeline }) => [
    [{}, timeline.open('violation').length],
  ]);
  derive('gauge', 'broker_connected', '1 while it has its broker.', [], ({ activeRun }) => [
    [{}, Number(activeRun.testbed.connection.isUp)],
  ]);
  derive(
    'gauge',
    'missing_observations',
    'Observations that were made and not seen.',
    [],
    ({ activeRun }) => [
      [
        {},
        [...activeRun.testbed.monitor.ledger.incarnations.values()].reduce(
          (sum, incarnation) => sum + incarnation.missing(),
          0,
        ),
      ],
    ],
  );
  const runs = new Counter({
    name: 'eventsim_simulation_runs_total',
    help: 'Runs that have been judged.',
    labelNames: ['verdict'],
    registers: [registry],
  });
  for (const verdict of ['pass', 'fail', 'inconclusive']) runs.inc({ verdict }, 0);
  return ({ verdict }) => runs.inc({ verdict });
}
