import type { DependencyTarget } from '../../base/targets.js';
import type { NodeFailure } from '../../ledger/context/node-failure.js';
import type { StoreLines } from '../../ledger/context/store.js';
import type { FlushAnswer, LifecycleRules, BrokerDisruption } from '../../ledger/context/judging-context.js';
import type { Interval } from '../../constraints/violations.js';
import type { Constraint, Sample } from '../../constraints/variables.js';
import type { QueueState } from '../../rabbitmq/model/topology.js';

/** The exit of one instance's process during a run. */
export interface Death {
  instance: string;
  components: string[];
  incarnations: string[];
  atMs: number;
  how: string;
  /** The id of the fault that caused it. Null if the process exited by itself. */
  fault: string | null;
  /** Set if the process was asked to exit with SIGTERM. `wasForced` means that it had to be killed after its grace. */
  stop: { tookMs: number; wasForced: boolean } | null;
  /**
   * Whether its connections to the broker closed. If not, the program is still running outside the process group that
   * was signalled.
   */
  disconnected: boolean;
  /** The time until its replacement was ready. Null if there was none. */
  recoveryMs: number | null;
}

/**
 * One act of a fault that the Simulation carried out itself, such as a purge. What an adapter did is in the
 * observations instead.
 */
export interface Firing {
  atMs: number;
  detail?: string;
  component?: string;
  metTraffic?: boolean;
}

/** What became of one of the scenario's faults. A fault may be started several times, as with `every`. */
export interface FaultRecord {
  id: string;
  kind: string;
  label: string;
  components: Record<string, string | undefined>;
  /** The dependency that it names. */
  dependency?: string | undefined;
  /** How many times it should fire on each start. Null if that is not fixed. */
  planned: number | null;
  reproducible: boolean;
  /** When each start began and was healed. Empty if the run was over before the fault's time came. */
  windows: { fromMs: number; toMs: number | null }[];
  /** How many times the Simulation itself fired it. */
  fired: number;
  /** The first few of those firings. */
  firings: Firing[];
  /** The reasons why an adapter or the Simulation could not carry it out as stated. */
  refusals: string[];
  /** For each start that found nothing to act on, the reason. */
  misses: string[];
  /** Set if events went on to their end after the run had healed this fault on events. It names the wait that ran out. */
  healedEarly?: 'within' | 'drain' | 'duration';
}

export interface RecordedEnd {
  /** An index into `stores`. Null if the end has no `effects`, or if they could not be read. */
  store: number | null;
  /** Whether that store is `lifecycle.effects` and other ends use it too, so that a key in it may be another end's. */
  isShared: boolean;
  /** How many parts of an event must reach this end: one number for all events, or a number for each key. */
  parts: number | [key: string, count: number][] | null;
}

/** An `accepted` or `effects` that was read from the writes which the proxy saw. */
export interface WrittenStore extends DependencyTarget {
  /** The components whose `effects` it is. Empty for `accepted`. */
  ends: string[];
  /** A command that would read the store itself. EventSim makes it up, so it holds nothing of the user's commands. */
  command: string;
  /** Why the writes could not be trusted. */
  problem?: string | undefined;
}

/** What the application's own data and the scenario say, as opposed to what was seen on the broker. */
export interface ApplicationState {
  /** The lines that each `effects` command printed, in their order and with their repeats. */
  stores: StoreLines[];
  /** One for each entry of `endsAt`, in the same order. */
  ends: RecordedEnd[];
  /** The keys that `lifecycle.accepted` printed. Null if there is no such list. */
  accepted: string[] | null;
  /** Those of them whose writes leave open whether they were stored. Older recordings lack this and the next two. */
  unsureAccepted?: string[];
  writtenStores?: WrittenStore[];
  /** The scenario's `lifecycle.unchecked` and `workload.oneAtATime`. Older recordings lack them. */
  uncheckedStores?: string[];
  isOneAtATime?: boolean;
  /** The components that have `adapter: none`. */
  unobserved?: string[];
  /** The components for which the scenario states `acks: late`. */
  lateAckers: string[];
  /** The components that create events themselves. */
  producers: string[];
}

export interface RecordedCluster {
  nodes: number;
  /** Whether the run started it. Only then does it know what happened to the nodes. */
  isPrivate: boolean;
  failures: NodeFailure[];
  /** How many consumers there were before the first event, for each queue that had any. */
  consumersAtStart: [queue: string, count: number][];
  /** The broker does not count the consumers of a stream, so these are the adapters' word. */
  streamConsumersAtEnd: [stream: string, count: number][];
}

