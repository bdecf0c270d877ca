import type { Incarnation } from '../fold/incarnation.js';

/** The Tool stores these, so the names of the fields must stay. */
export interface Watermark {
  atMs: number;
  /** How many observations the process was known to have made at `atMs`. */
  known: number;
  /** How many it was known to have made one period earlier. These should all have arrived by now. */
  owed: number;
}

/**
 * Tells observations that are missing from those that are still in transit. We often learn that an observation exists
 * before we get it, because the batch of a message's receiver overtakes the batch of its sender. Such an observation
 * counts as missing only after one to two periods.
 */
export class ObservationWatermarks {
  /** The latest mark of each incarnation. */
  readonly marks = new Map<string, Watermark>();

  /** For each incarnation, how many of its observations should have arrived by now. */
  get owed(): Map<string, number> {
    return new Map([...this.marks].map(([id, { owed }]) => [id, owed]));
  }

  /** Moves on each mark that is at least one period old. */
  advance(nowMs: number, periodMs: number, incarnations: ReadonlyMap<string, Incarnation>): void {
    for (const id of this.marks.keys()) if (!incarnations.has(id)) this.marks.delete(id);
    for (const [id, { total }] of incarnations) {
      const mark = this.marks.get(id);
      if (!mark || nowMs - mark.atMs >= periodMs)
        this.marks.set(id, { atMs: nowMs, known: total, owed: mark?.known ?? total });
    }
  }
}
