import { count, emptyTally, isLost, type Outcome, type Tally } from '../outcome.js';

/** The Tool stores this, so the names of the fields must stay. Release 1 stored only `closed`. */
export interface SavedCounts {
  closed: Tally;
  withdrawn?: Tally;
  lossesBySecond?: Map<number, number>;
}

/** A loss that is younger than the first age may well be withdrawn yet. One older than the second is no longer news. */
const standingAges = { fromS: 120, toS: 420 };

const secondOf = (timeMs: number): number => Math.floor(timeMs / 1000);

/** Counts the lifecycles that have been closed, and those whose count was withdrawn because they moved again. */
export class ClosedCounts {
  /** The closed lifecycles whose count stands. */
  readonly standing = emptyTally();
  /** The counts that were made and then withdrawn. */
  readonly withdrawn = emptyTally();
  /** How many of the losses that stand were counted in each recent second, oldest first. */
  #lossesBySecond = new Map<number, number>();

  add(outcome: Outcome, nowMs: number): void {
    count(this.standing, outcome);
    if (!isLost(outcome)) return;
    const [losses, now] = [this.#lossesBySecond, secondOf(nowMs)];
    losses.set(now, (losses.get(now) ?? 0) + 1);
    for (const second of losses.keys()) {
      if (now - second <= standingAges.toS) break;
      losses.delete(second);
    }
  }

  withdraw(outcome: Outcome, closedAtMs: number): void {
    count(this.standing, outcome, -1);
    count(this.withdrawn, outcome);
    const losses = this.#lossesBySecond.get(secondOf(closedAtMs));
    if (isLost(outcome) && losses) this.#lossesBySecond.set(secondOf(closedAtMs), losses - 1);
  }

  /** How many losses have stood for between two and seven minutes. */
  standingLossesAt(nowMs: number): number {
    let sum = 0;
    for (const [second, losses] of this.#lossesBySecond) {
      const ageS = secondOf(nowMs) - second;
      if (ageS >= standingAges.fromS && ageS <= standingAges.toS) sum += losses;
    }
    return sum;
  }

  save(): SavedCounts {
    return { closed: this.standing, withdrawn: this.withdrawn, lossesBySecond: this.#lossesBySecond };
  }

  restore({ closed, withdrawn, lossesBySecond }: SavedCounts): void {
    Object.assign(this.standing, closed);
    Object.assign(this.withdrawn, withdrawn);
    this.#lossesBySecond = new Map(lossesBySecond);
  }
}