/**
 * The state of the system at the end of a run, in a form that JSON can hold. `openRecording` turns it into what the
 * judge takes.
 */
export interface RecordedState extends ApplicationState {
  /** How each process answered the last two flushes, between which the queues were inspected. */
  answers: [incarnation: string, FlushAnswer][];
  /** Each process that the run started, with the components that it hosts. */
  started: [incarnation: string, components: string[]][];
  /** For a system that was already running: the number of each process's first observation that is in the recording. */
  baselines: [incarnation: string, number: number][];
  /** For a system that was already running: by when it had been watched for long enough to know its sources. */
  settledMs: number | null;
  /** For such a system: by when the observations of all its processes were being recorded. */
  followedMs: number | null;
  queues: [name: string, QueueState][];
  /** When the queues were inspected. Recordings of release 1 lack it. */
  atMs?: number;
  /**
   * Whether the broker told the run of every binding and policy. It is false on a broker that EventSim did not start.
   */
  knowsBindings: boolean;
  /** Lifecycles that began after this time are not judged. Null if all are judged. */
  cutoffMs: number | null;
  /**
   * For each process, the least and the most by which its wall clock was ahead of the clock that stamps its
   * observations.
   */
  clocks: [incarnation: string, leastMs: number, mostMs: number][];
  /** The times during which the Simulation could not reach the broker. */
  outages: { fromMs: number; toMs: number | null }[];
  /** Only a run on a cluster has it. */
  cluster?: RecordedCluster | undefined;
}

/** How a run's outputs compare with those of runs without faults. It names fields, and holds none of their values. */
export interface Comparison {
  /** How many events had an output to compare. */
  compared: number;
  different: [key: string, component: string, field: string][];
  /** The fields that differ even without faults, or that are serial numbers. */
  leftOut: string[];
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
  /** The result after the faults were healed. A system that is unhealthy before its faults is not run at all. */
  result: 'pass' | 'fail' | 'inconclusive';
  reason?: string;
}

export interface ShovelRecord {
  name: string;
  /** Its URIs name two brokers, or two vhosts. */
  joinsVhosts: boolean;
  /** Why it was not set up. Null if it ran. */
  obstacle: string | null;
  /** It removed itself, as its `delete-after` told it to. */
  hasFinished: boolean;
}

/**
 * The contents of run.json: all that judging needs beside the observations and the samples. Its times are on the
 * Simulation's clock. Its keys are stored in users' recordings, so they cannot be renamed.
 */
export interface Manifest {
  format: 2;
  name: string;
  seed: number;
  /** The version that the broker reported. Recordings of release 1 lack it. */
  broker?: { version: string };
  rules: LifecycleRules;
  /** What shows the order in which events took effect. Null if the scenario has no `lifecycle.order`. */
  order: 'acks' | 'effects' | null;
  expect: string[];
  constraints: Constraint[];
  /** The constraints that the application declared in its own code, through the probe. */
  declaredConstraints: Constraint[];
  /** The violations of the constraints in `system.metamodels`, as the run's Tool raised them. */
  elementViolations: (Interval & { expression: string })[];
  /** The situations that were detected, counted by rule. */
  situations: Sample['situations'];
  /** The first thousand of those situations. */
  detected: SituationRecord[];
  health: HealthRecord[];
  /** Only a run with `lifecycle.compare` has it. */
  comparison?: Comparison | undefined;
  /** The sizes of the recording's other files in bytes, by which a file that was cut short later is recognised. */
  sizes?: Record<string, number | undefined>;
  faults: FaultRecord[];
  deaths: Death[];
  /** Why a program that tried to use the broker was never seen on it. Recordings of release 1 lack it. */
  obstacles?: string[];
  /** The shovels of the definitions file. Older recordings lack it. */
  shovels?: ShovelRecord[];
  /** What the faults did to the broker, such as purging a queue or restarting it. */
  upsets: BrokerDisruption[];
  /** The state of the system at the end of the run. */
  scene: RecordedState;
  /** How many events the workload sent again after its connection broke. Older recordings lack it. */
  resent?: number;
  startMs: number;
  runTimeMs: number;
  /** What went wrong with the run itself. Any of these rules out a pass. */
  problems: string[];
  /**
   * Failures of the run's own instruments, which may themselves have lost events. With any of these, the run can
   * neither pass nor fail.
   */
  spoiled: string[];
  /** Whether events or the store were still changing when `lifecycle.drain` was up. */
  isRestless: boolean;
}
