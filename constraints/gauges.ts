import { LRUCache } from 'lru-cache';
import { entryOf } from '../base/sets.js';
import { addCounts, countRow, noCounts } from '../reporting/counts.js';
import { withoutAdapterState } from '../schemas/adapter-state.js';
import type { Counts, DeclaredConstraint, Heartbeat, ObservationBatch } from '../schemas/generated.js';
import { Flag, type Observation } from '../schemas/observation.js';
import { workloadComponent } from '../schemas/routing.js';
import { totalDepth } from './queue-depths.js';
import { RecentLatency } from './recent-latency.js';
import { type ComponentReadings, type Constraint, constraintProblem, type Sample } from './variables.js';

interface Component {
  /** The summed counts of the incarnations that have been evicted from `#accounts`. */
  retired: Counts;
  latency: RecentLatency;
  queues: Set<string>;
}

/** What one incarnation (one start of one process) has counted for each component, after `observed` observations. */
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
    return JSON.parse(withoutAdapterState(text));
  } catch {
    return {};
  }
}

/**
 * Keeps the live figures of one system, such as its instances, messages in flight and latency, from which
 * constraints are checked. A run and the Tool each feed it heartbeats and observations. At intervals they take a
 * `Sample`, and hand that to one `ViolationTracker` for each constraint:
 *
 *     const tracker = new ViolationTracker({ component: 'billing', expression: 'instances >= 1', graceMs: 2000 });
 *     tracker.take(gauges.sample(liveHeartbeats, { timeMs, queues, lifecycles, latency }));
 *
 * Heartbeats carry each process's totals since it started, so the counts are right even if we began to listen
 * later.
 */
export class Gauges {
  readonly #components = new Map<string, Component>();
  /** By incarnation. The one that has been silent longest is evicted first, and its counts move to `retired`. */
  readonly #accounts = new LRUCache<string, IncarnationCounts>({
    // The option `max` would allocate room for every entry at once, for each system.
    maxSize: maxIncarnations,
    sizeCalculation: () => 1,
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

  /**
   * The constraints that applications have declared through the probe. They are kept after the process that
   * declared them has died, or `instances >= 1` could never be violated.
   */
  get declared(): Constraint[] {
    return [...this.#declared.values()];
  }

  get consumedQueues(): string[] {
    return [...this.#components.values()].flatMap(({ queues }) => [...queues]);
  }

  takeHeartbeat({ incarnation, observed, components }: Heartbeat): void {
    const account = this.#accounts.memo(incarnation);
    for (const { name, consumes, counts, constraints } of components) {
      if (observed >= account.observed) account.counts.set(name, { ...counts });
      const queues = this.#component(name)?.queues;
      for (const queue of consumes) if (queues && queues.size < maxQueuesEach) queues.add(queue);
      for (const constraint of constraints) this.#declare(name, constraint);
    }
    account.observed = Math.max(account.observed, observed);
  }

  /**
   * Counts a batch's observations. `rows` must leave out those that were received before. If the start of an
   * incarnation was missed, its batches are ignored until a heartbeat gives its totals.
   */
  take({ incarnation, first, kind }: ObservationBatch, rows: readonly Observation[], nowMs: number): void {
    if (first > 0 && !this.#accounts.has(incarnation)) return;
    const account = this.#accounts.memo(incarnation);
    account.observed = Math.max(account.observed, first + kind.length);
    let [name, counts]: [string, Counts | undefined] = [workloadComponent, undefined];
    for (const row of rows) {
      if (row.component !== name) {
        name = row.component;
        counts = name === workloadComponent ? undefined : entryOf(account.counts, name, noCounts);
      }
      if (counts) countRow(counts, row);
    }
    this.takeLatencies(rows, nowMs);
  }

  /**
   * Records only the latencies in these rows. It is for a caller that gets just some of the observations, and so
   * can't count.
   */
  takeLatencies(rows: readonly Observation[], nowMs: number): void {
    let [name, component]: [string, Component | undefined] = [workloadComponent, undefined];
    for (const row of rows) {
      if (row.component !== name) {
        name = row.component;
        component = name === workloadComponent ? undefined : this.#component(name);
      }
      if (row.flags & Flag.closed && !(row.flags & Flag.withheld))
        component?.latency.add(row.ageUs / 1000, nowMs);
    }
  }

  /** Each component's counts, summed over its processes. Only those in `living` have anything in flight. */
  totals(living: ReadonlySet<string> = new Set()): Map<string, Counts> {
    const totals = new Map([...this.#components].map(([name, { retired }]) => [name, { ...retired }]));
    for (const [id, { counts }] of this.#accounts)
      for (const [name, part] of counts) addCounts(totals.get(name) ?? noCounts(), part, living.has(id));
    return totals;
  }

  sample(
    alive: readonly Heartbeat[],
    rest: Pick<Sample, 'timeMs' | 'queues' | 'lifecycles' | 'latency'> & Partial<Pick<Sample, 'situations'>>,
  ): Sample {
    const components = new Map<string, ComponentReadings>();
    const totals = this.totals(new Set(alive.map(({ incarnation }) => incarnation)));
    for (const [name, { latency, queues }] of this.#components)
      components.set(name, {
        ...(totals.get(name) ?? noCounts()),
        instances: 0,
        queueDepth: totalDepth(queues, rest.queues),
        latency: latency.at(rest.timeMs),
        states: [],
      });
    for (const { name, state } of alive.flatMap((heartbeat) => heartbeat.components)) {
      const readings = components.get(name);
      if (readings) readings.instances = readings.states.push(stateOf(state));
    }
    const total = { ...noCounts(), instances: 0, queueDepth: totalDepth(this.consumedQueues, rest.queues) };
    for (const readings of components.values()) {
      addCounts(total, readings, true);
      total.instances += readings.instances;
    }
    return { situations: {}, ...rest, ...total, components: Object.fromEntries(components) };
  }

  /** The state for the Tool's checkpoint. Latencies are left out, because they cover only the last few seconds. */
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

  /**
   * Keeps a declared constraint. An invalid one is kept too, with its problem, or a run would pass without checking
   * it.
   */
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
