import type { Incarnation } from '../fold/incarnation.js';

/** The Tool stores these, so the names of the fields must stay. */
interface Watermark {
  atMs: number;
  /** How many observations the process was known to have made at `atMs`. */
  known: number;
  /** How many it was known to have made one period earlier. These should all have arrived by now. */
  owed: number;
  /** Every observation that has gone missing has a number below `end`, and was made before `untilMs`. */
  gap?: Gap | undefined;
}

/** The Tool stores this, so the names of the fields must stay. */
export interface SavedWatermarks {
  arrears?: Map<string, Watermark>;
  forgottenGapsUntilMs?: number;
}

/** A process that was running when we began to listen is heard within this time. */
const joinWithinMs = 5000;

export interface Gap {
  end: number;
  untilMs: number;
}

/**
 * Tells observations that are missing from those that are still in transit. We often learn that an observation exists
 * before we get it, because the batch of a message's receiver overtakes the batch of its sender. Such an observation
 * counts as missing only after one to two periods.
 */
export class ObservationWatermarks {
  /** The latest mark of each incarnation. */
  readonly #marks = new Map<string, Watermark>();
  /** Until when the incarnations that have been forgotten may have done things unseen. */
  forgottenGapsUntilMs = -Infinity;
  /** From when on every batch that was sent has reached us. */
  listeningSinceMs = -Infinity;

  /** For each incarnation, how many of its observations should have arrived by now. */
  get owed(): Map<string, number> {
    return new Map([...this.#marks].map(([id, { owed }]) => [id, owed]));
  }

  /** For each incarnation with observations that are overdue, where the last of those lie. */
  gapsIn(incarnations: ReadonlyMap<string, Incarnation>): Map<string, Gap> {
    const gaps = new Map<string, Gap>();
    for (const [id, { gap }] of this.#marks)
      if (gap && incarnations.get(id)?.seen.covers(0, gap.end) === false) gaps.set(id, gap);
    return gaps;
  }

  forget(incarnation: Incarnation, heardAtMs: number): void {
    if (incarnation.ending === undefined || incarnation.missing() > 0)
      this.forgottenGapsUntilMs = Math.max(this.forgottenGapsUntilMs, heardAtMs);
  }

  /** Moves on each mark that is at least one period old. */
  advance(nowMs: number, periodMs: number, incarnations: ReadonlyMap<string, Incarnation>): void {
    for (const id of this.#marks.keys()) if (!incarnations.has(id)) this.#marks.delete(id);
    for (const [id, { total, seen }] of incarnations) {
      const mark = this.#marks.get(id);
      if (mark && nowMs - mark.atMs < periodMs) continue;
      const owed = mark?.known ?? total;
      const hasNewGap = !seen.covers(mark?.gap?.end ?? 0, owed);
      const gap = hasNewGap ? { end: owed, untilMs: mark?.atMs ?? nowMs } : mark?.gap;
      this.#marks.set(id, { atMs: nowMs, known: total, owed, gap });
    }
  }

  /**
   * Takes in a batch or heartbeat of a process, before which it had made `made` observations. If it is the first, and we
   * have only just begun to listen, it sent those before we did, and so they are about no event that began since.
   */
  join(incarnation: Incarnation, made: number, nowMs: number): void {
    const { id, seen } = incarnation;
    const hasJoined = this.#marks.get(id)?.gap?.untilMs === this.listeningSinceMs;
    if (made === 0 || seen.size > 0 || hasJoined || nowMs - this.listeningSinceMs > joinWithinMs) return;
    this.#marks.set(id, {
      atMs: nowMs,
      known: made,
      owed: made,
      gap: { end: made, untilMs: this.listeningSinceMs },
    });
  }

  save(): SavedWatermarks {
    return { arrears: this.#marks, forgottenGapsUntilMs: this.forgottenGapsUntilMs };
  }

  restore({ arrears, forgottenGapsUntilMs }: SavedWatermarks): void {
    for (const [id, mark] of arrears ?? []) this.#marks.set(id, mark);
    this.forgottenGapsUntilMs = forgottenGapsUntilMs ?? -Infinity;
  }
}
