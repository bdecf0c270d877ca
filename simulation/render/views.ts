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
  /** Events emitted, and events that succeeded, per second. */
  emitted: number;
  succeeded: number;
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

export interface LostView extends Loss {
  key: string;
  isSure: boolean;
  atMs: number;
}

export interface FaultView {
  id: number;
  label: string;
  state: 'active' | 'waiting' | 'over';
  fired: number;
  problems: string[];
}

export interface ActionView {
  name: string;
  description: string;
  options: Options;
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
  counts: { succeeded: number; open: number; lost: number; unknown: number; areEndsGuessed: boolean };
  graph: GraphView;
  /** Only the points and log entries that the page does not have yet. */
  points: Point[];
  log: LogEntry[];
  marks: Mark[];
  lost: LostView[];
  faults: FaultView[];
  canSave: boolean;
}

export interface RunSummary {
  id: string;
  name: string;
  verdict: Verdict;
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
  traces: TraceView[];
}
