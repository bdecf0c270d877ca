import type { Settings } from '../../runtime/settings.js';
import type { Manifest } from '../recording/manifest.js';
import type { Progress } from '../render/progress.js';
import type { Launchers } from '../testbed/instruments/launchers.js';
import type { Workload } from '../workload/workload.js';
import type { Traffic } from './experiment.js';
import type { Outputs } from './outputs/outputs.js';
import type { RunObserver } from './run-observer.js';

export interface SessionOptions {
  settings: Settings;
  launchers: Launchers;
  progress: Progress;
  /** Report only the start of the broker, and not the progress of each run. */
  isTerse?: boolean;
  /** Aborting it heals the faults, stops what was started, and rejects the run. */
  signal: AbortSignal;
  observer?: RunObserver | undefined;
}

export interface RunOptions {
  /** Ends the run as the session's signal would. Give each run of a session the same one. */
  cutShort?: AbortSignal;
  /** The scenario's events, if the caller has made them already. */
  workload?: Workload;
  /** Takes the place of sending the whole workload at its rate. */
  traffic?: Traffic | undefined;
  /** The recording is to be deleted if the run passes, so it then needs no report.html. */
  isPassDiscarded?: boolean;
  /** For a scenario with `lifecycle.compare`, gets the run's outputs. Without it, the run first makes its own clean runs. */
  onOutputs?: ((outputs: Outputs) => Manifest['comparison']) | undefined;
  /** It only prepares another run, so a console does not show it. */
  isHidden?: boolean;
}
