import type { Constraint, Sample } from '../../runtime/constraints/variables.js';
import { InputError } from '../../base/errors.js';
import type { Change } from '../../schemas/generated.js';
import { Refusal } from '../../schemas/model/element-class.js';
import { routingKey, type Scope } from '../../schemas/routing.js';
import { quoted } from '../../base/text.js';
import type { Metamodels } from './metamodels/metamodels.js';
import { type ModelSettings, SystemModel } from './system-model.js';

export interface SystemsListener {
  changed(change: Omit<Change, 'timeMs'>): void;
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

const keyOf = ({ system, systemVersion, run }: Scope): string => JSON.stringify([system, systemVersion, run]);

/** A change must fit a routing key. */
const isTooLong = (scope: Scope): boolean => Buffer.byteLength(routingKey(scope, '')) > 160;

/** The model of each system that has been heard of. */
export class Systems {
  readonly metamodels: Metamodels;
  readonly #models = new Map<string, SystemModel>();
  readonly #settings: ModelSettings;
  readonly #listener: SystemsListener;
  readonly #stated: readonly StatedConstraints[];

  constructor(
    settings: ModelSettings,
    listener: SystemsListener,
    stated: readonly StatedConstraints[],
    metamodels: Metamodels,
  ) {
    const misfit = stated.find((each) => isTooLong({ ...each, run: '' }));
    if (misfit)
      throw new InputError(`The name and version of the system ${quoted(misfit.system)} are too long.`);
    this.metamodels = metamodels;
    this.#stated = stated;
    this.#settings = settings;
    this.#listener = listener;
    metamodels.listeners.add(() => this.all.forEach((model) => model.metamodelsChanged()));
  }

  get all(): SystemModel[] {
    return [...this.#models.values()];
  }

  clear(): void {
    for (const model of this.#models.values()) model.endSubscriptions('the Tool has lost its broker');
    this.#models.clear();
  }

  find(scope: Scope): SystemModel | undefined {
    return this.#models.get(keyOf(scope));
  }

  /** A system that has constraints is checked even if nothing is ever heard of it. */
  check(queues: Sample['queues'], nowMs: number): void {
    for (const stated of this.#stated) this.modelOf({ ...stated, run: '' }, nowMs);
    for (const model of this.#models.values()) model.check(queues, nowMs);
  }

  tick(nowMs: number): void {
    for (const [key, model] of this.#models) {
      this.#listener.expired(model.liveness.expire(nowMs));
      model.ledger.sweep(model.alive, nowMs);
      model.elementWatch.tick(nowMs);
      model.traffic.sweep(
        new Set(model.liveness.heartbeats.flatMap(({ components }) => components.map(({ name }) => name))),
        nowMs,
      );
      if (nowMs - model.heardAtMs > forgetAfterMs && !model.isNeeded) this.#models.delete(key);
    }
  }

  /** It is made if there is none. Throws a Refusal. */
  modelOf({ system, systemVersion, run }: Scope, nowMs: number): SystemModel {
    const scope = { system, systemVersion, run };
    let model = this.find(scope);
    if (!model) {
      const stated = this.#stated.filter(
        (each) => run === '' && each.system === system && each.systemVersion === systemVersion,
      );
      // `check` has nobody to refuse, so a stated system always has room.
      if (stated.length === 0 && this.#models.size >= maxSystems)
        throw new Refusal(`The Tool already holds ${maxSystems} systems.`);
      if (isTooLong(scope)) throw new Refusal('The name and version of a system are too long.');
      const constraints = stated.flatMap((each) => each.constraints);
      model = new SystemModel(scope, this.#settings, constraints, this.metamodels);
      model.snapshot.listeners.add(({ change }) => this.#listener.changed({ ...scope, ...change }));
      this.#models.set(keyOf(scope), model);
    }
    model.heardAtMs = nowMs;
    return model;
  }
}
