import type { Loss, Tally } from '../../ledger/outcome.js';
import type { Interval } from '../../runtime/constraints/violations.js';
import type { Constraint, Latency } from '../../runtime/constraints/variables.js';
import type { HealthRecord, Manifest } from './manifest.js';

export type { Latency };

export type Verdict = 'pass' | 'fail' | 'inconclusive';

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
  /** How many deliveries it had in hand, on average over the run. */
  load: number;
}

export interface ChannelReport {
  from: string;
  to: string;
  queue: string;
  exchange: string;
  delivered: number;
}

export interface HopReport {
  from: string;
  to: string;
  /** From the publish until its confirm or, if that came first, its delivery. Null without confirms. */
  publication: Latency | null;
  /** The rest of the time until its first delivery. */
  queueing: Latency | null;
  handling: Latency | null;
}

export interface Quality {
  /** The share of the emitted events that is known to have succeeded. */
  reliability: number | null;
  /** Successes per second. */
  throughput: number;
  /** By component, the share of the run in which an instance had something in hand. */
  utilization: Record<string, number>;
  hops: HopReport[];
}

export interface KillReport {
  instance: string;
  /** Deliveries that it had taken and not finished. */
  inFlight: number;
  /** Until its successor was ready. Null if there was none. */
  recoveryMs: number | null;
  afterTraffic: boolean;
}

export interface StopReport extends KillReport {
  /** From the SIGTERM until it was gone. */
  tookMs: number;
  /** It outstayed its grace, and was killed. */
  wasForced: boolean;
}

export interface FaultReport {
  kind: string;
  fired: number;
  label: string;
  planned: number | null;
  /** Whether the same seed hits the same events again. */
  reproducible: boolean;
  /** When each start began and was healed, counted from the first event. */
  windows: { fromMs: number; toMs: number | null }[];
  /** What the first few firings did, where there is something to say. */
  details: string[];
  /** Why an adapter would not, or the run could not, do it as stated. */
  refusals: string[];
  kills?: KillReport[];
  stops?: StopReport[];
}

export interface EffectsReport {
  /** Lifecycles whose key every `effects` printed. */
  stored: number;
  /** Those whose effect is in a store more than once. */
  doubled: number;
  /** Those that were handled more than once, and stored once. */
  harmless: number;
  /** Of the doubled. */
  examples: string[];
}

export interface OrderReport {
  /** Those with at least two events to compare. */
  groups: number;
  /** Events that took effect after a later one of their group. */
  outOfOrder: number;
  /** Events with no group, or whose turn is not known. */
  unchecked: number;
  examples: string[];
}

export interface Finding {
  symptom: string;
  /** A component, a channel or a queue. */
  at: string;
  /** How many events show it, or how often it was seen. */
  count: number;
  evidence: string;
  examples: string[];
  /** The faults of the taxonomy that fit it. */
  causes: string[];
  remedy: string;
}

export interface CriticalPath {
  /** For how many lifecycles this was the chain that ended last. */
  lifecycles: number;
  /** Mean times: on the way to the component, and in it until it passed the event on. */
  steps: { component: string; waitMs: number; workMs: number }[];
}

export interface ConstraintReport extends Omit<Constraint, 'problem'> {
  result: Verdict;
  /** The first thousand, counted from the first event. */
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
  /** The sum over all components. */
  untracked: number;
  losses: LossRow[];
  faults: FaultReport[];
  /** End to end, of the lifecycles that succeeded. */
  latency: Latency | null;
  components: Record<string, ComponentReport>;
  /** From the first event until the last thing that happened to one. */
  runTimeMs: number;
  /** Null without `lifecycle.effects`, and `lifecycle.order`. */
  effects: EffectsReport | null;
  order: OrderReport | null;
  findings: Finding[];
  /** By rule. */
  situations: Manifest['situations'];
}

/** A line to add to the scenario, which would settle a doubt. */
export interface Remedy {
  purpose: string;
  /** Where in the scenario it goes. */
  under: string;
  line: string;
}

export interface Report extends Measurements {
  format: 1;
  verdict: Verdict;
  /** What shows that an end did its work: every end's store, only its acks, or a store for some ends. */
  restsOn: 'effects' | 'acks' | 'effects and acks';
  name: string;
  seed: number;
  /** The report of a recording of release 1 lacks it. */
  broker?: { version: string };
  expectations: ExpectationReport[];
  constraints: ConstraintReport[];
  /** After healing. */
  health: HealthRecord[];
  /** Components, from the highest mean latency and from the highest load. */
  ranking: { byLatency: string[]; byLoad: string[] };
  criticalPath: CriticalPath | null;
  channels: ChannelReport[];
  quality: Quality;
  /** The first thousand situations, counted from the first event. */
  detected: Manifest['detected'];
  /** Where the evidence for each `unknown` lifecycle ends, and why. */
  unknowns: LossRow[];
  /** Why this run can't be a pass, whatever the expectations say. */
  reasons: string[];
  /** For a run that is inconclusive. */
  remedies: Remedy[];
  /** Worth knowing, but with no bearing on the verdict. */
  notes: string[];
  recording: string;
}
