import {
  count,
  emptyTally,
  isAtGuessedEnd,
  isLost,
  type Loss,
  type Outcome,
  type Tally,
} from '../outcome.js';
import type { Group } from './kept-lifecycles.js';

/** How many closed lifecycles stand as lost, or as unknown, at one hop and for one cause. */
export interface HopCount extends Omit<Loss, 'detail'> {
  isLost: boolean;
  count: number;
}

/** The Tool stores this, so the names of the fields must stay. Release 1 stored only `closed`. */
export interface SavedCounts {
  closed: Tally;
  withdrawn?: Tally;
  lossesBySecond?: Map<number, number>;
  doubtsBySecond?: Map<number, number>;
  hops?: Map<string, HopCount>;
  atGuessedEnds?: number;
  lateOrDuplicated?: number;
}

/** A count that is younger than the first age may well be withdrawn yet. One older than the second is no longer news. */
const standingAges = { fromS: 120, toS: 420 };
const maxHops = 1000;
const maxHopsOfOneSender = 20;
const other = '(other)';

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
  #hops = new Map<string, HopCount>();
  /** How many of the counts that stand were made in each recent second, oldest first. */
  #bySecond = { lost: new Map<number, number>(), unknown: new Map<number, number>() };

  get hops(): HopCount[] {
    return [...this.#hops.values()];
  }

  add(outcome: Outcome, nowMs: number): void {
    this.#count(outcome, nowMs, 1);
  }

  withdraw(outcome: Outcome, closedAtMs: number): void {
    this.#count(outcome, closedAtMs, -1);
    count(this.withdrawn, outcome);
  }

  /** The class stays, and only the hop or the cause has changed. */
  move(before: Outcome, after: Outcome): void {
    this.#countOnHop(before, -1);
    this.#countOnHop(after, 1);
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
      hops: this.#hops,
      atGuessedEnds: this.atGuessedEnds,
      lateOrDuplicated: this.#lateOrDuplicated,
    };
  }

  restore(saved: SavedCounts): void {
    Object.assign(this.standing, saved.closed);
    Object.assign(this.withdrawn, saved.withdrawn);
    this.#bySecond = { lost: new Map(saved.lossesBySecond), unknown: new Map(saved.doubtsBySecond) };
    this.#hops = new Map(saved.hops);
    this.atGuessedEnds = saved.atGuessedEnds ?? 0;
    this.#lateOrDuplicated = saved.lateOrDuplicated ?? Math.max(saved.closed.late, saved.closed.duplicated);
  }

  #count(outcome: Outcome, closedAtMs: number, step: 1 | -1): void {
    count(this.standing, outcome, step);
    if (outcome.class === 'succeeded' && (outcome.late || outcome.duplicated)) this.#lateOrDuplicated += step;
    if (isAtGuessedEnd(outcome)) this.atGuessedEnds += step;
    else if ('loss' in outcome) {
      this.#countOnHop(outcome, step);
      countInSecond(this.#bySecond[isLost(outcome) ? 'lost' : 'unknown'], secondOf(closedAtMs), step);
    }
  }

  /**
   * A message that reached no queue has its route for `to`, and a route may have an id in it. So each sender has only a few
   * hops for one cause, and the further ones are counted together.
   */
  #countOnHop(outcome: Outcome, step: 1 | -1): void {
    if (!('loss' in outcome)) return;
    const { from, to, cause } = outcome.loss;
    const named = (hop: Omit<HopCount, 'isLost' | 'count'>): [string, HopCount] => {
      const name = JSON.stringify([isLost(outcome), hop.from, hop.to, hop.cause]);
      return [name, this.#hops.get(name) ?? { isLost: isLost(outcome), ...hop, count: 0 }];
    };
    const hasRoom = (hop: HopCount): boolean =>
      this.#hops.size < maxHops &&
      (hop.to === other ||
        this.hops.filter((each) => each.from === from && each.cause === cause).length < maxHopsOfOneSender);
    const [name, hop] =
      [
        { from, to, cause },
        { from, to: other, cause },
      ]
        .map(named)
        .find(([, each]) => each.count > 0 || (step > 0 && hasRoom(each))) ??
      named({ from: other, to: other, cause: other });
    if (hop.count + step > 0) this.#hops.set(name, { ...hop, count: hop.count + step });
    else this.#hops.delete(name);
  }
}

function countInSecond(bySecond: Map<number, number>, second: number, step: 1 | -1): void {
  const after = (bySecond.get(second) ?? 0) + step;
  if (after >= 0) bySecond.set(second, after);
  for (const oldest of bySecond.keys()) {
    if (second - oldest <= standingAges.toS) break;
    bySecond.delete(oldest);
  }
}
