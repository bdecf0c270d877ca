import { Judge } from '../../ledger/judge/judge.js';
import type { Ledger } from '../../ledger/fold/ledger.js';
import { causesByAbsence, doubts, type Outcome } from '../../ledger/outcome.js';
import {
  assumeAnswered,
  type LifecycleRules,
  type SystemState,
} from '../../ledger/context/judging-context.js';
import { RecentLatency } from '../../runtime/constraints/recent-latency.js';
import type { LiveLifecycles } from '../../runtime/constraints/variables.js';
import type { Observation } from '../../schemas/observation.js';
import { isBundleKey } from '../../schemas/origin.js';

/** A message that is in no queue and was not received may be in the socket of a paused process, or held by a fault. */
export const isSurelyLost = (outcome: Outcome): boolean =>
  (outcome.class === 'failed' || outcome.class === 'neverEntered') &&
  !causesByAbsence.has(outcome.loss.cause);

const maxReconsidered = 2000;
const leastMemoryMs = 30_000;
const maxRemembered = 100_000;

/** Follows which lifecycles are still open while a run goes on, for how long to wait and for the samples. */
export class Watch {
  /** Which lifecycles are this run's business. */
  readonly scope: Pick<SystemState, 'cutoffMs' | 'settledMs' | 'followedMs' | 'adaptersUseOwnRules'> = {};
  /** When something last happened to a lifecycle of this run. */
  activeAtMs = 0;
  /** What the last sample says of the queues, and what faults have done at the broker. */
  surroundings: Pick<SystemState, 'queues' | 'disruptions'> = {};
  readonly latency = new RecentLatency();
  readonly #ledger: Ledger;
  readonly #rules: LifecycleRules;
  readonly #touched = new Set<string>();
  readonly #open = new Map<string, { activeAtMs: number; looksLost: boolean }>();
  readonly #done = new Set<string>();
  /** They would keep the run going for ever. */
  readonly #cycling = new Set<string>();

  /** Only where there is no end: every key, the longest silent first; and what has been forgotten. */
  readonly #heardAtMs: Map<string, number> | undefined;
  readonly #retired = {
    keys: new Set<string>(),
    older: new Set<string>(),
    succeeded: 0,
    overdue: 0,
    lost: 0,
  };

  constructor(ledger: Ledger, rules: LifecycleRules, isEndless = false) {
    this.#heardAtMs = isEndless ? new Map() : undefined;
    this.#ledger = ledger;
    this.#rules = rules;
  }

  get open(): number {
    return this.#open.size;
  }

  get done(): ReadonlySet<string> {
    return this.#done;
  }

  /** Whether it is a lifecycle of this run. */
  has(key: string): boolean {
    return this.scope.cutoffMs === undefined
      ? this.#ledger.has(key)
      : this.#done.has(key) || this.#open.has(key);
  }

  /** Those that have been silent for `within`. */
  overdue(nowMs: number): string[] {
    return [...this.#open].flatMap(([key, { activeAtMs }]) =>
      nowMs - activeAtMs >= this.#rules.withinMs ? [key] : [],
    );
  }

  lifecycles(nowMs: number): LiveLifecycles {
    const [overdue, retired] = [this.overdue(nowMs), this.#retired];
    const [succeeded, open] = [this.#done.size + retired.succeeded, this.#open.size + retired.overdue];
    const lost = overdue.filter((key) => this.#open.get(key)?.looksLost).length + retired.lost;
    return { emitted: succeeded + open, succeeded, open, overdue: overdue.length + retired.overdue, lost };
  }

  /** With no adapter to see it, a loss at the broker shows only in the queues, once the lifecycle is overdue. */
  reconsider(nowMs: number): void {
    const answers = assumeAnswered(this.#ledger.incarnations.keys());
    const judge = new Judge(this.#ledger, this.#rules, { answers, ...this.scope, ...this.surroundings });
    for (const key of this.overdue(nowMs)
      .filter((each) => !this.#open.get(each)?.looksLost)
      .slice(-maxReconsidered)) {
      const [open, outcome] = [this.#open.get(key), judge.outcomeOf(key)];
      if (open && outcome) open.looksLost = isSurelyLost(outcome);
    }
  }

  /** How long a silent lifecycle is kept, where there is no end. */
  get memoryMs(): number {
    return Math.max(leastMemoryMs, 3 * this.#rules.withinMs);
  }

  /** Counts for good, and forgets, what has long been silent. */
  retire(nowMs: number): void {
    const retired = this.#retired;
    for (const [key, heardAtMs] of this.#heardAtMs ?? []) {
      if (nowMs - heardAtMs < this.memoryMs && (this.#heardAtMs?.size ?? 0) <= maxRemembered) break;
      if (this.#done.delete(key)) retired.succeeded++;
      if (this.#open.get(key)?.looksLost && nowMs - heardAtMs >= this.memoryMs) retired.lost++;
      if (this.#open.delete(key)) retired.overdue++;
      for (const keys of [this.#heardAtMs, this.#cycling, this.#touched]) keys?.delete(key);
      this.#ledger.forget(key);
      if (retired.keys.add(key).size > maxRemembered)
        [retired.keys, retired.older] = [new Set(), retired.keys];
    }
  }

  isRetired(key: string): boolean {
    return this.#retired.keys.has(key) || this.#retired.older.has(key);
  }

  take(rows: readonly Observation[]): void {
    for (const { keys } of rows) {
      for (const key of keys) {
        // A straggler must not start its lifecycle again.
        if (this.#heardAtMs && this.isRetired(key)) this.#ledger.forget(key);
        else if (!this.#cycling.has(key)) this.#touched.add(key);
      }
    }
  }

  refresh(nowMs: number): void {
    if (this.#touched.size === 0) return;
    const answers = assumeAnswered(this.#ledger.incarnations.keys());
    const judge = new Judge(this.#ledger, this.#rules, { answers, ...this.scope });
    const keys = [...this.#touched];
    this.#touched.clear();
    // An event that stops where any may stop could also be waiting for its batch.
    const isStopFinal = this.#rules.mayEndAt.every((place) => place.where !== null);
    for (const key of keys.some(isBundleKey) ? new Set([...keys, ...this.#open.keys()]) : keys) {
      const outcome = isBundleKey(key) ? undefined : judge.outcomeOf(key);
      this.#heardAtMs?.delete(key);
      this.#heardAtMs?.set(key, nowMs);
      const wasDone = this.#done.delete(key);
      this.#open.delete(key);
      if (!outcome) continue;
      this.activeAtMs = nowMs;
      if (outcome.class === 'refused') continue;
      if (outcome.class === 'succeeded' && (!outcome.filtered || isStopFinal)) {
        this.#done.add(key);
        if (!wasDone && outcome.elapsedMs !== undefined) this.latency.add(outcome.elapsedMs, nowMs);
      } else
        this.#open.set(key, {
          activeAtMs: nowMs,
          looksLost: outcome.class === 'failed' || outcome.class === 'neverEntered',
        });
      if (outcome.class === 'unknown' && outcome.loss.cause === doubts.cycling) this.#cycling.add(key);
    }
  }
}
