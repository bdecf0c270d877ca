import type { Answer, LifecycleRules, Upset } from '../../ledger/survey.js';
import type { Interval } from '../../runtime/constraints/tracker.js';
import type { Constraint, Sample } from '../../runtime/constraints/variables.js';
import type { QueueState } from '../../schemas/topology.js';
import type { OrderSpec } from '../scenario/lifecycle-section.js';

export interface Death {
  instance: string;
  components: string[];
  incarnations: string[];
  atMs: number;
  how: string;
  /** The fault that caused it. */
  fault: string | null;
  /** Set if it was asked to go, by a SIGTERM. */
  stop: { tookMs: number; wasForced: boolean } | null;
  /** Whether its connections closed. If not, the program outlived its process group. */
  disconnected: boolean;
  /** Until its successor was ready. */
  recoveryMs: number | null;
}

/** Something that the Simulation itself did. */
export interface Firing {
  atMs: number;
  detail?: string;
  component?: string;
  metTraffic?: boolean;
}

export interface FaultRecord {
  id: string;
  kind: string;
  label: string;
  components: Record<string, string | undefined>;
  /** For each start. */
  planned: number | null;
  reproducible: boolean;
  /** When each start began and was healed. None if the run was over before its time came. */
  windows: { fromMs: number; toMs: number | null }[];
  fired: number;
  /** The first few. */
  firings: Firing[];
  /** Why an adapter would not, or we could not, do it as stated. */
  refusals: string[];
  /** Why a start of it had nothing to act on. */
  misses: string[];
}

/** A scene, in the form that JSON can hold. */
export interface RecordedScene {
  answers: [incarnation: string, Answer][];
  started: [incarnation: string, components: string[]][];
  /** For a system that was already running: the first observation of each process that is in the recording. */
  baselines: [incarnation: string, number: number][];
  settledMs: number | null;
  followedMs: number | null;
  queues: [name: string, QueueState][];
  knowsBindings: boolean;
  /** In the order printed, and as often. */
  stored: string[] | null;
  cutoffMs: number | null;
  /** For each process, the least and the most that its time of day was ahead of the clock of its observations. */
  clocks: [incarnation: string, leastMs: number, mostMs: number][];
  /** When we had no broker. */
  outages: { fromMs: number; toMs: number | null }[];
}

export interface SituationRecord {
  situation: string;
  fromMs: number;
  toMs: number | null;
  key: object;
  values: object;
  action?: string | undefined;
}

export interface HealthRecord {
  check: string;
  /** After healing. A run that is unhealthy before its faults doesn't begin. */
  result: 'pass' | 'fail' | 'inconclusive';
  reason?: string;
}

/** All that judging needs beside the observations and the samples. Its times are on the Simulation's clock. */
export interface Manifest {
  format: 1;
  name: string;
  seed: number;
  rules: LifecycleRules;
  order: OrderSpec['in'] | null;
  expect: string[];
  constraints: Constraint[];
  /** Those of the probes. */
  declaredConstraints: Constraint[];
  /** Of the constraints in `system.metamodels`, as the run's Tool raised them. */
  elementViolations: (Interval & { expression: string })[];
  /** By rule; and the first thousand of them. */
  situations: Sample['situations'];
  detected: SituationRecord[];
  health: HealthRecord[];
  /** Of the recording's other files, in bytes, once they are written. */
  sizes?: Record<string, number | undefined>;
  faults: FaultRecord[];
  deaths: Death[];
  upsets: Upset[];
  scene: RecordedScene;
  startMs: number;
  runTimeMs: number;
  /** What went wrong with the run itself. Any of these rules out a pass. */
  problems: string[];
}
