import type { StoreLines } from '../../ledger/context/store.js';
import type { FlushAnswer, LifecycleRules, BrokerDisruption } from '../../ledger/context/judging-context.js';
import type { Interval } from '../../runtime/constraints/violations.js';
import type { Constraint, Sample } from '../../runtime/constraints/variables.js';
import type { QueueState } from '../../rabbitmq/model/topology.js';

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

export interface RecordedEnd {
  /** An index into `stores`. Null if it has no `effects`, or if they could not be read. */
  store: number | null;
  /** Whether that is `lifecycle.effects`, and other ends have it too. */
  isShared: boolean;
  /** How many parts must get there: of every event, or by key. */
  parts: number | [key: string, count: number][] | null;
}

/** What the application's own data and the scenario say, as against what was seen on the broker. */
export interface ApplicationState {
  /** What each `effects` printed, in order and as often. */
  stores: StoreLines[];
  /** In the order of `endsAt`. */
  ends: RecordedEnd[];
  accepted: string[] | null;
  lateAckers: string[];
  /** The components that make up their own events. */
  producers: string[];
}

/** A scene, in the form that JSON can hold. */
export interface RecordedState extends ApplicationState {
  answers: [incarnation: string, FlushAnswer][];
  started: [incarnation: string, components: string[]][];
  /** For a system that was already running: the first observation of each process that is in the recording. */
  baselines: [incarnation: string, number: number][];
  settledMs: number | null;
  followedMs: number | null;
  queues: [name: string, QueueState][];
  /** When the queues were looked at. A recording of release 1 does not say. */
  atMs?: number;
  knowsBindings: boolean;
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
  format: 2;
  name: string;
  seed: number;
  /** As it named itself. Recordings of release 1 lack it. */
  broker?: { version: string };
  rules: LifecycleRules;
  /** What shows the order in which events took effect. Null if the scenario has no `lifecycle.order`. */
  order: 'acks' | 'effects' | null;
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
  /** Why a program that tried to use the broker was never seen on it. Recordings of release 1 lack it. */
  obstacles?: string[];
  upsets: BrokerDisruption[];
  scene: RecordedState;
  startMs: number;
  runTimeMs: number;
  /** What went wrong with the run itself. Any of these rules out a pass. */
  problems: string[];
  /** Failures of the run's own that may have lost events. With any of these it can neither pass nor fail. */
  spoiled: string[];
  /** Events or the store were still moving when `lifecycle.drain` was up. */
  isRestless: boolean;
}
