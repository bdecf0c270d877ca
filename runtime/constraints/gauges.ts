import { LRUCache } from 'lru-cache';
import { addCounts, countRow, noCounts } from './counts.js';
import type { Counts, DeclaredConstraint, Heartbeat, ObservationBatch } from '../../schemas/generated.js';
import { Flag, type Observation } from '../../schemas/observation.js';
import { workloadComponent } from '../../schemas/routing.js';
import { totalDepth } from './queue-depths.js';
import { RecentLatency } from './recent-latency.js';
import { type ComponentReadings, type Constraint, constraintProblem, type Sample } from './variables.js';

interface Component {
  /** The counts of incarnations that we no longer keep apart. */
  retired: Counts;
  latency: RecentLatency;
  queues: Set<string>;
}

interface IncarnationCounts {
  observed: number;
  counts: Map<string, Counts>;
}

export interface SavedGauges {
  components: (Omit<Component, 'latency'> & { name: string })[];
  rest: { accounts: Map<string, IncarnationCounts>; declared: Map<string, Constraint> };
}

const maxComponents = 2000;
const maxIncarnations = 5000;
const maxQueuesEach = 100;
const maxDeclared = 1000;

function stateOf(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return {};
  }
}

/** The running counts of one system. Heartbeats give each process's totals, so joining late makes no difference. */
export class Gauges {
  readonly #components = new Map<string, Component>();
  /** By incarnation. The one that has been silent longest is evicted first, and its counts move to `retired`. */
  readonly #accounts = new LRUCache<string, IncarnationCounts>({
    max: maxIncarnations,
    memoMethod: () => ({ observed: 0, counts: new Map() }),
    noDisposeOnSet: true,
    dispose: ({ counts }) => {
      for (const [name, part] of counts)
        addCounts(this.#components.get(name)?.retired ?? noCounts(), part, false);
    },
  });
  readonly #declared = new Map<string, Constraint>();

  constructor(components: Iterable<string>) {
    for (const name of components) this.#component(name);
  }

  /** The constraints that probes have declared. They outlast the probe, or `instances >= 1` could never be false. */
  get declared(): Constraint[] {
    return [...this.#declared.values()];
  }

  get consumedQueues(): string[] {
    return [...this.#components.values()].flatMap(({ queues }) => [...queues]);
  }

  hear({ incarnation, observed, components }: Heartbeat): void {
    const account = this.#accounts.memo(incarnation);
    for (const { name, consumes, counts, constraints } of components) {
      if (observed >= account.observed) account.counts.set(name, { ...counts });
      const queues = this.#component(name)?.queues;
      for (const queue of consumes) if (queues && queues.size < maxQueuesEach) queues.add(queue);
      for (const constraint of constraints) this.#declare(name, constraint);
    }
    account.observed = Math.max(account.observed, observed);
  }

  /** `rows` are those of the batch that were new. */
  take({ incarnation, first, kind }: ObservationBatch, rows: readonly Observation[], nowMs: number): void {
    if (first > 0 && !this.#accounts.has(incarnation)) return;
    const account = this.#accounts.memo(incarnation);
    account.observed = Math.max(account.observed, first + kind.length);
    for (const row of rows) {
      if (row.component === workloadComponent) continue;
      let counts = account.counts.get(row.component);
      if (!counts) account.counts.set(row.component, (counts = noCounts()));
      countRow(counts, row);
    }
    this.time(rows, nowMs);
  }

  /** For rows that are only a sample, from which nothing can be counted. */
  time(rows: readonly Observation[], nowMs: number): void {
    for (const row of rows) {
      const component = row.component === workloadComponent ? undefined : this.#component(row.component);
      if (row.flags & Flag.closed && !(row.flags & Flag.withheld))
        component?.latency.add(row.ageUs / 1000, nowMs);
    }
  }

  sample(
    alive: readonly Heartbeat[],
    rest: Pick<Sample, 'timeMs' | 'queues' | 'lifecycles' | 'latency'> & Partial<Pick<Sample, 'situations'>>,
  ): Sample {
    const components = new Map<string, ComponentReadings>();
    for (const [name, { retired, latency, queues }] of this.#components)
      components.set(name, {
        ...retired,
        instances: 0,
        queueDepth: totalDepth(queues, rest.queues),
        latency: latency.at(rest.timeMs),
        states: [],
      });
    for (const { name, state } of alive.flatMap((heartbeat) => heartbeat.components)) {
      const readings = components.get(name);
      if (readings) readings.instances = readings.states.push(stateOf(state));
    }
    const living = new Set(alive.map(({ incarnation }) => incarnation));
    for (const [id, { counts }] of this.#accounts) {
      for (const [name, part] of counts) addCounts(components.get(name) ?? noCounts(), part, living.has(id));
    }
    const total = { ...noCounts(), instances: 0, queueDepth: totalDepth(this.consumedQueues, rest.queues) };
    for (const readings of components.values()) {
      addCounts(total, readings, true);
      total.instances += readings.instances;
    }
    return { situations: {}, ...rest, ...total, components: Object.fromEntries(components) };
  }

  /** Without the latencies, which are of the last few seconds. */
  save(): SavedGauges {
    const components = [...this.#components].map(([name, { retired, queues }]) => ({
      name,
      retired,
      queues,
    }));
    // Oldest first, so that `restore` brings back the order of eviction.
    const accounts = new Map([...this.#accounts].reverse());
    return { components, rest: { accounts, declared: this.#declared } };
  }

  restore({ components, rest }: SavedGauges): void {
    for (const { name, ...own } of components)
      this.#components.set(name, { ...own, latency: new RecentLatency() });
    for (const [incarnation, account] of rest.accounts) this.#accounts.set(incarnation, account);
    for (const [key, constraint] of rest.declared) this.#declared.set(key, constraint);
  }

  /** One that can't be checked is kept with its problem, or a run would pass without it. */
  #declare(component: string, { expression, graceMs }: DeclaredConstraint): void {
    const key = JSON.stringify([component, expression, graceMs]);
    if (this.#declared.has(key) || this.#declared.size > maxDeclared) return;
    const problem =
      this.#declared.size < maxDeclared
        ? constraintProblem(expression, true)
        : `Only the first ${maxDeclared} declared constraints are checked.`;
    this.#declared.set(key, { component, expression, graceMs, ...(problem && { problem }) });
  }

  #component(name: string): Component | undefined {
    if (!this.#components.has(name) && this.#components.size < maxComponents)
      this.#components.set(name, { retired: noCounts(), latency: new RecentLatency(), queues: new Set() });
    return this.#components.get(name);
  }
}
