import { Judge } from '../../ledger/judge.js';
import type { Ledger } from '../../ledger/ledger.js';
import { doubts } from '../../ledger/outcome.js';
import { assumeAnswered, type LifecycleRules, type Scene } from '../../ledger/survey.js';
import { RecentLatency } from '../../runtime/constraints/recent-latency.js';
import type { LiveLifecycles } from '../../runtime/constraints/variables.js';
import type { Observation } from '../../schemas/observation.js';
import { isBundleKey } from '../../schemas/origin.js';

/** Follows which lifecycles are still open while a run goes on, for how long to wait and for the samples. */
export class Watch {
  /** Which lifecycles are this run's business. */
  readonly scope: Pick<Scene, 'cutoffMs' | 'settledMs'> = {};
  /** When something last happened to a lifecycle of this run. */
  activeAtMs = 0;
  readonly filtered = new Set<string>();
  readonly latency = new RecentLatency();
  readonly #ledger: Ledger;
  readonly #rules: LifecycleRules;
  readonly #touched = new Set<string>();
  readonly #open = new Map<string, { activeAtMs: number; looksLost: boolean }>();
  readonly #done = new Set<string>();
  /** They would keep the run going for ever. */
  readonly #cycling = new Set<string>();

  constructor(ledger: Ledger, rules: LifecycleRules) {
    this.#ledger = ledger;
    this.#rules = rules;
  }

  get open(): number {
    return this.#open.size;
  }

  get done(): ReadonlySet<string> {
    return this.#done;
  }

  lifecycles(nowMs: number): LiveLifecycles {
    const overdue = [...this.#open.values()].filter(
      ({ activeAtMs }) => nowMs - activeAtMs >= this.#rules.withinMs,
    );
    const [succeeded, open] = [this.#done.size, this.#open.size];
    return {
      emitted: succeeded + open,
      succeeded,
      open,
      overdue: overdue.length,
      lost: overdue.filter(({ looksLost }) => looksLost).length,
    };
  }

  take(rows: readonly Observation[]): void {
    for (const { keys } of rows) for (const key of keys) if (!this.#cycling.has(key)) this.#touched.add(key);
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
      const wasDone = this.#done.delete(key);
      this.#open.delete(key);
      this.filtered.delete(key);
      if (!outcome) continue;
      this.activeAtMs = nowMs;
      if (outcome.class === 'refused') continue;
      if (outcome.class === 'succeeded' && outcome.filtered) this.filtered.add(key);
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
