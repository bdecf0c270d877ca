import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { Tracker } from '../runtime/constraints/tracker.js';
import { Flag, type Observation } from '../schemas/observation.js';
import type { Scope } from '../schemas/routing.js';
import type { SystemModel } from './system-model.js';

const scopeLabels = ['system', 'version'] as const;
const componentLabels = [...scopeLabels, 'component'] as const;
const classes = ['succeeded', 'failed', 'neverEntered', 'unknown', 'refused'] as const;
const maxComponents = 2000;

const labelsOf = ({ system, systemVersion }: Scope): Record<'system' | 'version', string> => ({
  system,
  version: systemVersion,
});

export class Metrics {
  readonly registry = new Registry();
  readonly deadLetters: Counter<'reason'>;
  readonly expiries: Counter;
  readonly #observations: Counter<(typeof componentLabels)[number] | 'kind'>;
  readonly #handling: Histogram<(typeof componentLabels)[number]>;
  readonly #mutations: Counter<'result'>;
  readonly #components = new Set<string>();

  constructor(models: () => readonly SystemModel[]) {
    const registers = [this.registry];
    collectDefaultMetrics({ register: this.registry });
    this.deadLetters = new Counter({
      name: 'eventsim_dead_letters_total',
      help: 'Messages that the Tool could not use, and moved to its dead-letter queue.',
      labelNames: ['reason'],
      registers,
    });
    for (const reason of ['oversized', 'undecodable', 'refused']) this.deadLetters.inc({ reason }, 0);
    this.expiries = new Counter({
      name: 'eventsim_expiries_total',
      help: 'Processes removed from the snapshot because their heartbeats stopped.',
      registers,
    });
    this.#mutations = new Counter({
      name: 'eventsim_mutations_total',
      help: 'Mutations, by whether they were applied, repeated or refused.',
      labelNames: ['result'],
      registers,
    });
    this.#observations = new Counter({
      name: 'eventsim_observations_total',
      help: 'Observations taken in, repeats left out.',
      labelNames: [...componentLabels, 'kind'],
      registers,
    });
    this.#handling = new Histogram({
      name: 'eventsim_handling_seconds',
      help: 'From a delivery until it is both settled and worked off.',
      labelNames: componentLabels,
      buckets: [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10],
      registers,
    });

    type Sample = [labels: Record<string, string>, value: number];
    const derive = (
      Metric: typeof Counter | typeof Gauge,
      name: string,
      help: string,
      labelNames: readonly string[],
      samples: (model: SystemModel) => Sample[],
    ): void => {
      const metric: Counter | Gauge = new Metric({
        name,
        help,
        labelNames: [...scopeLabels, ...labelNames],
        registers: [],
        collect() {
          metric.reset();
          for (const model of models()) {
            for (const [labels, value] of samples(model))
              metric.inc({ ...labelsOf(model.scope), ...labels }, value);
          }
        },
      });
      this.registry.registerMetric(metric);
    };
    derive(Gauge, 'eventsim_instances', 'Live instances.', ['component'], (model) =>
      model
        .elementsOf('EPA')
        .filter(({ hasAdapter }) => hasAdapter)
        .map(({ name, machines }) => [{ component: name }, machines.length]),
    );
    derive(Counter, 'eventsim_lifecycles_total', 'Lifecycles that have been counted.', ['class'], (model) =>
      classes.map((name) => [{ class: name }, model.ledger.closed[name]]),
    );
    const perConstraint = (
      Metric: typeof Counter | typeof Gauge,
      name: string,
      help: string,
      value: (tracker: Tracker) => number,
    ): void =>
      derive(Metric, name, help, ['component', 'constraint'], (model) =>
        model.constraints.trackers.map((tracker) => [
          { component: tracker.constraint.component ?? '', constraint: tracker.constraint.expression },
          value(tracker),
        ]),
      );
    perConstraint(
      Gauge,
      'eventsim_constraint_violated',
      '1 while it has been false for longer than its grace.',
      ({ current }) => Number(current !== undefined),
    );
    perConstraint(
      Counter,
      'eventsim_constraint_violations_total',
      'Violations that have begun.',
      ({ violationCount }) => violationCount,
    );
    perConstraint(Gauge, 'eventsim_constraint_unevaluable', '1 once evaluating it has failed.', ({ error }) =>
      Number(error !== undefined),
    );
    derive(Gauge, 'eventsim_elements', 'Elements in the snapshot.', ['class'], (model) =>
      [...model.snapshot.counts].map(([{ qualified }, count]) => [{ class: qualified }, count]),
    );
    derive(
      Gauge,
      'eventsim_elements_in_violation',
      'Elements that violate a constraint of their class.',
      ['class', 'constraint'],
      (model) =>
        model.elementWatch.violated.map(({ className, violation }) => [
          { class: className, constraint: violation.expression },
          1,
        ]),
    );
    derive(Gauge, 'eventsim_open_lifecycles', 'Lifecycles not yet counted.', [], (model) => [
      [{}, model.ledger.openCount],
    ]);
    derive(
      Gauge,
      'eventsim_missing_observations',
      'Observations that were made and not seen.',
      [],
      (model) => [[{}, model.ledger.missing]],
    );
  }

  /** `mutate` returns how many elements changed, or throws. */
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

  observe(scope: Scope, rows: readonly Observation[]): void {
    for (const { component, kind, flags, ageUs } of rows) {
      const labels = this.#bounded(scope, component);
      this.#observations.inc({ ...labels, kind });
      if (flags & Flag.closed) this.#handling.observe(labels, ageUs / 1e6);
    }
  }

  #bounded(scope: Scope, component: string): Record<(typeof componentLabels)[number], string> {
    const key = `${scope.system}\0${scope.systemVersion}\0${component}`;
    if (this.#components.size < maxComponents) this.#components.add(key);
    return this.#components.has(key)
      ? { ...labelsOf(scope), component }
      : { system: '(other)', version: '', component: '' };
  }
}
