import { addTo } from '../../base/sets.js';
import { isAtGuessedEnd, isLost, type Outcome } from '../outcome.js';

/** The Tool stores this, so the names of the fields must stay. */
export interface KeptLifecycle {
  outcome: Outcome;
  /** When it was given its present class. */
  closedAtMs: number;
  /** By when it had been silent for long enough to be judged. For one that was closed early, that lay ahead. */
  overdueAtMs: number;
  /** Tells apart those that were closed at the same instant. It rises with each. */
  ordinal: number;
  /** How many of its steps the ledger holds. It is 0 if they had to be given up. */
  stepCount: number;
  /** The keys of the bundles in which it travels. */
  bundles: readonly string[];
  /** For a success that rests on an early ack, its cohort in `EarlyAcks`. */
  cohort?: string | undefined;
}

export interface HistoryLimits {
  /** How many lifecycles are kept in each of the groups `lost`, `unknown` and `lateOrDuplicated`. */
  lifecycles: number;
  /** How many of the `ordinary` ones are kept once their retention is over. */
  ordinary: number;
  ageMs: number;
}

export const groups = ['lost', 'unknown', 'lateOrDuplicated', 'ordinary'] as const;
export type Group = (typeof groups)[number];

export function groupOf(outcome: Outcome): Group {
  if (isLost(outcome)) return 'lost';
  if (outcome.class === 'unknown') return isAtGuessedEnd(outcome) ? 'ordinary' : 'unknown';
  return outcome.class === 'succeeded' && (outcome.late || outcome.duplicated)
    ? 'lateOrDuplicated'
    : 'ordinary';
}

/** A group may hold this many steps for each lifecycle that it may hold. */
const stepsEach = 20;

const forEachGroup = <Value>(make: () => Value): Record<Group, Value> =>
  Object.fromEntries(groups.map((group) => [group, make()])) as Record<Group, Value>;

/**
 * The closed lifecycles that are still known by name. The ledger keeps their steps, so that each can be traced, and
 * judged again if it moves: an event that looks lost may only be held for a long time, in a batch or a retry queue.
 * Each group has a bound of its own, so that a flood of successes or doubts can't push the losses out.
 */
export class KeptLifecycles {
  /** Each group has its oldest lifecycle first. */
  readonly #groups = forEachGroup(() => ({ lifecycles: new Map<string, KeptLifecycle>(), steps: 0 }));
  /** For each bundle, the lifecycles here that travel in it. */
  readonly #members = new Map<string, Set<string>>();

  in(group: Group): ReadonlyMap<string, KeptLifecycle> {
    return this.#groups[group].lifecycles;
  }

  get(key: string): KeptLifecycle | undefined {
    const { lost, unknown, lateOrDuplicated, ordinary } = this.#groups;
    return (
      ordinary.lifecycles.get(key) ??
      lost.lifecycles.get(key) ??
      unknown.lifecycles.get(key) ??
      lateOrDuplicated.lifecycles.get(key)
    );
  }

  membersOf(bundle: string): string[] {
    return [...(this.#members.get(bundle) ?? [])];
  }

  /** Adds a lifecycle, or replaces one of the same group without changing its place. */
  set(key: string, lifecycle: KeptLifecycle): void {
    const group = this.#groups[groupOf(lifecycle.outcome)];
    group.steps += lifecycle.stepCount - (group.lifecycles.get(key)?.stepCount ?? 0);
    group.lifecycles.set(key, lifecycle);
    for (const bundle of lifecycle.bundles) addTo(this.#members, bundle, key);
  }

  delete(key: string, { outcome, stepCount, bundles }: KeptLifecycle): void {
    const group = this.#groups[groupOf(outcome)];
    group.lifecycles.delete(key);
    group.steps -= stepCount;
    for (const bundle of bundles) {
      const members = this.#members.get(bundle);
      if (members?.delete(key) && members.size === 0) this.#members.delete(bundle);
    }
  }

  /** Removes the oldest lifecycles of a group until it has at most `max`, or `isSpared` says to stop. */
  *trim(
    group: Group,
    max: number,
    isSpared: (oldest: KeptLifecycle) => boolean = () => false,
  ): Generator<[key: string, lifecycle: KeptLifecycle]> {
    const own = this.#groups[group];
    for (const [key, lifecycle] of own.lifecycles) {
      if ((own.lifecycles.size <= max && own.steps <= max * stepsEach) || isSpared(lifecycle)) return;
      this.delete(key, lifecycle);
      yield [key, lifecycle];
    }
  }

  *[Symbol.iterator](): Generator<[key: string, lifecycle: KeptLifecycle]> {
    for (const group of groups) yield* this.#groups[group].lifecycles;
  }
}
