import type { Constraint, Sample } from '../runtime/constraints/variables.js';
import type { Decoded } from '../schemas/codec.js';
import type { Change } from '../schemas/generated.js';
import type { Observation } from '../schemas/observation.js';
import type { Scope } from '../schemas/routing.js';
import { type ModelSettings, SystemModel } from './system-model.js';

export interface SystemsListener {
  changed(change: Omit<Change, 'timeMs'>): void;
  observed(scope: Scope, rows: readonly Observation[]): void;
  expired(count: number): void;
}

/** What must stay true of one version of one system, outside runs. */
export interface StatedConstraints {
  system: string;
  systemVersion: string;
  constraints: readonly Constraint[];
}

const maxSystems = 1000;
const forgetAfterMs = 3_600_000;

/** Hands each message to the model of the system that it is about. */
export class Systems {
  readonly #models = new Map<string, SystemModel>();
  readonly #settings: ModelSettings;
  readonly #listener: SystemsListener;
  readonly #stated: readonly StatedConstraints[];

  constructor(settings: ModelSettings, listener: SystemsListener, stated: readonly StatedConstraints[]) {
    this.#stated = stated;
    this.#settings = settings;
    this.#listener = listener;
  }

  get all(): SystemModel[] {
    return [...this.#models.values()];
  }

  /** Throws if the message can't be used. */
  take({ name, value }: Decoded, nowMs: number): void {
    switch (name) {
      case 'ObservationBatch':
        return this.#listener.observed(value, this.#modelOf(value, nowMs).observe(value, nowMs));
      case 'Heartbeat':
        return this.#modelOf(value, nowMs).beat(value, nowMs);
      case 'Mutation':
        return this.#modelOf(value, nowMs).mutate(value);
      case 'Reply':
        // It travels here only to stay behind the batches that it vouches for.
        return undefined;
      default:
        throw new Error(`a ${name} does not belong on this exchange`);
    }
  }

  /** A system that has constraints is checked even if nothing is ever heard of it. */
  check(queues: Sample['queues'], nowMs: number): void {
    for (const stated of this.#stated) this.#modelOf({ ...stated, run: '' }, nowMs);
    for (const model of this.#models.values()) model.check(queues, nowMs);
  }

  tick(nowMs: number): void {
    for (const [key, model] of this.#models) {
      this.#listener.expired(model.liveness.expire(nowMs));
      model.ledger.sweep(model.alive, nowMs);
      if (nowMs - model.heardAtMs > forgetAfterMs && model.ledger.openCount === 0) this.#models.delete(key);
    }
  }

  #modelOf({ system, systemVersion, run }: Scope, nowMs: number): SystemModel {
    const key = JSON.stringify([system, systemVersion, run]);
    let model = this.#models.get(key);
    if (!model) {
      if (this.#models.size >= maxSystems) throw new Error(`the Tool already holds ${maxSystems} systems`);
      const scope = { system, systemVersion, run };
      const constraints = this.#stated.flatMap((stated) =>
        run === '' && stated.system === system && stated.systemVersion === systemVersion
          ? stated.constraints
          : [],
      );
      model = new SystemModel(scope, this.#settings, constraints, (change) =>
        this.#listener.changed({ ...scope, ...change }),
      );
      this.#models.set(key, model);
    }
    model.heardAtMs = nowMs;
    return model;
  }
}
