import { LRUCache } from 'lru-cache';
import { asDoubt, doubts, isAtGuessedEnd, isLost, type Loss, type Outcome } from '../../ledger/outcome.js';
import { traceFrom } from '../../ledger/trace/trace.js';
import { eventViewOf } from '../render/event-list.js';
import { traceViewOf } from '../render/pictures.js';
import type { EventList, LiveView, TraceView } from '../render/views.js';
import type { Watch } from '../run/watch.js';

const maxListed = 10_000;
const maxHops = 1000;

/** What the console shows of the lifecycles of a running system. */
export interface Losses {
  /** Each lifecycle is in just one state, so `open` leaves out the overdue ones. */
  readonly counts: LiveView['counts'];
  readonly losses: (Loss & { count: number })[];
  /** The lifecycles that are lost or in doubt, as far as they are remembered. The oldest of each class comes first. */
  readonly outcomes: [key: string, outcome: Outcome][];
  /** Rises whenever `outcomes` changes. */
  readonly revision: number;
  /** Returns the losses that have been found since the last call. */
  takeNewLosses(): Loss[];
  traceOf(key: string): TraceView | undefined;
}

/** Lists the lost events and then the unknown ones, each with the newest first. */
export function eventListOf({ outcomes, counts }: Losses): EventList {
  const all = outcomes.map(([key, outcome]) => eventViewOf({ key, ...outcome })).reverse();
  const [lost = [], unknown = []] = (['lost', 'unknown'] as const).map((state) =>
    all.filter(({ states }) => states.includes(state)),
  );
  return {
    events: [...lost, ...unknown],
    leftOut: { lost: counts.lost - lost.length, unknown: counts.unknown - unknown.length },
  };
}

/** Keeps what the run's own tracker reports, which knows of the run's faults and paused processes. */
export class LossBook implements Losses {
  revision = 0;
  readonly #watch: Pick<Watch, 'tracker' | 'closingTracker' | 'judge'>;
  /** These have a bound each, so that passing doubts can't push the losses out. */
  readonly #lost = new LRUCache<string, Outcome>({ max: maxListed });
  readonly #doubted = new LRUCache<string, Outcome>({ max: maxListed });
  readonly #hops = new Map<string, Loss & { count: number }>();
  readonly #newLosses: Loss[] = [];

  constructor(watch: Pick<Watch, 'tracker' | 'closingTracker' | 'judge'>) {
    this.#watch = watch;
    watch.tracker.on('found', (key, { outcome }) => {
      (isLost(outcome) ? this.#lost : this.#doubted).set(key, outcome);
      if (isLost(outcome)) this.#newLosses.push(outcome.loss);
      this.#count(outcome, 1);
    });
    watch.tracker.on('withdrawn', (key, outcome) => {
      (isLost(outcome) ? this.#lost : this.#doubted).delete(key);
      this.#count(outcome, -1);
    });
  }

  get counts(): LiveView['counts'] {
    const { counts, rules } = this.#watch.tracker;
    const { emitted, succeeded, open, overdue, lost } = counts;
    const underWay = open - overdue;
    const unknown = emitted - succeeded - underWay - lost;
    return { succeeded, open: underWay, lost, unknown, areEndsGuessed: rules.endsAt.length === 0 };
  }

  get losses(): (Loss & { count: number })[] {
    return [...this.#hops.values()];
  }

  get outcomes(): Losses['outcomes'] {
    return [...this.#lost.entries(), ...this.#doubted.entries()].reverse();
  }

  takeNewLosses(): Loss[] {
    return this.#newLosses.splice(0);
  }

  traceOf(key: string): TraceView | undefined {
    const { tracker, closingTracker } = this.#watch;
    const judge = this.#watch.judge();
    const judgement = judge.judgementOf(key);
    // The trace must agree with the list. A process that has since been paused would make a fresh judgement doubtful.
    const counted =
      this.#lost.peek(key) ??
      this.#doubted.peek(key) ??
      closingTracker?.closed.kept.get(key)?.outcome ??
      tracker.open.get(key)?.outcome;
    if (!judgement)
      return counted && traceViewOf({ key, outcome: counted, steps: [], neverHappened: [], unmet: [] });
    const { outcome } = judgement;
    if (counted || !('loss' in outcome) || isAtGuessedEnd(outcome))
      return traceViewOf(traceFrom(key, { ...judgement, outcome: counted ?? outcome }, judge.context));
    const moving = { ...judgement, outcome: asDoubt(outcome, { cause: doubts.moving }) };
    return { ...traceViewOf(traceFrom(key, moving, judge.context)), inWords: 'still under way' };
  }

  /** Once `maxHops` are counted, further ones are left out. Dropping an old one would make its metric fall. */
  #count(outcome: Outcome, step: 1 | -1): void {
    this.revision++;
    if (!isLost(outcome)) return;
    const { from, to, cause } = outcome.loss;
    const name = JSON.stringify([from, to, cause]);
    const count = (this.#hops.get(name)?.count ?? 0) + step;
    if (count <= 0) this.#hops.delete(name);
    else if (this.#hops.has(name) || this.#hops.size < maxHops)
      this.#hops.set(name, { from, to, cause, count });
  }
}
