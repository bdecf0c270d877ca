import { Gauges, type SavedGauges } from '../../constraints/gauges.js';
import { ViolationTracker } from '../../constraints/violations.js';
import { type Constraint, pathsOf, queuesNamedIn, type Sample } from '../../constraints/variables.js';
import { toolsId } from '../../schemas/model/default.js';
import { newViolation } from '../../schemas/model/generated/model.js';
import type { Heartbeat } from '../../schemas/generated.js';
import type { Snapshot } from './elements/snapshot.js';

/** Evaluates the constraints of one system, and keeps a `Violation` in its snapshot for each that is violated. */
export class ConstraintWatch {
  readonly gauges: Gauges;
  /** Whether any constraint reads `lifecycles`, or the end-to-end `latency` that is measured with them. */
  readsLifecycles = false;
  readonly #snapshot: Snapshot;
  readonly #trackers = new Map<string, ViolationTracker>();
  #namedQueues: string[] = [];
  #readsDepths = false;
  /** The ids of the violations that the previous Tool raised. They are kept until the first check after a take-over. */
  #inherited: string[] = [];

  constructor(snapshot: Snapshot, stated: readonly Constraint[]) {
    this.#snapshot = snapshot;
    const named = stated
      .flatMap(pathsOf)
      .flatMap(([root, name]) => (root === 'components' && name !== undefined ? [name] : []));
    this.gauges = new Gauges([...stated.flatMap(({ component }) => component ?? []), ...named]);
    this.#track(stated);
  }

  get trackers(): ViolationTracker[] {
    return [...this.#trackers.values()];
  }

  /** The queues that the broker must be asked about. */
  get queues(): string[] {
    return [...this.#namedQueues, ...(this.#readsDepths ? this.gauges.consumedQueues : [])];
  }

  restore(gauges: SavedGauges, ownIds: Iterable<string>): void {
    const starts = ['system', 'component'].map((kind) => toolsId('violation', kind, ''));
    this.gauges.restore(gauges);
    this.#inherited = [...ownIds].filter((id) => starts.some((start) => id.startsWith(start)));
  }

  check(
    alive: readonly Heartbeat[],
    rest: () => Pick<Sample, 'timeMs' | 'queues' | 'lifecycles' | 'latency'>,
  ): void {
    this.#track(this.gauges.declared);
    // The previous Tool may have had constraints that this one lacks, and nothing else would end their violations.
    const orphans = this.#inherited.splice(0).filter((id) => !this.#trackers.has(id));
    if (orphans.length > 0) this.#snapshot.derive([], 'observation', orphans);
    if (this.#trackers.size === 0) return;
    const sample = this.gauges.sample(alive, rest());
    for (const [id, tracker] of this.#trackers) {
      tracker.take(sample);
      const {
        current,
        constraint: { component, expression },
      } = tracker;
      const violation =
        current &&
        newViolation({
          id,
          component,
          expression,
          since: Math.round(current.fromMs),
          observed: current.observed,
        });
      this.#snapshot.derive(violation ? [violation] : [], 'observation', violation ? [] : [id]);
    }
  }

  /** If two constraints differ only in their grace period, the first one is used. */
  #track(constraints: readonly Constraint[]): void {
    for (const constraint of constraints) {
      const { component, expression } = constraint;
      const id =
        component === null
          ? toolsId('violation', 'system', expression)
          : toolsId('violation', 'component', component, expression);
      if (this.#trackers.has(id)) continue;
      this.#trackers.set(id, new ViolationTracker(constraint));
      this.#namedQueues.push(...queuesNamedIn([constraint]));
      this.readsLifecycles ||= (component === null ? /lifecycles|latency/ : /lifecycles/).test(expression);
      this.#readsDepths ||= /queueDepth|queues/.test(constraint.expression);
    }
  }
}
