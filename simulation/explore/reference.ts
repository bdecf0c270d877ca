import { nowMs } from '../../base/clock.js';
import type { Comparison } from '../recording/manifest.js';
import type { Traffic } from '../run/experiment.js';
import { CleanRuns } from '../run/outputs/clean-runs.js';
import type { Outputs } from '../run/outputs/outputs.js';
import type { LifecycleSpec } from '../scenario/lifecycle-section.js';
import type { EventStore } from '../workload/event-store.js';
import { Waves } from './waves.js';

const waveSize = 50;

/**
 * The outputs that trials are compared with. `eventsim run` makes its clean runs anew each time. A search makes them once, and
 * no trial then sends an event that they lack.
 */
export class Reference {
  /** How many of the workload's events a trial may send. */
  covered = Infinity;
  /** False if the scenario turns the comparison off, or if the run without faults had nothing to compare. */
  isOn: boolean;
  /** The fields that the scenario ignores, and those that were found to differ without faults. */
  readonly ignored: Set<string>;
  /** The fields that changed after the search had begun, with no fault. */
  readonly drifted = new Set<string>();
  readonly #clean: CleanRuns;
  readonly #isAskedFor: boolean;

  constructor(lifecycle: LifecycleSpec, events: Pick<EventStore, 'slice'>) {
    const { compare } = lifecycle;
    this.isOn = compare !== false;
    this.ignored = new Set(compare ? compare.ignore : []);
    this.#clean = new CleanRuns(lifecycle, events);
    this.#isAskedFor = Boolean(compare);
  }

  /** Takes the outputs of a run without faults. An expectation may read `outputs`, so that run is compared with itself. */
  readonly take = (outputs: Outputs): Comparison | undefined => {
    this.#clean.add(outputs);
    this.isOn = outputs.size > 0;
    return this.#isAskedFor ? this.#clean.compare(outputs) : undefined;
  };

  /** Takes the outputs of a later run without faults, and says how they differed from the first ones. */
  readonly takeLater = (outputs: Outputs): Comparison => {
    const comparison = this.#clean.compare(outputs);
    for (const [, , field] of comparison.different) this.drifted.add(field);
    this.#clean.addLater(outputs);
    return comparison;
  };

  readonly takeReversed = (outputs: Outputs): undefined => this.#clean.addReversed(outputs);

  /** Having nothing to compare makes a trial inconclusive only if the scenario asks for the comparison. */
  readonly compare = (outputs: Outputs): Comparison | undefined => {
    const comparison = this.#clean.compare(outputs);
    for (const field of comparison.leftOut) this.ignored.add(field);
    return this.#isAskedFor || comparison.compared > 0 ? comparison : undefined;
  };

  /** Sends enough events for a few rounds, and more until `forMs` is over. Trials then keep to as many as it sent. */
  longRun(leastEvents: number, forMs: number): Traffic {
    return async (parts) => {
      const [waves, endMs] = [new Waves(parts), nowMs() + forMs];
      while (waves.left > 0 && (waves.sent < leastEvents || nowMs() < endMs))
        await waves.finish(await waves.send(waveSize), parts.testbed.scenario.lifecycle.within);
      this.covered = waves.sent;
      return waves.end();
    };
  }
}
