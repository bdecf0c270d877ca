import type { Incarnation } from '../fold/incarnation.js';

/** How many observations a process was known to have made at `atMs`, and one period before. */
interface Mark {
  atMs: number;
  known: number;
  owed: number;
}

/** Tells observations that are overdue from those on their way: a receiver's batch often overtakes the sender's. */
export class ObservationWatermarks {
  readonly marks = new Map<string, Mark>();

  /** What becomes known is owed between one and two periods later. */
  owedAt(
    nowMs: number,
    periodMs: number,
    incarnations: ReadonlyMap<string, Incarnation>,
  ): Map<string, number> {
    for (const id of this.marks.keys()) if (!incarnations.has(id)) this.marks.delete(id);
    for (const [id, { total }] of incarnations) {
      const mark = this.marks.get(id);
      if (!mark || nowMs - mark.atMs >= periodMs)
        this.marks.set(id, { atMs: nowMs, known: total, owed: mark?.known ?? total });
    }
    return new Map([...this.marks].map(([id, { owed }]) => [id, owed]));
  }
}
