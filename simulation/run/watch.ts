import { Judge } from '../../ledger/judge.js';
import type { Ledger } from '../../ledger/ledger.js';
import { assumeAnswered, type LifecycleRules } from '../../ledger/survey.js';
import type { Observation } from '../../schemas/observation.js';
import { isBundleKey } from '../../schemas/origin.js';

/** Follows which lifecycles are still open while a run goes on. It decides how long to wait, never the verdict. */
export class Watch {
  /** Lifecycles that begin later are none of this run's business. */
  cutoffMs: number | undefined;
  /** When something last happened to a lifecycle of this run. */
  activeAtMs = 0;
  readonly filtered = new Set<string>();
  readonly #ledger: Ledger;
  readonly #rules: LifecycleRules;
  readonly #touched = new Set<string>();
  readonly #open = new Set<string>();
  readonly #done = new Set<string>();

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

  take(rows: readonly Observation[]): void {
    for (const { keys } of rows) for (const key of keys) this.#touched.add(key);
  }

  refresh(nowMs: number): void {
    if (this.#touched.size === 0) return;
    const answers = assumeAnswered(this.#ledger.incarnations.keys());
    const judge = new Judge(this.#ledger, this.#rules, { answers, cutoffMs: this.cutoffMs });
    const keys = [...this.#touched];
    this.#touched.clear();
    // An event that stops where any may stop could also be waiting for its batch.
    const isStopFinal = this.#rules.mayEndAt.every((place) => place.where !== null);
    for (const key of keys.some(isBundleKey) ? new Set([...keys, ...this.#open]) : keys) {
      const outcome = isBundleKey(key) ? undefined : judge.outcomeOf(key);
      if (!outcome) continue;
      this.activeAtMs = nowMs;
      if (outcome.class === 'succeeded' && outcome.filtered) this.filtered.add(key);
      else this.filtered.delete(key);
      const isDone = outcome.class === 'succeeded' && (!outcome.filtered || isStopFinal);
      (isDone || outcome.class === 'refused' ? this.#open : this.#done).delete(key);
      if (outcome.class !== 'refused') (isDone ? this.#done : this.#open).add(key);
    }
  }
}
