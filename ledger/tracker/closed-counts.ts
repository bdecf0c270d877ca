import { count, doubts, emptyTally, isLost, type Outcome, type Tally } from '../outcome.js';

interface ClosedLifecycle {
  outcome: Outcome;
  closedAtMs: number;
}

/** The Tool stores this, so the names of the fields must stay. Release 1 stored only `closed`. */
export interface SavedCounts {
  closed: Tally;
  withdrawn?: Tally;
  revocable?: Map<string, ClosedLifecycle>;
}

/** Losses and doubts each have this bound, so that a flood of doubts can't push the losses out. */
const maxRevocable = 10_000;

/**
 * Counts the lifecycles that have been closed. An event that looks lost may only be held for a long time, in a batch or
 * a retry queue. So the latest losses and doubts are *revocable*: their count is withdrawn if they move again.
 */
export class ClosedCounts {
  /** The closed lifecycles whose count stands. */
  readonly standing = emptyTally();
  /** The counts that were made and then withdrawn. */
  readonly withdrawn = emptyTally();
  /** Both maps have the oldest first. */
  readonly #losses = new Map<string, ClosedLifecycle>();
  readonly #doubts = new Map<string, ClosedLifecycle>();

  /** Counts a lifecycle. Returns the key, if any, whose count has thereby become final: this one, or an old one. */
  add(key: string, outcome: Outcome, nowMs: number): string | undefined {
    count(this.standing, outcome);
    // A cycle never stops moving, and its steps would pile up.
    if (!('loss' in outcome) || outcome.loss.cause === doubts.cycling) return key;
    const revocable = this.#mapFor(outcome).set(key, { outcome, closedAtMs: nowMs });
    const [oldest] = revocable.keys();
    if (oldest === undefined || revocable.size <= maxRevocable) return undefined;
    revocable.delete(oldest);
    return oldest;
  }

  /** Withdraws the lifecycle's count if that is revocable, and returns the outcome that it had. */
  withdraw(key: string): Outcome | undefined {
    const { outcome } = this.#losses.get(key) ?? this.#doubts.get(key) ?? {};
    if (!outcome) return undefined;
    this.#mapFor(outcome).delete(key);
    count(this.standing, outcome, -1);
    count(this.withdrawn, outcome);
    return outcome;
  }

  /** How many of the losses that were counted since then still stand. It can't exceed the bound on revocable ones. */
  lostSince(fromMs: number): number {
    return [...this.#losses.values()].filter(({ closedAtMs }) => closedAtMs >= fromMs).length;
  }

  save(): SavedCounts {
    const revocable = new Map([...this.#losses, ...this.#doubts]);
    return { closed: this.standing, withdrawn: this.withdrawn, revocable };
  }

  restore({ closed, withdrawn, revocable }: SavedCounts): void {
    Object.assign(this.standing, closed);
    Object.assign(this.withdrawn, withdrawn);
    for (const [key, lifecycle] of revocable ?? []) this.#mapFor(lifecycle.outcome).set(key, lifecycle);
  }

  #mapFor(outcome: Outcome): Map<string, ClosedLifecycle> {
    return isLost(outcome) ? this.#losses : this.#doubts;
  }
}
