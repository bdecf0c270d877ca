import { lruMap } from '../../base/lru.js';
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

/** What the processes of one component that have been forgotten may have done unseen. The Tool stores this. */
export interface ForgottenGaps {
  /** Until when they made observations that never arrived. */
  missingUntilMs: number;
  /** When the last of those that never said that they had ended was heard of. */
  silentSinceMs: number;
}

/** The Tool stores this, so the names of the fields must stay. */
export interface SavedWatermarks {
  arrears?: Map<string, Watermark>;
  forgottenGaps?: Map<string, ForgottenGaps>;
}

/** The longest period by which the marks advance. A batch is expected to arrive within this time. */
export const maxTransitMs = 1000;
/** A process that was running when we began to listen is heard within this time. */
const joinWithinMs = 5000;
const maxComponents = 10_000;
const noGaps: ForgottenGaps = { missingUntilMs: -Infinity, silentSinceMs: -Infinity };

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
  readonly #forgottenGaps = lruMap<string, ForgottenGaps>(maxComponents);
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

  missingUntilMs(component: string): number {
    return (this.#forgottenGaps.peek(component) ?? noGaps).missingUntilMs;
  }

  silentSinceMs(component: string): number {
    return (this.#forgottenGaps.peek(component) ?? noGaps).silentSinceMs;
  }

  forget(incarnation: Incarnation, heardAtMs: number): void {
    const { id, ending, components, seen, total } = incarnation;
    const gap = this.#marks.get(id)?.gap;
    const lastGapMs = gap && seen.covers(gap.end, total) ? gap.untilMs : heardAtMs;
    for (const name of ending === undefined || incarnation.missing() > 0 ? components : [])
      this.#forgottenGaps.set(name, {
        missingUntilMs: Math.max(
          this.missingUntilMs(name),
          incarnation.missing() > 0 ? lastGapMs : -Infinity,
        ),
        silentSinceMs: Math.max(this.silentSinceMs(name), ending === undefined ? heardAtMs : -Infinity),
      });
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
    return { arrears: this.#marks, forgottenGaps: new Map(this.#forgottenGaps) };
  }

  restore({ arrears, forgottenGaps }: SavedWatermarks): void {
    for (const [id, mark] of arrears ?? []) this.#marks.set(id, mark);
    for (const [component, gaps] of forgottenGaps ?? []) this.#forgottenGaps.set(component, gaps);
  }
}
