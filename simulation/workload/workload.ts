import { KeyTable } from '../../base/key-table.js';
import type { Scenario } from '../scenario/scenario.js';
import type { WorkloadSpec } from '../scenario/workload-section.js';
import { EventStore } from './event-store.js';
import { eventsOf, type WorkloadEvent } from './events.js';

/** The events that a run sends. A scenario whose components make their own traffic has none. */
export class Workload {
  readonly events: EventStore;
  readonly keys = new KeyTable();
  /** Fresh keys differ from run to run. For each, this has a name that the same event has in every run. */
  readonly lastingNames: ReadonlyMap<string, string>;
  readonly #scenario: Scenario;
  #made: number;

  /** Throws an InputError if an event can't be made, so that a bad file is refused before anything starts. */
  constructor(scenario: Scenario) {
    this.#scenario = scenario;
    this.events = new EventStore(
      scenario.workload ? eventsOf(scenario.workload, scenario, 0, this.keys) : [],
    );
    this.lastingNames = new Map(
      scenario.workload?.fresh?.length
        ? this.events.flatMap(({ keys }, event) =>
            keys.map((key, index) => [key, `event ${event + 1}.${index + 1}`] as const),
          )
        : [],
    );
    this.#made = this.events.length;
  }

  /** The name by which the seed picks this key, and by which its outputs are compared with those of another run. */
  readonly lastingNameOf = (key: string): string => this.lastingNames.get(key) ?? key;

  /** The lasting name of each key. */
  get allLastingNames(): Iterable<string> {
    const { keys, lastingNameOf } = this;
    return {
      *[Symbol.iterator]() {
        for (const key of keys) yield lastingNameOf(key);
      },
    };
  }

  /** Makes further events from a template or samples. Their `n` counts on from the last event that was made, so their keys are new. */
  makeMore(spec: WorkloadSpec & { count: number }): WorkloadEvent[] {
    const skipped = this.#made;
    this.#made += spec.count;
    return [...eventsOf(spec, this.#scenario, skipped)];
  }
}
