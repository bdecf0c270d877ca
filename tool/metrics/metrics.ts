import { Counter, Histogram } from 'prom-client';
import { nowMs } from '../../base/clock.js';
import type { ViolationTracker } from '../../constraints/violations.js';
import { deriveMetric, newRegistry, type MetricValue } from '../../runtime/metrics.js';
import { sampleOneInOf } from '../../schemas/partition.js';
import { registerHandlingTimes } from './handling-times.js';
import { lifecycleMetrics } from './lifecycle-metrics.js';
import { scopeLabels } from './scope-labels.js';
import type { SystemModel } from '../model/system-model.js';
import type { ComponentTraffic } from '../model/traffic.js';

/** How the Tool itself is doing. */
interface Health {
  isConnected: boolean;
  hasState: boolean;
  behindMs: number;
}

/** The Tool's Prometheus metrics. Most are read from the systems' models at the time of a scrape. */
export class Metrics {
  readonly registry = newRegistry();
  readonly deadLetters = this.#counter(
    'dead_letters_total',
    'Messages that the Tool could not use, and moved to its dead-letter queue.',
    'reason',
    ['oversized', 'undecodable', 'refused'],
  );
  readonly expiries = new Counter({
    name: 'eventsim_expiries_total',
    help: 'Processes removed from the snapshot because their heartbeats stopped.',
    registers: [this.registry],
  });
  readonly takeovers = new Counter({
    name: 'eventsim_takeovers_total',
    help: 'Times that this Tool has begun to read the stored state: at its start, as a standby, or after a lost connection.',
    registers: [this.registry],
  });
  readonly lag = new Histogram({
    name: 'eventsim_intake_lag_seconds',
    help: 'From when a batch was sent, by the clock of its adapter, until the Tool took it.',
    buckets: [0.01, 0.05, 0.25, 1, 5, 30, 300],
    registers: [this.registry],
  });
  readonly #mutations = this.#counter(
    'mutations_total',
    'Mutations, by whether they were applied, repeated or refused.',
    'result',
    ['applied', 'repeated', 'refused'],
  );
  readonly #models: () => readonly SystemModel[];

  constructor(models: () => readonly SystemModel[], health: () => Health, partition: number) {
    this.#models = models;
    this.#ofHealth(health, partition);
    this.#ofInstances();
    this.#ofTraffic();
    this.#ofConstraints();
    for (const { kind, name, help, labels, read } of lifecycleMetrics)
      this.#derive(kind, name, help, labels, ({ ledger }) => read(ledger));
    this.#deriveOnce(
      'gauge',
      'missing_observations',
      'Observations that were made and not seen.',
      [],
      ({ ledger }) => [[{}, ledger.missingAnywhere]],
    );
    this.#deriveOnce('gauge', 'elements', 'Elements in the snapshot.', ['class'], ({ snapshot }) =>
      [...snapshot.counts].map(([{ qualified }, count]) => [{ class: qualified }, count]),
    );
  }

  /** Runs a mutation and counts its result. `mutate` returns how many elements changed, or throws if it is refused. */
  mutations(mutate: () => number): number {
    let result = 'refused';
    try {
      const changed = mutate();
      result = changed > 0 ? 'applied' : 'repeated';
      return changed;
    } finally {
      this.#mutations.inc({ result });
    }
  }

  #counter(name: string, help: string, label: string, values: readonly string[]): Counter {
    const counter = new Counter({
      name: `eventsim_${name}`,
      help,
      labelNames: [label],
      registers: [this.registry],
    });
    for (const value of values) counter.inc({ [label]: value }, 0);
    return counter;
  }

  #derive(
    kind: 'gauge' | 'counter',
    name: string,
    help: string,
    labels: readonly string[],
    read: (model: SystemModel) => MetricValue[],
  ): void {
    const labelNames = ['system', 'version', ...(kind === 'counter' ? ['run'] : []), ...labels];
    deriveMetric(this.registry, kind, `eventsim_${name}`, help, labelNames, () =>
      this.#models().flatMap((model) =>
        read(model).map(([own, value]): MetricValue => [
          { ...scopeLabels(kind, model.scope), ...own },
          value,
        ]),
      ),
    );
  }

  /** For a figure that every partition knows. Only the first reports it, so that a sum over the partitions is right. */
  #deriveOnce(
    kind: 'gauge' | 'counter',
    name: string,
    help: string,
    labels: readonly string[],
    read: (model: SystemModel) => MetricValue[],
  ): void {
    this.#derive(kind, name, help, labels, (model) => (model.partition.partition === 1 ? read(model) : []));
  }

  #ofHealth(health: () => Health, partition: number): void {
    const gauge = (name: string, help: string, read: () => number | boolean, labels = {}): void =>
      deriveMetric(this.registry, 'gauge', `eventsim_${name}`, help, Object.keys(labels), () => [
        [labels, Number(read())],
      ]);
    gauge('broker_connected', '1 while the Tool has its broker.', () => health().isConnected);
    gauge(
      'active',
      '1 while this Tool has the whole state and takes messages. Otherwise its other metrics show no system, or are stale.',
      () => health().hasState,
      { partition: String(partition) },
    );
    gauge(
      'behind_seconds',
      'For how long the oldest message that the Tool has not taken has been waiting, to within a second.',
      () => health().behindMs / 1000,
    );
  }

  #ofInstances(): void {
    this.#deriveOnce(
      'gauge',
      'unheard_components',
      '1 for a component that is stated as an end or has sent a message, and whose adapter has never reported.',
      ['component'],
      (model) => model.unheardComponents.map((component) => [{ component }, 1]),
    );
    this.#deriveOnce(
      'gauge',
      'unreported_consumers',
      'Consumers that the broker counts on a queue, and that no live adapter reports.',
      ['queue'],
      ({ ledger }) => ledger.queues.consumers.presentAt(nowMs()).map(([queue, count]) => [{ queue }, count]),
    );
    this.#deriveOnce('gauge', 'instances', 'Live instances.', ['component'], (model) =>
      // A run that is over reports no instances. Zeros would make its components look as if they were down.
      (model.scope.run !== '' && model.alive.length === 0 ? [] : model.elementsOf('EPA'))
        .filter(({ hasAdapter }) => hasAdapter)
        .map(({ name, machines }) => [{ component: name }, machines.length]),
    );
    this.#deriveOnce(
      'counter',
      'dropped_observations_total',
      'Observations that a live process gave up because its buffer was full.',
      ['process'],
      ({ liveness }) =>
        liveness.heartbeats.map(({ instance, shed }) => [{ process: instance }, Math.max(0, shed)]),
    );
  }

  #ofTraffic(): void {
    const each =
      (read: (traffic: ComponentTraffic) => MetricValue[]) =>
      (model: SystemModel): MetricValue[] =>
        [...model.traffic.components].flatMap(([component, traffic]) =>
          read(traffic).map(([labels, value]): MetricValue => [{ component, ...labels }, value]),
        );
    this.#derive(
      'counter',
      'observations_total',
      'Observations taken in, repeats left out.',
      ['component', 'kind'],
      each(({ kinds }) => [...kinds].map(([kind, count]) => [{ kind }, count])),
    );
    this.#derive(
      'counter',
      'deliveries_total',
      'Deliveries to a component, by their sender.',
      ['component', 'from'],
      each(({ senders }) => [...senders].map(([from, count]) => [{ from }, count])),
    );
    this.#deriveOnce(
      'counter',
      'messages_total',
      'Messages of all keys, followed or not, as the adapters count them.',
      ['component', 'step'],
      ({ constraints, traffic }) =>
        [...constraints.gauges.totals()]
          .filter(([component]) => traffic.components.has(component))
          .flatMap(([component, { inFlight: _, ...steps }]) =>
            Object.entries(steps).map(([step, count]): MetricValue => [{ component, step }, count]),
          ),
    );
    this.#deriveOnce('gauge', 'sample_one_in', 'The Tool follows one key in this many.', [], (model) => [
      [{}, sampleOneInOf(model.partition)],
    ]);
    registerHandlingTimes(this.registry, this.#models);
  }

  #ofConstraints(): void {
    const perConstraint = (
      kind: 'gauge' | 'counter',
      name: string,
      help: string,
      value: (tracker: ViolationTracker) => number,
    ): void =>
      this.#deriveOnce(kind, `constraint_${name}`, help, ['component', 'constraint'], ({ constraints }) =>
        constraints.trackers.map((tracker) => [
          { component: tracker.constraint.component ?? '', constraint: tracker.constraint.expression },
          value(tracker),
        ]),
      );
    perConstraint(
      'gauge',
      'violated',
      '1 while it has been false for longer than its grace.',
      ({ current }) => Number(current !== undefined),
    );
    perConstraint(
      'counter',
      'violations_total',
      'Violations that have begun.',
      ({ violationCount }) => violationCount,
    );
    perConstraint('gauge', 'unevaluable', '1 once evaluating it has failed.', ({ error }) =>
      Number(error !== undefined),
    );
    this.#deriveOnce(
      'gauge',
      'elements_in_violation',
      'Elements that violate a constraint of their class.',
      ['class', 'constraint'],
      ({ elementWatch }) =>
        elementWatch.violated.map(({ className, violation }) => [
          { class: className, constraint: violation.expression },
          1,
        ]),
    );
  }
}
