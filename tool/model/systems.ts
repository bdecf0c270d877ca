import type { Sample } from '../../constraints/variables.js';
import { InputError } from '../../base/errors.js';
import type { StatedSystem } from './stated-system.js';
import type { News } from './lifecycles/announcer.js';
import type { Change } from '../../schemas/generated.js';
import { Refusal } from '../../schemas/model/element-class.js';
import { routingKey, type Scope } from '../../schemas/routing.js';
import { quoted } from '../../base/text.js';
import type { Metamodels } from './metamodels/metamodels.js';
import { type ModelSettings, SystemModel } from './system-model.js';

export interface SystemsListener {
  changed(change: Omit<Change, 'timeMs'>): void;
  expired(count: number): void;
  /** A partition other than the first has news of its lifecycles. */
  announced(model: SystemModel, news: News): void;
}

const maxSystems = 1000;
const forgetAfterMs = 3_600_000;

const keyOf = ({ system, systemVersion, run }: Scope): string => JSON.stringify([system, systemVersion, run]);

/** The system's name and version are part of each change's routing key, which AMQP limits to 255 bytes. */
const isTooLong = (scope: Scope): boolean => Buffer.byteLength(routingKey(scope, '')) > 160;

const isGone = (model: SystemModel, nowMs: number): boolean =>
  nowMs - model.heardAtMs > forgetAfterMs && !model.isNeeded;

/** Holds a `SystemModel` for each system that the Tool has heard of, and forgets one that has long been silent. */
export class Systems {
  readonly metamodels: Metamodels;
  readonly #models = new Map<string, SystemModel>();
  readonly #settings: ModelSettings;
  readonly #listener: SystemsListener;
  readonly #stated: readonly StatedSystem[];
  #listeningSinceMs = -Infinity;
  #tickedAtMs = -Infinity;

  constructor(
    settings: ModelSettings,
    listener: SystemsListener,
    stated: readonly StatedSystem[],
    metamodels: Metamodels,
  ) {
    const misfit = stated.find((each) => isTooLong({ ...each, run: '' }));
    if (misfit)
      throw new InputError(`The name and version of the system ${quoted(misfit.system)} are too long.`);
    this.metamodels = metamodels;
    this.#stated = stated;
    this.#settings = settings;
    this.#listener = listener;
    metamodels.on('change', () => this.all.forEach((model) => model.metamodelsChanged()));
  }

  get all(): SystemModel[] {
    return [...this.#models.values()];
  }

  /** Leaves out those that are gone, and are kept only for their lost events. They must not seem to be down. */
  get current(): SystemModel[] {
    return this.all.filter((model) => !isGone(model, this.#tickedAtMs));
  }

  /** From when on every batch that was sent has reached the Tool. */
  set listeningSinceMs(atMs: number) {
    this.#listeningSinceMs = atMs;
    for (const model of this.#models.values()) model.ledger.listeningSinceMs = atMs;
  }

  clear(): void {
    for (const model of this.#models.values()) model.endSubscriptions('the Tool has lost its broker');
    this.#models.clear();
  }

  find(scope: Scope): SystemModel | undefined {
    return this.#models.get(keyOf(scope));
  }

  /** A system that the user has stated is checked even if nothing is ever heard of it. */
  check(queues: Sample['queues'], nowMs: number): void {
    for (const stated of this.#stated) this.modelOf({ ...stated, run: '' }, nowMs);
    for (const model of this.#models.values()) model.check(queues, nowMs);
  }

  tick(nowMs: number, maxAnnounced?: number): void {
    this.#tickedAtMs = nowMs;
    for (const [key, model] of this.#models) {
      this.#listener.expired(model.liveness.expire(nowMs));
      const news = model.sweep(nowMs, maxAnnounced);
      if (news) this.#listener.announced(model, news);
      model.elementWatch.tick(nowMs);
      model.traffic.sweep(
        new Set(model.liveness.heartbeats.flatMap(({ components }) => components.map(({ name }) => name))),
        nowMs,
      );
      if (isGone(model, nowMs) && !model.hasHistory) this.#models.delete(key);
    }
  }

  /**
   * Returns the system's model, and makes one if there is none. Throws a Refusal if there is no room or the name is too
   * long.
   */
  modelOf({ system, systemVersion, run }: Scope, nowMs: number): SystemModel {
    const scope = { system, systemVersion, run };
    let model = this.find(scope);
    if (!model) {
      const stated = this.#statedFor(scope);
      // A stated system always gets a model, since `check` has no sender to which it could report a
      // refusal.
      if (stated.length === 0 && this.#models.size >= maxSystems)
        throw new Refusal(`The Tool already holds ${maxSystems} systems.`);
      if (isTooLong(scope)) throw new Refusal('The name and version of a system are too long.');
      const constraints = stated.flatMap((each) => each.constraints ?? []);
      const { rules, topology } = stated.find((each) => each.rules) ?? {};
      model = new SystemModel(scope, { ...this.#settings, rules, topology }, constraints, this.metamodels);
      model.ledger.listeningSinceMs = this.#listeningSinceMs;
      model.snapshot.on('change', ({ change }) =>
        this.#listener.changed({ system, systemVersion, run, ...change }),
      );
      this.#models.set(keyOf(scope), model);
    }
    model.heardAtMs = nowMs;
    return model;
  }

  #statedFor({ system, systemVersion, run }: Scope): StatedSystem[] {
    return this.#stated.filter(
      (each) => run === '' && each.system === system && each.systemVersion === systemVersion,
    );
  }
}
