import type { RunnableScenario } from '../actions/load-scenario.js';
import type { Report } from '../recording/report.js';
import type { Testbed } from '../testbed/testbed.js';
import type { Injector } from './injection/injector.js';
import type { Sampler } from './sampler.js';
import type { Watch } from './watch.js';

/**
 * A `run` is recorded and judged. `endless` keeps a system going with no verdict, for the console and the demo.
 * `listening` only follows a system that is already running, whose adapters keep their own lifecycle rules.
 * `discovering` logs the traffic of a system that has no rules yet.
 */
export type Mode = 'run' | 'endless' | 'listening' | 'discovering';

/** A run whose first event is about to be sent. */
export interface ActiveRun {
  mode: Mode;
  scenario: RunnableScenario;
  testbed: Testbed;
  watch: Watch;
  sampler: Sampler;
  injector: Injector;
}

/** Follows a session's runs as they go, as the console and the metrics server do. */
export interface RunObserver {
  /** Whether it may add faults to a run. */
  isInteractive: boolean;
  /** The run is over when the testbed's signal is aborted. */
  began(activeRun: ActiveRun): void;
  judged(report: Report): void;
}

/** What a session hands to a run, or to a system that it keeps going, once the testbed has started. */
export interface RunContext extends Pick<ActiveRun, 'mode' | 'scenario' | 'testbed' | 'watch'> {
  observer: RunObserver | undefined;
  /** For a failure in the background, which ends the run. */
  onError: (error: unknown) => void;
}
