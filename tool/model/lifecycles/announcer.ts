import type { Containers } from '../../../base/sets.js';
import { groupOf } from '../../../ledger/tracker/kept-lifecycles.js';
import type { LifecycleNews } from '../../../schemas/generated.js';
import type { LiveLedger } from './live-ledger.js';

export type News = Pick<LifecycleNews, 'lifecycles' | 'losses'>;

/** This many lifecycles of each partition are elements. Each makes about a dozen. */
const maxShown = 2000;
/** A flood of losses must not become a larger flood of changes on the broker, so each tick announces only so many. */
const maxEachTick = 40;

/** Works out which of a partition's lost, unknown, late and duplicated lifecycles have yet to be announced. */
export class LifecycleAnnouncer {
  readonly #ledger: LiveLedger;
  /** The keys whose elements are out of date. Losses have a set of their own, which goes first. */
  readonly #dueLosses = new Set<string>();
  readonly #dueOthers = new Set<string>();
  /** The keys that are elements, oldest first. */
  readonly #shown = new Set<string>();
  /** The `lossVersion` of the counts that were last announced. */
  #announcedVersion: number | undefined;

  constructor(ledger: LiveLedger) {
    this.#ledger = ledger;
    ledger.closed.onChange = (key) => {
      const kept = ledger.closed.kept.get(key);
      this.#dueLosses.delete(key);
      this.#dueOthers.delete(key);
      // Taking back what was announced is as urgent as a loss.
      if (this.#shown.has(key) || (kept && groupOf(kept.outcome) === 'lost')) this.#dueLosses.add(key);
      else if (kept) this.#dueOthers.add(key);
    };
  }

  get containers(): Containers {
    return { dueLosses: this.#dueLosses, dueOthers: this.#dueOthers, shownLifecycles: this.#shown };
  }

  /** Returns what there is to announce now, if anything. */
  takeNews(alive: readonly string[], most = maxEachTick): News | undefined {
    const { lossVersion } = this.#ledger.closed.counts;
    if (this.#dueLosses.size + this.#dueOthers.size === 0 && lossVersion === this.#announcedVersion)
      return undefined;
    const trace = this.#ledger.tracer(alive);
    const lifecycles = new Map<string, News['lifecycles'][number]>();
    const remove = (key: string): unknown =>
      this.#shown.delete(key) && lifecycles.set(key, { key, traced: null, startMs: 0 });
    for (const key of this.#takeDue(most)) {
      const kept = this.#ledger.closed.kept.get(key);
      const found = kept && groupOf(kept.outcome) !== 'ordinary' ? trace(key) : undefined;
      remove(key);
      if (!found) continue;
      this.#shown.add(key);
      lifecycles.set(key, { key, traced: JSON.stringify(found.traced), startMs: found.startMs });
    }
    for (const key of this.#surplus()) remove(key);
    this.#announcedVersion = lossVersion;
    return { lifecycles: [...lifecycles.values()], losses: this.#standingLosses };
  }

  get #standingLosses(): string {
    const lost = this.#ledger.closed.counts.hops.filter(({ isLost }) => isLost);
    return JSON.stringify(lost.map(({ from, to, cause, count }) => ({ from, to, cause, count })));
  }

  *#takeDue(most: number): Generator<string> {
    let left = most;
    for (const due of [this.#dueLosses, this.#dueOthers]) {
      for (const key of due) {
        if (left-- === 0) return;
        due.delete(key);
        yield key;
      }
    }
  }

  /** The oldest keys beyond the limit. A loss goes only when there is nothing else. */
  #surplus(): string[] {
    if (this.#shown.size <= maxShown) return [];
    const losses = this.#ledger.closed.kept.in('lost');
    const others = [...this.#shown].filter((key) => !losses.has(key));
    return [...new Set([...others, ...this.#shown])].slice(0, this.#shown.size - maxShown);
  }
}
