import type { Finding, Report } from '../recording/report.js';

/** `undecided` means that the fault fired, but the trial's verdict was inconclusive. */
export type Result = 'survived' | 'failed' | 'undecided' | 'not tried';

/** The result of one kind of fault at one component. */
export interface Cell {
  component: string;
  fault: string;
  result: Result;
  /** Why the fault was not tried, or not decided. */
  reason?: string;
}

export interface ExploredFinding extends Pick<Report, 'lifecycles' | 'losses' | 'recording'> {
  /** The path of a scenario file that reproduces the failure with `eventsim run`. */
  scenario: string;
  /** The `faults` of that file. */
  faults: readonly object[];
  name: string;
  cause: string;
  /** How many events that file sends. Null if the scenario has no workload. */
  events: number | null;
  /** False if the budget ran out while shrinking, or if the shrunk scenario failed less often than the original. */
  isShrunk: boolean;
  reproduced: { failed: number; runs: number };
  /** The number of the trial that found it, counting only the trials of single faults and pairs. */
  foundAtTrial: number;
  /** The other faults that failed with this cause. */
  alsoBy: string[];
  failedChecks: string[];
  diagnosis: Finding[];
}

/** The result of `eventsim explore`, as `--json` prints it and exploration.json holds it. */
export interface Exploration {
  format: 1;
  /** `pass` means only that the system survived everything that was tried. */
  verdict: Report['verdict'];
  /** How many single faults the budget had no room for. */
  untried: number;
  name: string;
  findings: ExploredFinding[];
  /** The result of each single fault at each component. There is no cell for a step that the component never takes. */
  matrix: Cell[];
  pairs: { tried: number; failed: number; undecided: number; untried: number; equivalent: number };
  /** The events that were sent with faults on, and how many came out as they do without. Null if nothing was compared. */
  outputs: { events: number; right: number; leftOut: string[] } | null;
  /** What the application declares, and no message of any trial went through. */
  untouched: { queues: string[]; bindings: { exchange: string; routingKey: string; queue: string }[] };
  trials: number;
  elapsedMs: number;
  /** The run without faults. Nothing else was tried unless it passed. */
  baseline: Report;
  notes: string[];
  folder: string;
}
