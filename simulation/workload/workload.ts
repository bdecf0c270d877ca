import type { Scenario } from '../scenario/scenario.js';
import type { WorkloadSpec } from '../scenario/workload-section.js';
import { eventsOf, type WorkloadEvent } from './events.js';

/** The events that a run sends. A scenario whose components make their own traffic has none. */
export class Workload {
  readonly events: readonly WorkloadEvent[];
  readonly keys: ReadonlySet<string>;
  readonly #scenario: Scenario;
  #made: number;

  /** Throws an InputError if an event can't be made, so that a bad file is refused before anything starts. */
  constructor(scenario: Scenario) {
    this.#scenario = scenario;
    this.events = scenario.workload ? eventsOf(scenario.workload, scenario) : [];
    this.keys = new Set(this.events.flatMap((event) => event.keys));
    this.#made = this.events.length;
  }

  /** Makes further events from a template. Their `n` counts on from the last event that was made, so their keys are new. */
  makeMore(spec: WorkloadSpec & { count: number }): WorkloadEvent[] {
    const skipped = this.#made;
    this.#made += spec.count;
    return eventsOf(spec, this.#scenario, skipped);
  }
}
