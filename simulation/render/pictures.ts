import type { Loss } from '../../ledger/outcome.js';
import type { Sample } from '../../constraints/variables.js';
import { workloadComponent } from '../../schemas/routing.js';
import { inWords } from './trace-text.js';
import type { Trace } from '../../ledger/trace/trace.js';
import type { EdgeView, GraphView, NodeView, Point, TraceView } from './views.js';

const maxStepsShown = 150;
/** If no sample came for this many steps of a chart, its lines are broken there. */
const gapSteps = 3;

export const traceViewOf = (trace: Trace): TraceView => ({
  ...trace,
  steps: trace.steps.slice(0, maxStepsShown),
  omitted: Math.max(0, trace.steps.length - maxStepsShown),
  inWords: inWords(trace.outcome),
});

export const situationLabel = ({ situation, key }: { situation: string; key: object }): string =>
  [situation, ...Object.values(key).map(String)].join(' ');

/** Turns samples into the points of a chart, about one for every `stepMs`. */
export class Series {
  readonly #startMs: number;
  readonly #stepMs: number;
  #last: Sample | undefined;

  constructor(startMs: number, stepMs: number) {
    this.#startMs = startMs;
    this.#stepMs = stepMs;
  }

  take(sample: Sample): Point | undefined {
    const last = (this.#last ??= sample);
    const spanMs = sample.timeMs - last.timeMs;
    if (spanMs < this.#stepMs * 0.9) return undefined;
    this.#last = sample;
    const atMs = Math.round(sample.timeMs - this.#startMs);
    if (spanMs > gapSteps * this.#stepMs)
      return { atMs, emitted: null, succeeded: null, p50: null, p99: null };
    const rise = (count: (counts: Sample['lifecycles']) => number): number =>
      Math.max(0, count(sample.lifecycles) - count(last.lifecycles));
    const rate = (count: number): number => Math.round((count * 10_000) / spanMs) / 10;
    // This includes those that got to a guessed end, so that the throughput shows there too.
    const finished = rise(({ emitted, open }) => emitted - open);
    // While no event finishes, the sample's latency changes only because old events leave its five seconds.
    const { p50 = null, p99 = null } = (finished > 0 && sample.latency) || {};
    return { atMs, emitted: rate(rise(({ emitted }) => emitted)), succeeded: rate(finished), p50, p99 };
  }
}

export interface GraphParts {
  isLive: boolean;
  nodes: readonly (Pick<NodeView, 'name'> & Partial<NodeView>)[];
  edges: readonly Omit<EdgeView, 'lost' | 'faults'>[];
  dependencies: readonly { component: string; dependency: string; traffic: number }[];
  losses: readonly (Loss & { count: number })[];
  faults: readonly {
    kind: string;
    component?: string | undefined;
    from?: string | undefined;
    to?: string | undefined;
    dependency?: string | undefined;
  }[];
}

/**
 * Builds the graph of components and channels, with each loss and each fault on its node or edge. If events were lost
 * on a hop that never delivered anything, an edge is added for that hop.
 */
export function graphOf(parts: GraphParts): GraphView {
  const nodes = new Map<string, NodeView>();
  const node = (name: string, given: Partial<NodeView> = {}): NodeView => {
    const own = nodes.get(name) ?? {
      name,
      ...(name === workloadComponent && { isWorkload: true }),
      instances: [],
      traffic: 0,
      latencyMs: null,
      queueDepth: null,
      lost: 0,
      faults: [],
      violations: [],
      ...given,
    };
    nodes.set(name, own);
    return own;
  };
  for (const given of parts.nodes) node(given.name, given);
  const edges: EdgeView[] = parts.edges.map((edge) => ({ ...edge, lost: 0, faults: [] }));
  const between = (from: string | undefined, to: string | undefined): EdgeView[] =>
    edges.filter((edge) => edge.from === from && edge.to === to);
  for (const { from, to, count } of parts.losses) {
    if (from !== to && between(from, to).length === 0)
      edges.push({ from, to, queue: '', exchange: '', traffic: 0, depth: null, lost: 0, faults: [] });
    const [place = node(to)] = from === to ? [] : between(from, to);
    place.lost += count;
  }
  for (const { from, to, traffic } of edges) {
    const isUnobserved = !parts.nodes.some(({ name }) => name === from);
    node(from).traffic += isUnobserved ? traffic : 0;
    node(to);
  }
  for (const { component, dependency, traffic } of parts.dependencies) {
    const target = node(dependency, { isDependency: true });
    if (target.isDependency) target.traffic += traffic;
    edges.push({
      from: node(component).name,
      to: dependency,
      queue: '',
      exchange: '',
      traffic,
      depth: null,
      lost: 0,
      faults: [],
    });
  }
  for (const { kind, component, from, to, dependency } of parts.faults) {
    const hops =
      dependency === undefined || kind === 'kill' ? between(from, to) : between(component, dependency);
    for (const place of hops.length > 0 ? hops : [nodes.get(component ?? to ?? from ?? '')])
      if (place && !place.faults.includes(kind)) place.faults.push(kind);
  }
  return { isLive: parts.isLive, nodes: [...nodes.values()], edges };
}
