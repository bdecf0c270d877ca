import type { Loss, Tally } from '../../ledger/outcome.js';
import type { NodeFailure } from '../../ledger/context/node-failure.js';
import type { Interval } from '../../constraints/violations.js';
import type { Constraint, Latency } from '../../constraints/variables.js';
import type { HealthRecord, Manifest } from './manifest.js';

export type { Latency };

/**
 * `fail` means that an expectation, a constraint or a health check provably did not hold. `pass` means that all of them
 * held, and that the run had the evidence to show it. Anything else is `inconclusive`.
 */
export type Verdict = 'pass' | 'fail' | 'inconclusive';

/** The lifecycles that stopped on one hop for one cause, with the keys of a few. */
export interface LossRow extends Loss {
  count: number;
  examples: string[];
}

export interface ComponentReport {
  received: number;
  sent: number;
  /** Messages, in or out, that belong to no lifecycle. They are not in the two counts above. */
  untracked: number;
  /** The time from a delivery until it is settled and its handler has ended. Null if no delivery got that far. */
  latency: Latency | null;
  /** How many deliveries the component was holding at once, on average over the run. */
  load: number;
}

export interface ChannelReport {
  from: string;
  to: string;
  queue: string;
  exchange: string;
  delivered: number;
  /** The sum of the delivered bodies' sizes. Null if an adapter did not report them, as none of release 1 does. */
  bytes: number | null;
  /** `bytes` over the run's `runTimeMs`, so it is missing until the run is over. */
  bytesPerSecond?: number | null;
}

export interface DependencyReport {
  component: string;
  dependency: string;
  /** How many commits and calls carried the key of an event, and how many of those were answered with an error. */
  calls: number;
  failed: number;
}

export interface HopReport {
  from: string;
  to: string;
  /** The time from the publish until its confirm or, if that came first, its delivery. Null without confirms. */
  publication: Latency | null;
  /** The rest of the time until the message's first delivery. */
  queueing: Latency | null;
  handling: Latency | null;
}

export interface Quality {
  /** The share of the emitted events that is known to have succeeded. */
  reliability: number | null;
  /** Successes per second. */
  throughput: number;
  /**
   * For each component, the share of the run in which an instance was working on at least one delivery, averaged over
   * its instances.
   */
  utilization: Record<string, number>;
  hops: HopReport[];
}

export interface KillReport {
  instance: string;
  /** How many deliveries the instance had received and not finished. */
  inFlight: number;
  /** The time until its replacement was ready. Null if there was none. */
  recoveryMs: number | null;
  /** Whether the kill came too late to test anything, because no event moved afterwards. */
  afterTraffic: boolean;
}

export interface StopReport extends KillReport {
  /** The time from the SIGTERM until the process was gone. */
  tookMs: number;
  /** Whether the process was still running after its grace, and was killed. */
  wasForced: boolean;
}

export interface FaultReport {
  kind: string;
  fired: number;
  label: string;
  /** The dependency that it names. */
  dependency?: string;
  planned: number | null;
  /** Whether the same seed hits the same events again. */
  reproducible: boolean;
  /** When each start began and was healed, counted from the first event. */
  windows: { fromMs: number; toMs: number | null }[];
  /** What the first few firings did, where there is something to say. */
  details: string[];
  /** The reasons why an adapter or the run could not carry the fault out as stated. */
  refusals: string[];
  kills?: KillReport[];
  stops?: StopReport[];
}

/** One failure of one node. Its times are counted from the first event. */
export interface NodeFailureReport extends Omit<NodeFailure, 'withoutLeaderMs'> {
  /** For how long each quorum queue or stream had no leader. One that always had a leader is left out. */
  withoutLeaderMs: Record<string, number>;
  /** For each component, the longest time for which it got no message although one was waiting. Null if it never came back. */
  consumingAgainMs: Record<string, number | null>;
}

export interface ClusterReport {
  nodes: number;
  /** These two are the greatest figures of any failure. */
  withoutLeaderMs: number;
  consumingAgainMs: number | null;
  failures: NodeFailureReport[];
}

export interface EffectsReport {
  /** How many events are in the store of every end that has `effects`. */
  stored: number;
  /** How many events have their effect in a store more than once. */
  doubled: number;
  /** How many events were handled more than once, but stored only once. */
  harmless: number;
  /** How many stored events were written again in a way that may or may not have doubled them, as by a second UPDATE. */
  writtenAgain: number;
  /** The keys of a few doubled events. */
  examples: string[];
}

export interface OutputsReport {
  /** How many events had a final message or a stored write to compare with the runs without faults. */
  compared: number;
  different: number;
  /** The share of the emitted events that succeeded, with no doubled effect and no different output. */
  right: number;
  examples: string[];
  /** The first few fields that differ, each with the end at which it does. */
  fields: { component: string; field: string }[];
  /** The fields that differ even without faults, or that are serial numbers. */
  leftOut: string[];
}

