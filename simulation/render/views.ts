// What the pages are given. Times are in milliseconds since the first event.
import type { Loss } from '../../ledger/outcome.js';
import type { Options } from '../scenario/fault-options.js';
import type { Check } from './checks.js';
import type { Report, Verdict } from '../recording/report.js';
import type { Trace } from '../analysis/measures/trace.js';

export type { Comparison } from './compare.js';

export interface NodeView {
  name: string;
  instances: { name: string; state: 'up' | 'starting' | 'paused' | 'down' }[];
  /** Per second while it is live, and in all for a run that is over. */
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
  /** Per second. */
  emitted: number;
  succeeded: number;
  p50: number | null;
  p99: number | null;
}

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
  /** Steps that were left out, to keep it small. */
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
  /** A scenario's name, for one that we run. */
  title: string | null;
}

export interface LiveView {
  /** Changes when the watching starts afresh. */
  startMs: number;
  nowMs: number;
  hasBroker: boolean;
  counts: { succeeded: number; open: number; lost: number; unknown: number };
  graph: GraphView;
  /** Those since the ones that the page has. */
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
  /** Since 1970. */
  endedAtMs: number;
}

export interface RunView {
  report: Report;
  checks: Check[];
  graph: GraphView;
  points: Point[];
  marks: Mark[];
  traces: TraceView[];
}
