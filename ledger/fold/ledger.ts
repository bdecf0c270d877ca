import { lruMap } from '../../base/lru.js';
import { unpackBatch } from '../../schemas/batch.js';
import type { Heartbeat, ObservationBatch } from '../../schemas/generated.js';
import { declarations, dependencyKinds, Flag, type Observation } from '../../schemas/observation.js';
import { bundleKey, isBundleKey } from '../../schemas/origin.js';
import { Calls } from './calls.js';
import { Flow } from './flow.js';
import { Incarnation, type SavedIncarnation } from './incarnation.js';
import type { Outline } from './outline.js';
import { RecentRoutes } from './recent-routes.js';
import { closure, type Containers, refill } from '../../base/sets.js';
import { type SavedLifecycles, StepStore } from './step-store.js';
import { has, type TrailStep } from './steps.js';
import type { PartPositions } from '../../schemas/partition.js';
import { type Route, Topology } from '../../rabbitmq/model/topology.js';

export interface SavedLedger {
  incarnations: SavedIncarnation[];
  retired?: SavedIncarnation[];
  firstTrafficMs?: number;
  topology: Containers;
  flow: Containers;
}

const maxRetired = 10_000;
const maxComponents = 4000;
const maxRecentRoutes = 16;

export interface LedgerOptions {
  /**
   * Changes each observation before the ledger takes it in. The diagnosis uses this to hide the marks of injected
   * faults.
   */
  view?: ((row: Observation) => Observation) | undefined;
  /** Says which lifecycles to keep, for a Tool that has only one partition. By default, all of them. */
  owns?: ((key: string) => boolean) | undefined;
}

/**
 * Collects what the adapters observed, sorted by event. Each event has a key, and everything that happened to it is its
 * *lifecycle*. The ledger merges all observations of one publish or one delivery into a *step*, and keeps the steps of
 * each key. On the way it learns the broker's topology, the flow between components, and which observations are
 * missing. It draws no conclusions: that is the job of `Judge`.
 *
 * Observations are numbered within an *incarnation*, which is one start of one process. So batches may come in any
 * order and any number of times, and the result is the same.
 *
 * For example, an API reports `sent` and `confirmed` for order 7, and a worker reports `received`, `acked` and
 * `finished`. `stepsOf('7')` then gives two steps: a confirmed publish, and a delivery of that message which was acked.
 */
export class Ledger {
  readonly incarnations = new Map<string, Incarnation>();
  readonly topology = new Topology((id, timeMs) => this.incarnations.get(id)?.corrected(timeMs) ?? timeMs);
  readonly flow = new Flow();
  readonly calls = new Calls();
  /** When the first step of any lifecycle was observed. */
  firstTrafficMs = Infinity;
  protected readonly steps = new StepStore();
  readonly #retired = lruMap<string, Incarnation>(maxRetired);
  readonly #options: LedgerOptions;

  constructor(options: LedgerOptions = {}) {
    this.#options = options;
  }

  get size(): number {
    return this.steps.lifecycles.size;
  }

