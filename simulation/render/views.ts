// The data that the web pages are given, by the console's API or embedded in a report. Unless a comment says otherwise,
// times are in milliseconds since the first event.
import type { Loss } from '../../ledger/outcome.js';
import type { Options } from '../scenario/fault-options.js';
import type { CheckResult } from './checks.js';
import type { Report, Verdict } from '../recording/report.js';
import type { Trace } from '../../ledger/trace/trace.js';

export type { Comparison } from './compare.js';

export const stepWords = { publish: 'sent to', delivery: 'got it from', call: 'called' } as const;

export interface NodeView {
  name: string;
  /** It is one of `system.dependencies`, and no component. */
  isDependency?: boolean;
  isWorkload?: boolean;
  instances: { name: string; state: 'up' | 'starting' | 'paused' | 'down' }[];
  /** Messages per second for a live system, and the total for a run that is over. */
  traffic: number;
  latencyMs: number | null;
  queueDepth: number | null;
  lost: number;
  faults: string[];
  violations: string[];
}

export interface EdgeView {
  from: string;
  to: string;
  queue: string;
  exchange: string;
  traffic: number;
  depth: number | null;
  lost: number;
  faults: string[];
}

export interface GraphView {
  isLive: boolean;
  nodes: NodeView[];
  edges: EdgeView[];
}

export interface Point {
  atMs: number;
  /** Events emitted, and events that succeeded, per second. They are null where samples are missing. */
  emitted: number | null;
  succeeded: number | null;
  /** Over the last five seconds. They are null while no event finishes. */
  p50: number | null;
  p99: number | null;
}

/** A stretch of time that the charts shade. `toMs` is null while it lasts. */
export interface Mark {
  kind: 'fault' | 'violation' | 'situation';
  label: string;
  fromMs: number;
  toMs: number | null;
}

export interface LogEntry {
  number: number;
  atMs: number;
  kind: Mark['kind'] | 'instance' | 'loss';
  text: string;
}

export interface TraceView extends Trace {
  inWords: string;
  /** How many steps were left out to keep the view small. */
  omitted: number;
}

export const eventStates = ['lost', 'doubled', 'unknown', 'duplicated'] as const;
export type EventState = (typeof eventStates)[number];

/** An event that did not plainly succeed. Only a lost or unknown one has a place and a cause. */
export interface EventView extends Partial<Loss> {
  key: string;
  states: EventState[];
}

export interface EventList {
  events: EventView[];
  /** How many more events of each state there are than the list has. */
  leftOut: Partial<Record<EventState, number>>;
}

/** The parts of report.html that are compressed, and unpacked only when they are needed. */
export interface PackedParts {
  events: EventList;
  traces: TraceView[];
  /** The keys of the events that are in neither of the other parts. */
  keys: { succeeded: string[]; refused: string[] };
}

/** How many of the run's events report.html does not know at all, and how many it knows without their traces. */
export interface Omissions {
  keys: number;
  traces: number;
  /** The recording is cut short, so the run may have had more events. */
  isCut: boolean;
}

/** A node of the run's private cluster. */
export interface BrokerNodeView {
  node: number;
  /** What a fault has done to it, such as "killed". Null while it is in service. */
  failure: string | null;
  /** The queues that it leads. */
  queues: string[];
}

export interface FaultView {
  id: number;
  label: string;
  /** A fault is `used up` when it has hit as many events as its count says. */
  state: 'active' | 'waiting' | 'used up' | 'over';
  fired: number;
  problems: string[];
}

export interface ActionView {
  name: string;
  description: string;
  options: Options;
}

/** What the fault form sends: the kind of the fault, and the text of each field as it was typed. */
export interface FaultRequest {
  kind: string;
  options: Record<string, string>;
  timing: Record<string, string>;
}

export interface SystemView {
  id: string;
  name: string;
  version: string;
  /** The scenario's name, if EventSim runs the system. Null for a system that the console only listens to. */
  title: string | null;
}

export interface LiveView {
  /**
   * When the console began to watch the system. If this changes, the page discards the points and the log that it has.
   */
  startMs: number;
  nowMs: number;
  hasBroker: boolean;
  counts: {
    succeeded: number;
    open: number;
    lost: number;
    unknown: number;
    areEndsGuessed: boolean;
    /** Given only if the counts are those of a Tool that samples. */
    sampleOneIn?: number;
  };
  graph: GraphView;
  /** Only the points and log entries that the page does not have yet. */
  points: Point[];
  log: LogEntry[];
  marks: Mark[];
  brokerNodes: BrokerNodeView[];
  faults: FaultView[];
  canSave: boolean;
}

export interface RunSummary {
  id: string;
  name: string;
  verdict: Verdict;
  restsOn: Report['restsOn'];
  emitted: number;
  lost: number;
  /** In milliseconds since 1970. */
  endedAtMs: number;
}

export interface RunView {
  report: Report;
  checks: CheckResult[];
  graph: GraphView;
  points: Point[];
  marks: Mark[];
}

/** What report.html holds, beside its packed parts. */
export interface ReportFile {
  run: RunView;
  example: TraceView | undefined;
  omissions: Omissions;
}
