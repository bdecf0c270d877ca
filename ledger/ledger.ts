import { unpackBatch } from '../schemas/batch.js';
import type { ObservationBatch } from '../schemas/generated.js';
import { declarations, Flag, type Observation } from '../schemas/observation.js';
import { bundleKey, isBundleKey, messageId } from '../schemas/origin.js';
import { Flow } from './flow.js';
import { Incarnation, type SavedIncarnation } from './incarnation.js';
import { closure, type Containers, refill } from '../schemas/sets.js';
import { extendStep, has, startStep, type Step } from './steps.js';
import { Topology } from '../schemas/topology.js';

export interface SavedLedger {
  incarnations: SavedIncarnation[];
  topology: Containers;
  flow: Containers;
}

/** In a copy, the `incarnation` of a step has only its data. */
export type SavedLifecycle = [key: string, steps: Map<string, Step>];

/** Folds batches into the steps of each lifecycle. Their order and their repeats make no difference. */
export class Ledger {
  readonly incarnations = new Map<string, Incarnation>();
  readonly topology = new Topology();
  readonly flow = new Flow();
  readonly #steps = new Map<string, Map<string, Step>>();
  readonly #view: ((row: Observation) => Observation) | undefined;

  /** `view` stands between each observation and the fold. */
  constructor(view?: (row: Observation) => Observation) {
    this.#view = view;
  }

  get size(): number {
    return this.#steps.size;
  }

  incarnation(id: string): Incarnation {
    let incarnation = this.incarnations.get(id);
    if (!incarnation) this.incarnations.set(id, (incarnation = new Incarnation(id)));
    return incarnation;
  }

  /** Returns the observations that were new. Throws on a malformed batch, and then changes nothing. */
  add(batch: ObservationBatch, arrivedAtMs: number): Observation[] {
    const rows = this.#view ? unpackBatch(batch).map(this.#view) : unpackBatch(batch);
    const incarnation = this.incarnation(batch.incarnation);
    return incarnation.take(batch, arrivedAtMs).flatMap(([from, to]) => {
      const fresh = rows.slice(from - batch.first, to - batch.first);
      fresh.forEach((row, index) => this.#fold(row, from + index, incarnation));
      return fresh;
    });
  }

  *keys(): Generator<string> {
    for (const key of this.#steps.keys()) if (!isBundleKey(key)) yield key;
  }

  has(key: string): boolean {
    return this.#steps.has(key);
  }

  /** With those of the bundles that the lifecycle travelled in. */
  stepsOf(key: string): Step[] {
    const own = (name: string): Step[] => [...(this.#steps.get(name)?.values() ?? [])];
    const steps = own(key);
    if (!steps.some((step) => has(step, 'bundled'))) return steps;
    const bundles = (name: string): string[] =>
      own(name)
        .filter((step) => has(step, 'bundled'))
        .map((step) => bundleKey(step.id));
    return [...new Map([...closure([key], bundles)].flatMap(own).map((step) => [step.id, step])).values()];
  }

  forget(key: string): void {
    this.#steps.delete(key);
  }

  /** All but the lifecycles. It shares its parts with the ledger, so it must be copied at once. */
  save(): SavedLedger {
    const incarnations = [...this.incarnations.values()].map((each) => each.save());
    return {
      incarnations,
      topology: this.topology.containers,
      flow: this.flow.containers,
    };
  }

  restore({ incarnations, topology, flow }: SavedLedger): void {
    for (const saved of incarnations) this.incarnations.set(saved.id, Incarnation.restore(saved));
    refill(this.topology.containers, topology);
    refill(this.flow.containers, flow);
  }

  saveLifecycles(): Iterable<SavedLifecycle> {
    return this.#steps;
  }

  restoreLifecycles(lifecycles: readonly SavedLifecycle[]): void {
    for (const [key, own] of lifecycles) {
      for (const step of own.values()) step.incarnation = this.incarnation(step.incarnation.id);
      this.#steps.set(key, own);
    }
  }

  #fold(row: Observation, number: number, incarnation: Incarnation): void {
    this.topology.learn(row);
    if (declarations.has(row.kind)) return;
    if (row.kind === 'severed') incarnation.severs.set(number, { fault: row.fault, timeMs: row.timeMs });
    if (row.kind === 'sent' && row.keys.length === 0) this.flow.keylessSenders.add(row.component);
    if (row.originIncarnation !== '' && !(row.flags & Flag.stale)) {
      // A delivery proves that its sender exists and had got this far, whatever we have heard from it.
      const sender = this.incarnation(row.originIncarnation);
      sender.components.add(row.peer);
      sender.expect(row.originNumber + 1);
    }
    if (row.keys.length === 0) return;
    incarnation.lastTrafficMs = Math.max(incarnation.lastTrafficMs, row.timeMs);
    if (row.kind === 'received') incarnation.inFlight++;
    if (row.flags & Flag.closed) incarnation.inFlight--;

    const id = messageId(incarnation.id, row.subject);
    for (const key of row.keys) {
      let steps = this.#steps.get(key);
      if (!steps) this.#steps.set(key, (steps = new Map<string, Step>()));
      let step = steps.get(id);
      const isNew = !step;
      step ??= startStep(row, incarnation, id);
      extendStep(step, row, number);
      if (isNew) {
        this.flow.learn(step, row.keys.length, steps.values());
        steps.set(id, step);
      }
    }
  }
}