  /** Returns the incarnation, and adds it if it is new. */
  incarnation(id: string): Incarnation {
    let incarnation = this.incarnations.get(id);
    if (incarnation) return incarnation;
    this.incarnations.set(id, (incarnation = this.#retired.get(id) ?? new Incarnation(id)));
    this.#retired.delete(id);
    return incarnation;
  }

  /**
   * Takes a process that has long been silent out of `incarnations`, so that it no longer bears on other lifecycles. The
   * steps that it observed can still be judged, and it comes back if it is heard of again.
   */
  retire(id: string): void {
    this.#retired.set(id, this.incarnation(id));
    this.incarnations.delete(id);
  }

  /**
   * Limits the memory of a ledger that runs for ever. An application may make a queue, an exchange or a binding for each
   * request, and a proxy may name a component after each connection.
   */
  forgetIdle(): void {
    const { flow, topology } = this;
    topology.forgetIdle();
    if (Math.max(flow.senders.size, flow.keylessSenders.size, flow.receivers.size) <= maxComponents) return;
    const heard = new Set([...this.incarnations.values()].flatMap(({ components }) => [...components]));
    topology.forgetConsumers(flow.forgetAllBut(heard));
  }

  /** The lifecycles that have more steps than this, which must be at least 100, each with its number of steps. */
  largerThan(steps: number): [key: string, steps: number][] {
    return this.steps.largerThan(steps).filter(([key]) => !isBundleKey(key));
  }

  /**
   * Takes in a batch, and returns the observations that were new. `part` is given if the batch is one partition's share
   * of a larger one. A malformed batch throws, and changes nothing.
   */
  add(batch: ObservationBatch, arrivedAtMs: number, part?: PartPositions): Observation[] {
    const { view } = this.#options;
    const rows = view ? unpackBatch(batch).map(view) : unpackBatch(batch);
    const incarnation = this.incarnation(batch.incarnation);
    const fresh: Observation[] = [];
    const routes = new RecentRoutes(maxRecentRoutes);
    for (const [from, to] of incarnation.take(batch, arrivedAtMs, part?.length ?? rows.length)) {
      rows.forEach((row, index) => {
        const number = batch.first + (part?.places[index] ?? index);
        if (number < from || number >= to) return;
        this.#fold(row, number, incarnation, routes);
        fresh.push(row);
      });
    }
    return fresh;
  }

  /** A heartbeat says how many observations its process has made, which reveals a gap at the end of them. */
  hear({ incarnation: id, observed, components }: Heartbeat): void {
    const incarnation = this.incarnation(id);
    incarnation.expect(observed);
    for (const { name } of components) incarnation.components.add(name);
  }

  /** Whether this ledger keeps the steps of the lifecycle, or leaves them to another partition. */
  owns(key: string): boolean {
    return this.#options.owns?.(key) ?? true;
  }

  *keys(): Generator<string> {
    for (const key of this.steps.lifecycles.keys()) if (!isBundleKey(key)) yield key;
  }

  /** Whether a process that is still running has a delivery that it is not done with. */
  get hasInFlight(): boolean {
    return [...this.incarnations.values()].some(({ ending, inFlight }) => !ending && inFlight > 0);
  }

  has(key: string): boolean {
    return this.steps.lifecycles.has(key);
  }

  /**
   * The steps of a lifecycle. A message that carries too many keys for its header travels under one *bundle* key in
   * their place, so this includes the steps of every bundle in which the event travelled.
   */
  stepsOf(key: string): TrailStep[] {
    const own = (name: string): TrailStep[] => this.ownStepsOf(name);
    const steps = own(key);
    if (!steps.some((step) => has(step, 'bundled'))) return steps;
    const bundles = (name: string): string[] =>
      own(name)
        .filter((step) => has(step, 'bundled'))
        .map((step) => bundleKey(step.id));
    return [...new Map([...closure([key], bundles)].flatMap(own).map((step) => [step.id, step])).values()];
  }

  /** `steadyFromMs` gives the time from which a route has led to the same queues. */
  newOutline(steadyFromMs: (route: Route) => number): Outline {
    return this.steps.newOutline(steadyFromMs);
  }

  forget(key: string): void {
    this.steps.forget(key);
    this.calls.forget(key);
  }

  /** Saves all but the steps of the lifecycles. The result shares objects with the ledger, so serialize it at once. */
  save(): SavedLedger {
    const incarnations = [...this.incarnations.values()].map((each) => each.save());
    return {
      incarnations,
      firstTrafficMs: this.firstTrafficMs,
      retired: [...this.#retired.rvalues()].map((each) => (each as Incarnation).save()),
      topology: this.topology.containers,
      flow: this.flow.containers,
    };
  }

  restore({ incarnations, retired = [], firstTrafficMs = Infinity, topology, flow }: SavedLedger): void {
    this.firstTrafficMs = firstTrafficMs;
    for (const saved of retired) this.#retired.set(saved.id, Incarnation.restore(saved));
    for (const saved of incarnations) this.incarnations.set(saved.id, Incarnation.restore(saved));
    this.topology.restore(topology);
    refill(this.flow.containers, flow);
  }

  /** Saves the steps in pieces, each with at most `perPiece` lifecycles. */
  *saveLifecycles(perPiece: number): Generator<SavedLifecycles> {
    const keys = [...this.steps.lifecycles.keys()];
    for (let from = 0; from < keys.length; from += perPiece)
      yield this.steps.save(keys.slice(from, from + perPiece));
  }

  restoreLifecycles(saved: SavedLifecycles): void {
    for (const shape of saved.shapes) {
      const { id } = shape.incarnation;
      if (!this.incarnations.has(id) && !this.#retired.has(id)) this.retire(id);
      shape.incarnation = this.#retired.get(id) ?? this.incarnation(id);
    }
    this.steps.restore(saved);
  }

  /** The steps that were observed under this very key, in the order in which they were added. */
  protected ownStepsOf(key: string): TrailStep[] {
    return this.steps.stepsOf(key);
  }

  protected addTo(key: string, row: Observation, number: number, incarnation: Incarnation): void {
    const shape = this.steps.take(key, row, number, incarnation);
    if (shape) this.flow.learn(shape, row, key, this.steps);
  }

  #fold(row: Observation, number: number, incarnation: Incarnation, routes: RecentRoutes): void {
    const isNewRoute = !routes.has(row);
    if (isNewRoute) {
      if (dependencyKinds.has(row.kind)) {
        if (row.keys.length > 0) incarnation.lastTrafficMs = Math.max(incarnation.lastTrafficMs, row.timeMs);
        return this.calls.take(row, number, incarnation);
      }
      this.topology.learn(row, incarnation.id);
      if (declarations.has(row.kind)) return;
      // A publish with an envelope may be delayed, and its time then matters.
      if (row.detail === '') routes.add(row);
    }
    if (row.kind === 'severed') incarnation.noteBreak(number, row);
    if (row.kind === 'sent' && row.keys.length === 0) this.flow.keylessSenders.add(row.component);
    if (row.originIncarnation !== '' && !(row.flags & Flag.stale)) {
      // A delivery proves that its sender exists and has made this many observations, even if none of them has arrived.
      const sender = this.incarnation(row.originIncarnation);
      if (isNewRoute) sender.components.add(row.peer);
      sender.expect(row.originNumber + 1);
    }
    if (row.keys.length === 0) return;
    this.firstTrafficMs = Math.min(this.firstTrafficMs, row.timeMs);
    incarnation.lastTrafficMs = Math.max(incarnation.lastTrafficMs, row.timeMs);
    if (row.kind === 'received') incarnation.inFlight++;
    if (row.flags & Flag.closed) incarnation.inFlight--;

    for (const key of row.keys) if (this.owns(key)) this.addTo(key, row, number, incarnation);
  }
}
