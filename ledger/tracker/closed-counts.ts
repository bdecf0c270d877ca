import { count, emptyTally, isAtGuessedEnd, type Outcome, type Tally } from '../outcome.js';
import { type HopCount, HopCounts } from './hop-counts.js';
import { type Group, groupOf } from './kept-lifecycles.js';

/** The Tool stores this, so the names of the fields must stay. Release 1 stored only `closed`. */
export interface SavedCounts {
  closed: Tally;
  withdrawn?: Tally;
  lossesBySecond?: Map<number, number>;
  doubtsBySecond?: Map<number, number>;
  hops?: ReadonlyMap<string, HopCount>;
  atGuessedEnds?: number;
  lateOrDuplicated?: number;
}

/** A count that is younger than the first age may well be withdrawn yet. One older than the second is no longer news. */
const standingAges = { fromS: 120, toS: 420 };

const secondOf = (timeMs: number): number => Math.floor(timeMs / 1000);

/** Counts the lifecycles that have been closed, and those whose count was withdrawn. */
export class ClosedCounts {
  /** The closed lifecycles whose count stands. */
  readonly standing = emptyTally();
  /** The counts that were made and then withdrawn. */
  readonly withdrawn = emptyTally();
  /** How many of the standing `unknown` ones got to a guessed end. */
  atGuessedEnds = 0;
  #lateOrDuplicated = 0;
  readonly #hops = new HopCounts();
  /** How many of the counts that stand were made in each recent second, oldest first. */
  #bySecond = { lost: new Map<number, number>(), unknown: new Map<number, number>() };

  get hops(): HopCount[] {
    return [...this.#hops.byName.values()];
  }

  /** Rises whenever the losses among `hops` change. */
  get lossVersion(): number {
    return this.#hops.lossVersion;
  }

  add(outcome: Outcome, nowMs: number, lifecycles = 1): void {
    this.#count(outcome, nowMs, lifecycles);
  }

  withdraw(outcome: Outcome, closedAtMs: number, lifecycles = 1): void {
    this.#count(outcome, closedAtMs, -lifecycles);
    count(this.withdrawn, outcome, lifecycles);
  }

  /** The class stays, and only the hop or the cause has changed. */
  move(before: Outcome, after: Outcome): void {
    this.#hops.count(before, -1);
    this.#hops.count(after, 1);
  }

  /** How many of the lifecycles that stand belong to this group. */
  of(group: Group): number {
    const { lost, unknown, succeeded, refused } = this.standing;
    const [guessed, lateOrDuplicated] = [this.atGuessedEnds, this.#lateOrDuplicated];
    const ordinary = succeeded - lateOrDuplicated + refused + guessed;
    return { lost, unknown: unknown - guessed, lateOrDuplicated, ordinary }[group];
  }

  /** How many losses, or doubts, have stood for between two and seven minutes. */
  standingAt(group: 'lost' | 'unknown', nowMs: number): number {
    let sum = 0;
    for (const [second, lifecycles] of this.#bySecond[group]) {
      const ageS = secondOf(nowMs) - second;
      if (ageS >= standingAges.fromS && ageS <= standingAges.toS) sum += lifecycles;
    }
    return sum;
  }

  save(): SavedCounts {
    return {
      closed: this.standing,
      withdrawn: this.withdrawn,
      lossesBySecond: this.#bySecond.lost,
      doubtsBySecond: this.#bySecond.unknown,
      hops: this.#hops.byName,
      atGuessedEnds: this.atGuessedEnds,
      lateOrDuplicated: this.#lateOrDuplicated,
    };
  }

  restore(saved: SavedCounts): void {
    Object.assign(this.standing, saved.closed);
    Object.assign(this.withdrawn, saved.withdrawn);
    this.#bySecond = { lost: new Map(saved.lossesBySecond), unknown: new Map(saved.doubtsBySecond) };
    this.#hops.restore(saved.hops?.values() ?? []);
    this.atGuessedEnds = saved.atGuessedEnds ?? 0;
    this.#lateOrDuplicated = saved.lateOrDuplicated ?? Math.max(saved.closed.late, saved.closed.duplicated);
  }

  #count(outcome: Outcome, closedAtMs: number, step: number): void {
    count(this.standing, outcome, step);
    const group = groupOf(outcome);
    if (group === 'lateOrDuplicated') this.#lateOrDuplicated += step;
    else if (group === 'ordinary') this.atGuessedEnds += isAtGuessedEnd(outcome) ? step : 0;
    else {
      this.#hops.count(outcome, step);
      countInSecond(this.#bySecond[group], secondOf(closedAtMs), step);
    }
  }
}

function countInSecond(bySecond: Map<number, number>, second: number, step: number): void {
  const after = (bySecond.get(second) ?? 0) + step;
  if (after >= 0) bySecond.set(second, after);
  for (const oldest of bySecond.keys()) {
    if (second - oldest <= standingAges.toS) break;
    bySecond.delete(oldest);
  }
}
