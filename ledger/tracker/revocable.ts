import { LRUCache } from 'lru-cache';
import { addTo } from '../../base/sets.js';
import { bundleKey } from '../../schemas/origin.js';
import { has, type TrailStep } from '../fold/steps.js';
import { doubts, isLost, type Outcome } from '../outcome.js';

/** The Tool stores this, so the names of the fields must stay. */
export interface RevocableLifecycle {
  outcome: Outcome;
  closedAtMs: number;
  stepCount: number;
  /** The incarnations that observed its steps. */
  incarnations: string[];
  /** The keys of the bundles in which it travels. */
  bundles: string[];
}

/** A small lifecycle is charged this many steps, so that `maxSteps` also allows at most 10,000 lifecycles. */
const leastSteps = 100;
const maxSteps = 1_000_000;
const maxStepsOfOne = 1000;
/** These would open again with each further round, and their steps would pile up. */
const finalCauses: ReadonlySet<string> = new Set([doubts.cycling, doubts.repeated]);

/**
 * The closed lifecycles whose count may still be withdrawn. An event that looks lost may only be held for a long time,
 * in a batch or a retry queue. So the ledger keeps the steps of the latest losses and doubts, in case they move again.
 */
export class RevocableLifecycles {
  /** Losses and doubts each have a bound, so that a flood of doubts can't push the losses out. */
  readonly #losses: LRUCache<string, RevocableLifecycle>;
  readonly #doubts: LRUCache<string, RevocableLifecycle>;
  /** For each bundle, the lifecycles here that travel in it. */
  readonly #members = new Map<string, Set<string>>();
  readonly #onFinal: (key: string) => void;

  /** `onFinal` is called for each lifecycle whose count can no longer be withdrawn. */
  constructor(onFinal: (key: string) => void) {
    const options: LRUCache.Options<string, RevocableLifecycle, unknown> = {
      maxSize: maxSteps,
      sizeCalculation: ({ stepCount }) => Math.max(leastSteps, stepCount),
      dispose: ({ bundles }, key, reason) => {
        for (const bundle of bundles) {
          const members = this.#members.get(bundle);
          if (members?.delete(key) && members.size === 0) this.#members.delete(bundle);
        }
        if (reason === 'evict') onFinal(key);
      },
    };
    this.#losses = new LRUCache(options);
    this.#doubts = new LRUCache(options);
    this.#onFinal = onFinal;
  }

  /** Takes in a lifecycle that has just been closed. `stepsOf` is called only for a loss or a doubt. */
  add(key: string, outcome: Outcome, nowMs: number, stepsOf: () => readonly TrailStep[]): void {
    if (!('loss' in outcome) || finalCauses.has(outcome.loss.cause)) return this.#onFinal(key);
    const steps = stepsOf();
    if (steps.length > maxStepsOfOne) return this.#onFinal(key);
    this.#keep(key, {
      outcome,
      closedAtMs: nowMs,
      stepCount: steps.length,
      incarnations: [...new Set(steps.map(({ incarnation }) => incarnation.id))],
      bundles: steps.filter((step) => has(step, 'bundled')).map(({ id }) => bundleKey(id)),
    });
  }

  /** Removes the lifecycle and returns it, if it is here. */
  take(key: string): RevocableLifecycle | undefined {
    const lifecycle = this.#losses.peek(key) ?? this.#doubts.peek(key);
    if (lifecycle) this.#cacheFor(lifecycle).delete(key);
    return lifecycle;
  }

  membersOf(bundle: string): string[] {
    return [...(this.#members.get(bundle) ?? [])];
  }

  /** Makes final the lifecycles that this incarnation had a part in. They can't be judged again without it. */
  forgetIncarnation(id: string): void {
    for (const [key, { incarnations }] of this.save()) {
      if (!incarnations.includes(id)) continue;
      this.take(key);
      this.#onFinal(key);
    }
  }

  /** The oldest loss and the oldest doubt come before the others of their kind. */
  save(): Map<string, RevocableLifecycle> {
    const all = new Map<string, RevocableLifecycle>();
    for (const cache of [this.#losses, this.#doubts])
      cache.rforEach((lifecycle, key) => all.set(key, lifecycle));
    return all;
  }

  restore(saved: ReadonlyMap<string, RevocableLifecycle>): void {
    for (const [key, lifecycle] of saved) this.#keep(key, lifecycle);
  }

  #keep(key: string, lifecycle: RevocableLifecycle): void {
    this.#cacheFor(lifecycle).set(key, lifecycle);
    for (const bundle of lifecycle.bundles) addTo(this.#members, bundle, key);
  }

  #cacheFor({ outcome }: RevocableLifecycle): LRUCache<string, RevocableLifecycle> {
    return isLost(outcome) ? this.#losses : this.#doubts;
  }
}
