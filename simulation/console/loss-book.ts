import { LRUCache } from 'lru-cache';
import type { JudgingContext } from '../../ledger/context/judging-context.js';
import type { Judgement } from '../../ledger/judge/judge.js';
import { isLost, type Loss, type Outcome } from '../../ledger/outcome.js';
import { traceFrom } from '../../ledger/trace/trace.js';
import { traceViewOf } from '../render/pictures.js';
import type { LiveView, LostView, TraceView } from '../render/views.js';
import type { Watch } from '../run/watch.js';

const maxListed = 200;
const maxHops = 1000;

/** What the console shows of the lifecycles of a running system. */
export interface Losses {
  /** Each lifecycle is in just one state, so `open` leaves out the overdue ones. */
  readonly counts: LiveView['counts'];
  readonly losses: (Loss & { count: number })[];
  /** The latest lifecycles that are lost or in doubt, newest first. */
  readonly listed: LostView[];
  /** Returns the losses that have been found since the last call. */
  takeNewLosses(): Loss[];
  traceOf(key: string): TraceView | undefined;
}

/** `all` has the oldest first. The losses come first in the result, so that passing doubts can't push them out. */
export const latestListed = (all: readonly LostView[]): LostView[] =>
  all
    .toReversed()
    .sort((a, b) => Number(b.isSure) - Number(a.isSure))
    .slice(0, maxListed);

interface Listed {
  view: LostView;
  judgement: Judgement;
  context: JudgingContext;
}

/** Keeps what the run's own tracker reports, which knows of the run's faults and paused processes. */
export class LossBook implements Losses {
  readonly #watch: Pick<Watch, 'tracker' | 'judge'>;
  readonly #startMs: number;
  /** Each keeps its judgement, so that it can still be traced when the ledger has forgotten the lifecycle. */
  readonly #lost = new LRUCache<string, Listed>({ max: maxListed });
  readonly #doubted = new LRUCache<string, Listed>({ max: maxListed });
  readonly #hops = new Map<string, Loss & { count: number }>();
  readonly #newLosses: Loss[] = [];

  /** The times in the list count from `startMs`. */
  constructor(watch: Pick<Watch, 'tracker' | 'judge'>, startMs: number) {
    this.#watch = watch;
    this.#startMs = startMs;
    watch.tracker.on('found', (key, judgement, context) => this.#add(key, judgement, context));
    watch.tracker.on('withdrawn', (key, outcome) => {
      (isLost(outcome) ? this.#lost : this.#doubted).delete(key);
      this.#countOnHop(outcome, -1);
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

  get listed(): LostView[] {
    return latestListed(
      [...this.#lost.values(), ...this.#doubted.values()].map(({ view }) => view).reverse(),
    );
  }

  takeNewLosses(): Loss[] {
    return this.#newLosses.splice(0);
  }

  traceOf(key: string): TraceView | undefined {
    const judge = this.#watch.judge();
    const [judgement, listed] = [judge.judgementOf(key), this.#lost.peek(key) ?? this.#doubted.peek(key)];
    // A process that has since been paused makes a fresh judgement doubtful, but does not undo a listed loss.
    const prefersListed = listed?.view.isSure && judgement?.outcome.class === 'unknown';
    const shown = judgement && !prefersListed ? { judgement, context: judge.context } : listed;
    return shown && traceViewOf(traceFrom(key, shown.judgement, shown.context));
  }

  #add(key: string, judgement: Judgement, context: JudgingContext): void {
    const { outcome, source } = judgement;
    if (!('loss' in outcome)) return;
    const atMs = Math.round(source.startMs - this.#startMs);
    (isLost(outcome) ? this.#lost : this.#doubted).set(key, {
      view: { key, ...outcome.loss, isSure: isLost(outcome), atMs },
      judgement,
      context,
    });
    this.#countOnHop(outcome, 1);
    if (isLost(outcome)) this.#newLosses.push(outcome.loss);
  }

  /** Once `maxHops` are counted, further ones are left out. Dropping an old one would make its metric fall. */
  #countOnHop(outcome: Outcome, step: 1 | -1): void {
    if (!isLost(outcome)) return;
    const { from, to, cause } = outcome.loss;
    const name = JSON.stringify([from, to, cause]);
    const count = (this.#hops.get(name)?.count ?? 0) + step;
    if (count <= 0) this.#hops.delete(name);
    else if (this.#hops.has(name) || this.#hops.size < maxHops)
      this.#hops.set(name, { from, to, cause, count });
  }
}
