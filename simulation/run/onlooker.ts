import type { Report } from '../report/report.js';
import type { Injector } from './injector.js';
import type { Sampler } from './sampler.js';
import type { Testbed } from './testbed.js';
import type { Mode } from './testbed-options.js';
import type { Watch } from './watch.js';

/** A run, as its first event is about to be sent. */
export interface Underway {
  mode: Mode;
  testbed: Testbed;
  watch: Watch;
  sampler: Sampler;
  injector: Injector;
}

/** Whoever follows a session's runs as they go. */
export interface Onlooker {
  /** It may add faults. */
  isInteractive: boolean;
  /** It is over when the testbed's signal is aborted. */
  began(underway: Underway): void;
  judged(report: Report): void;
}