export interface OrderReport {
  /** How many groups had at least two events to compare. */
  groups: number;
  /** How many events took effect after a later event of their group. */
  outOfOrder: number;
  /** How many events had no group, or took effect at a time that is not known. */
  unchecked: number;
  examples: string[];
}

/** Where the fault taxonomy puts one cause of a finding. */
export interface ClassifiedCause {
  cause: string;
  /** Its side in each of the taxonomy's seven dimensions, such as `persistence: 'transient'`. */
  class: Record<
    'phase' | 'level' | 'boundary' | 'persistence' | 'dimension' | 'origin' | 'capability',
    string
  >;
  /** Where such a fault comes from, such as `environment`. */
  sources: string[];
  /** The class and the sources, for a reader who does not know the taxonomy. */
  inWords: { class: string; source: string };
}

/** One symptom at one place, as the diagnosis found it. */
export interface Finding {
  symptom: string;
  /** The component, instance, channel or queue at which it shows. */
  at: string;
  /** How many events show it, or how often it was seen. */
  count: number;
  evidence: string;
  examples: string[];
  /** The faults of the taxonomy that could have caused it, the likeliest first. */
  causes: string[];
  /** The class and the sources of each of `causes`. The reports that older releases wrote lack it. */
  taxonomy?: ClassifiedCause[];
  remedy: string;
}

export interface CriticalPath {
  /** In how many lifecycles this chain of components was the one that finished last, and so decided the latency. */
  lifecycles: number;
  /**
   * For each component of the chain, the mean time on the way to it, and the mean time in it until it passed the event
   * on.
   */
  steps: { component: string; waitMs: number; workMs: number }[];
}

export interface ConstraintReport extends Omit<Constraint, 'problem'> {
  result: Verdict;
  /** The first thousand violations. Their times are counted from the first event. */
  violations: Interval[];
  violationCount: number;
  reason?: string;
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
  /** How many messages belonged to no lifecycle, summed over all components. */
  untracked: number;
  losses: LossRow[];
  faults: FaultReport[];
  /** The end-to-end latency of the lifecycles that succeeded. */
  latency: Latency | null;
  components: Record<string, ComponentReport>;
  /** The time from the first event until the last thing that happened to any event. */
  runTimeMs: number;
  /** Null if no end has `effects`. */
  effects: EffectsReport | null;
  /** Null without `lifecycle.order`. */
  order: OrderReport | null;
  /** Only a run with `lifecycle.compare` has it. */
  outputs?: OutputsReport | undefined;
  /** Only a run on a private cluster has it. */
  cluster?: ClusterReport | undefined;
  findings: Finding[];
  /** The situations that were detected, counted by rule. */
  situations: Manifest['situations'];
}

/** A line to add to the scenario, which would settle a doubt. */
export interface Remedy {
  purpose: string;
  /** Where in the scenario it goes. */
  under: string;
  line: string;
}

/**
 * The result of one run. It is what `runScenario` resolves with, what `--json` prints and what report.json holds. Read
 * `verdict` first. If that is `fail`, `losses` and `findings` say where and why. If it is `inconclusive`, `reasons` and
 * `unknowns` say what is missing, and `remedies` how to supply it.
 */
export interface Report extends Measurements {
  format: 1;
  verdict: Verdict;
  /** What shows that an end did its work: every end's store, only its acks, or a store for some ends. */
  restsOn: 'effects' | 'acks' | 'effects and acks';
  name: string;
  seed: number;
  /** The version that the broker reported. It is missing if the recording was made by release 1. */
  broker?: { version: string };
  expectations: ExpectationReport[];
  constraints: ConstraintReport[];
  /** The results of the health checks, after the faults were healed. */
  health: HealthRecord[];
  /** The names of the components, sorted by mean latency and by load, the highest first. */
  ranking: { byLatency: string[]; byLoad: string[] };
  criticalPath: CriticalPath | null;
  channels: ChannelReport[];
  /** Each dependency that a component connected to. The reports that older releases wrote lack it. */
  dependencies?: DependencyReport[];
  quality: Quality;
  /** The first thousand situations. Their times are counted from the first event. */
  detected: Manifest['detected'];
  /** Where the evidence for each `unknown` lifecycle ends, and why. */
  unknowns: LossRow[];
  /** Why this run can't be a pass, whatever the expectations say. */
  reasons: string[];
  /** Lines to add to the scenario that would settle the verdict. Empty unless the run is inconclusive. */
  remedies: Remedy[];
  /** Remarks that help to read the report, but have no bearing on the verdict. */
  notes: string[];
  /** The path of the folder that holds the recording and the logs. */
  recording: string;
}
