import type { Finding, Report } from '../recording/report.js';

/** `undecided`: the fault fired, and the evidence could not settle the verdict. */
export type Result = 'survived' | 'failed' | 'undecided' | 'not tried';

export interface Cell {
  component: string;
  fault: string;
  result: Result;
  /** For what was not tried or not decided. */
  reason?: string;
}

export interface ExploredFinding extends Pick<Report, 'lifecycles' | 'losses' | 'recording'> {
  /** A file that `eventsim run` takes. */
  scenario: string;
  /** That file's. */
  faults: readonly object[];
  name: string;
  cause: string;
  /** Null without a workload. */
  events: number | null;
  /** False if the budget ended first, or the smaller one failed less often. */
  isShrunk: boolean;
  reproduced: { failed: number; runs: number };
  /** Counted from the first trial with a fault. */
  foundAtTrial: number;
  /** The other faults that failed with this cause. */
  alsoBy: string[];
  failedChecks: string[];
  diagnosis: Finding[];
}

export interface Exploration {
  format: 1;
  /** `pass` says only that all which was tried was survived. */
  verdict: Report['verdict'];
  /** Single faults for which the budget had no room. */
  untried: number;
  name: string;
  findings: ExploredFinding[];
  /** A component has no cell for a step that it never takes. */
  matrix: Cell[];
  pairs: { tried: number; failed: number; undecided: number; untried: number; equivalent: number };
  trials: number;
  elapsedMs: number;
  /** The run without faults. Nothing else was tried unless it passed. */
  baseline: Report;
  notes: string[];
  folder: string;
}
