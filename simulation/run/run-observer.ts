import type { Report } from '../recording/report.js';
import type { Injector } from './injection/injector.js';
import type { Sampler } from './sampler.js';
import type { Testbed } from '../testbed/testbed.js';
import type { Mode } from '../testbed/testbed-options.js';
import type { Watch } from './watch.js';

/** A run, as its first event is about to be sent. */
export interface ActiveRun {
  mode: Mode;
  testbed: Testbed;
  watch: Watch;
  sampler: Sampler;
  injector: Injector;
}

/** Whoever follows a session's runs as they go. */
export interface RunObserver {
  /** It may add faults. */
  isInteractive: boolean;
  /** It is over when the testbed's signal is aborted. */
  began(activeRun: ActiveRun): void;
  judged(report: Report): void;
}
