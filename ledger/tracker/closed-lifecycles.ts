import type { Ledger } from '../fold/ledger.js';
import type { Outcome } from '../outcome.js';
import { ClosedCounts, type SavedCounts } from './closed-counts.js';
import type { HeldKeys } from './held-keys.js';
import { type RevocableLifecycle, RevocableLifecycles } from './revocable.js';

/** The Tool stores this, so the names of the fields must stay. */
export interface SavedClosed extends SavedCounts {
  revocable?: Map<string, RevocableLifecycle>;
}

/** Counts the lifecycles that the tracker closes, and has the ledger forget each once its count is final. */
export class ClosedLifecycles {
  readonly counts = new ClosedCounts();
  readonly revocable: RevocableLifecycles;
  readonly #ledger: Ledger;
  readonly #held: HeldKeys;

  constructor(ledger: Ledger, held: HeldKeys) {
    this.#ledger = ledger;
    this.#held = held;
    this.revocable = new RevocableLifecycles((key) => {
      held.noteClosed(key);
      ledger.forget(key);
    });
  }

  /** A lifecycle with no outcome is not ours to judge, and is only forgotten. */
  close(key: string, outcome: Outcome | undefined, nowMs: number): void {
    if (!outcome) return this.#ledger.forget(key);
    this.counts.add(outcome, nowMs);
    this.revocable.add(key, outcome, nowMs, () => this.#ledger.stepsOf(key));
  }

  /** Forgets the bundles whose time is up, except those that hold steps of a lifecycle which may yet open again. */
  closeBundles(nowMs: number, retentionMs: number): void {
    for (const key of Array.from(this.#held.removeBundles(nowMs, retentionMs))) {
      if (this.revocable.membersOf(key).length > 0) this.#held.hear(key, nowMs);
      else this.#ledger.forget(key);
    }
  }

  /** Withdraws the lifecycle's count, if it has one that is not final. Returns the outcome that was counted. */
  reopen(key: string, nowMs: number): Outcome | undefined {
    const closed = this.revocable.take(key);
    if (!closed) return undefined;
    this.counts.withdraw(closed.outcome, closed.closedAtMs);
    for (const bundle of closed.bundles) this.#held.hear(bundle, nowMs);
    return closed.outcome;
  }

  forgetIncarnation(id: string): void {
    this.revocable.forgetIncarnation(id);
    this.#ledger.incarnations.delete(id);
  }

  save(): SavedClosed {
    return { ...this.counts.save(), revocable: this.revocable.save() };
  }

  restore(saved: SavedClosed): void {
    this.counts.restore(saved);
    this.revocable.restore(saved.revocable ?? new Map());
  }
}
