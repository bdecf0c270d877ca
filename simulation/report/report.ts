import type { Loss, Tally } from '../../ledger/outcome.js';

export type Verdict = 'pass' | 'fail' | 'inconclusive';

/** In milliseconds. */
export interface Latency {
  mean: number;
  p50: number;
  p99: number;
  max: number;
}

export interface LossRow extends Loss {
  count: number;
  examples: string[];
}

export interface ComponentReport {
  received: number;
  sent: number;
  /** Messages, in or out, that belong to no lifecycle. They are not in the two counts above. */
  untracked: number;
  /** From a delivery until it is both settled and worked off. Null if none was. */
  latency: Latency | null;
}

export interface KillReport {
  instance: string;
  /** Deliveries that it had taken and not finished. */
  inFlight: number;
  /** Until its successor was ready. Null if there was none. */
  recoveryMs: number | null;
  afterTraffic: boolean;
}

export interface FaultReport {
  kind: string;
  fired: number;
  label: string;
  planned: number | null;
  /** Whether the same seed hits the same events again. */
  reproducible: boolean;
  kills?: KillReport[];
}

export interface ExpectationReport {
  expression: string;
  result: Verdict;
  /** Each value that the expression reads. */
  observed: Record<string, unknown>;
  reason?: string;
}

/** What expectations can read. */
export interface Measurements {
  lifecycles: Tally;
  /** The sum over all components. */
  untracked: number;
  losses: LossRow[];
  faults: FaultReport[];
  /** End to end, of the lifecycles that succeeded. */
  latency: Latency | null;
  components: Record<string, ComponentReport>;
  /** From the first event until the last thing that happened to one. */
  runTimeMs: number;
}

export interface Report extends Measurements {
  format: 1;
  verdict: Verdict;
  name: string;
  seed: number;
  expectations: ExpectationReport[];
  /** Where the evidence for each `unknown` lifecycle ends, and why. */
  unknowns: LossRow[];
  /** Why this run can't be a pass, whatever the expectations say. */
  reasons: string[];
  /** Worth knowing, but with no bearing on the verdict. */
  notes: string[];
  recording: string;
}
