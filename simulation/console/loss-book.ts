import { Judge } from '../../ledger/judge/judge.js';
import type { Loss } from '../../ledger/outcome.js';
import { assumeAnswered } from '../../ledger/context/judging-context.js';
import type { ActiveRun } from '../run/run-observer.js';
import { isSurelyLost } from '../run/watch.js';
import { traceFrom } from '../analysis/measures/trace.js';
import { traceViewOf } from '../render/pictures.js';
import type { LostView, TraceView } from '../render/views.js';

const maxListed = 200;
const maxHops = 1000;
const maxReconsidered = 2000;

/** The overdue lifecycles of a system that is still going. One that moves again is taken back. */
export class LossBook {
  lost = 0;
  unknown = 0;
  readonly #activeRun: ActiveRun;
  readonly #current = new Map<string, LostView>();
  /** The latest, with their traces, which outlast the ledger's memory. */
  readonly #listed = new Map<string, { entry: LostView; trace: TraceView }>();
  readonly #hops = new Map<string, Loss & { count: number }>();

  constructor(activeRun: ActiveRun) {
    this.#activeRun = activeRun;
  }

  get losses(): (Loss & { count: number })[] {
    return [...this.#hops.values()];
  }

  get listed(): LostView[] {
    return [...this.#listed.values()].map(({ entry }) => entry).reverse();
  }

  traceOf(key: string): TraceView | undefined {
    const judge = this.#judge();
    const judgement = judge.judgementOf(key);
    const listed = this.#listed.get(key);
    // While a batch is on its way, its process looks unobserved. That puts no earlier finding in doubt.
    if (!judgement || (listed?.entry.isSure && judgement.outcome.class === 'unknown')) return listed?.trace;
    return traceViewOf(traceFrom(key, judgement, judge.context));
  }

  /** Returns those that are newly found lost. */
  update(nowMs: number, startMs: number): LostView[] {
    const { watch } = this.#activeRun;
    const overdue = new Set(watch.overdue(nowMs));
    for (const [key, entry] of this.#current) {
      if (overdue.has(key)) continue;
      this.#current.delete(key);
      if (watch.isRetired(key)) continue;
      this.#count(entry, -1);
      this.#listed.delete(key);
    }
    const judge = this.#judge();
    const due = [...this.#nextInDoubt(), ...[...overdue].filter((key) => !this.#current.has(key))];
    return due.flatMap((key, index) => {
      const judgement = judge.judgementOf(key);
      if (!judgement || !('loss' in judgement.outcome)) return [];
      const before = this.#current.get(key);
      const entry = {
        key,
        ...judgement.outcome.loss,
        isSure: isSurelyLost(judgement.outcome),
        atMs: before?.atMs ?? Math.round(judgement.source.startMs - startMs),
      };
      if (before?.cause === entry.cause) return [];
      if (before) this.#count(before, -1);
      this.#count(entry, 1);
      this.#current.set(key, entry);
      if (before ? this.#listed.has(key) : index >= due.length - maxListed)
        this.#listed.set(key, { entry, trace: traceViewOf(traceFrom(key, judgement, judge.context)) });
      const [oldest = key] = this.#listed.keys();
      if (this.#listed.size > maxListed) this.#listed.delete(oldest);
      return entry.isSure ? [entry] : [];
    });
  }

  /** Another's observations may settle them, as when a dead process's journal comes in. They take turns. */
  #nextInDoubt(): string[] {
    const next = [...this.#current.values()].filter(({ isSure }) => !isSure).slice(0, maxReconsidered);
    for (const entry of next) {
      this.#current.delete(entry.key);
      this.#current.set(entry.key, entry);
    }
    return next.map(({ key }) => key);
  }

  #judge(): Judge {
    const { testbed, watch } = this.#activeRun;
    const { monitor, alive, rules } = testbed;
    const answers = assumeAnswered([monitor.identity, ...alive].map(({ incarnation }) => incarnation));
    return new Judge(monitor.ledger, rules, { answers, ...watch.scope, ...watch.surroundings });
  }

  #count({ from, to, cause, isSure }: LostView, step: 1 | -1): void {
    this[isSure ? 'lost' : 'unknown'] += step;
    const name = JSON.stringify([from, to, cause]);
    const count = (this.#hops.get(name)?.count ?? 0) + step;
    if (isSure && count <= 0) this.#hops.delete(name);
    else if (isSure && (count > 1 || this.#hops.size < maxHops))
      this.#hops.set(name, { from, to, cause, count });
  }
}
