import { nowMs } from '../../base/clock.js';
import type { Comparison } from '../recording/manifest.js';
import { backwards, type Traffic } from '../run/experiment.js';
import { CleanRuns } from '../run/outputs/clean-runs.js';
import type { Outputs } from '../run/outputs/outputs.js';
import type { RunOptions } from '../run/session.js';
import type { LifecycleSpec } from '../scenario/lifecycle-section.js';
import { eventsForRounds } from './rounds.js';
import { Waves } from './waves.js';

type CleanTrial = (count: number | undefined, options: RunOptions) => Promise<unknown>;

const leastRounds = 5;
const waveSize = 50;
/** The run that sends the events of many rounds stops after this time, once it has enough for a few. */
const longRunMs = 2000;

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
  readonly #clean: CleanRuns;
  readonly #isAskedFor: boolean;

  constructor({ compare }: LifecycleSpec) {
    this.isOn = compare !== false;
    this.ignored = new Set(compare ? compare.ignore : []);
    this.#clean = new CleanRuns({ compare });
    this.#isAskedFor = Boolean(compare);
  }

  /** Takes the outputs of the first run without faults. */
  readonly takeFirst = (outputs: Outputs): Comparison | undefined => {
    this.#clean.add(outputs);
    const comparison = this.#clean.compare(outputs);
    this.isOn = comparison.compared > 0;
    return this.#isAskedFor ? comparison : undefined;
  };

  /** Having nothing to compare makes a trial inconclusive only if the scenario asks for the comparison. */
  readonly compare = (outputs: Outputs): Comparison | undefined => {
    const comparison = this.#clean.compare(outputs);
    for (const field of comparison.leftOut) this.ignored.add(field);
    return this.#isAskedFor || comparison.compared > 0 ? comparison : undefined;
  };

  /**
   * Makes the other clean runs. `count` is how many events a trial of one fault sends, and is undefined with no workload.
   * `rounds` is set if trials may have many rounds.
   */
  async complete(
    run: CleanTrial,
    count: number | undefined,
    rounds: { waveSize: number; maxEvents: number } | undefined,
  ): Promise<void> {
    if (!this.isOn) return;
    const least = rounds && Math.max(count ?? 0, eventsForRounds(leastRounds, rounds.waveSize));
    await run(rounds?.maxEvents ?? count, {
      traffic: least === undefined ? undefined : this.#longRun(least),
      onOutputs: (outputs) => void this.#clean.add(outputs),
    });
    if (count !== undefined)
      await run(count, { traffic: backwards, onOutputs: (outputs) => void this.#clean.addReversed(outputs) });
  }

  #longRun(leastEvents: number): Traffic {
    return async (parts) => {
      const [waves, endMs] = [new Waves(parts), nowMs() + longRunMs];
      while (waves.left > 0 && (waves.sent < leastEvents || nowMs() < endMs))
        await waves.finish(await waves.send(waveSize), parts.testbed.scenario.lifecycle.within);
      this.covered = waves.sent;
      return waves.end();
    };
  }
}
