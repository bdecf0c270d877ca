import { lruMap } from '../../base/lru.js';
import { handlingOf, isAt, provesOnlyReceipt, wasInterrupted } from '../context/handling.js';
import type { JudgingContext } from '../context/judging-context.js';
import { has } from '../fold/steps.js';
import type { Judgement } from '../judge/judge.js';
import { doubts, type Outcome, partsOfSuccess } from '../outcome.js';
import type { ClosedCounts } from './closed-counts.js';

/** A delivery whose ack shows only that an end got the event. The Tool stores this, so the names must stay. */
export interface Receipt {
  component: string;
  incarnation: string;
  isWire: boolean;
  /** The number of the latest break of that process before the delivery, or -1. */
  lastBreak: number;
}

/** Successes of one sort that rest on the same processes. The Tool stores this, so the names of the fields must stay. */
export interface Cohort {
  receipts: readonly Receipt[];
  outcome: Outcome;
  /** How many of them are kept by name. */
  kept: number;
  /** How many of the others are counted as succeeded, and how many as unknown. */
  succeeded: number;
  unknown: number;
  /** Since when one of the processes has been interrupted. */
  interruptedAtMs?: number | undefined;
  /** Whether its processes have ended in a way that nothing can change. */
  isDecided?: boolean;
}

const maxCohorts = 10_000;
const none: readonly Receipt[] = [];

/** The deliveries that made this lifecycle a success, and whose acks came before their work. */
export function receiptsOf({ outcome, trail }: Judgement, context: JudgingContext): readonly Receipt[] {
  const { ledger, rules } = context;
  if (outcome.class !== 'succeeded' || ledger.flow.autoAckers.size + rules.earlyAckers.length === 0)
    return none;
  return trail.deliveries.flatMap((delivery) => {
    if (!provesOnlyReceipt(delivery, context)) return [];
    if (!context.ends.some((places) => isAt(delivery, places)) && !isAt(delivery, rules.mayEndAt)) return [];
    const { component, incarnation, number } = delivery;
    const isWire = has(delivery, 'wire');
    if (handlingOf(delivery, context) !== 'done' || wasInterrupted(incarnation, number, isWire, context))
      return [];
    const lastBreak = isWire ? Math.max(-1, ...incarnation.severs.keys()) : -1;
    return { component, incarnation: incarnation.id, isWire, lastBreak };
  });
}

/**
 * Follows the successes that rest on an auto-ack or an early ack. Such an ack shows only that the end got the event. The
 * event may then lie in the socket of a frozen process, or in a backlog in its memory, for any length of time. So when
 * that process dies, all of its successes come into doubt, as they do in a run.
 *
 * Most of them are no longer kept by then, and can't be judged again. So successes that rest on the same processes form
 * a *cohort*, which counts those members, and moves them between `succeeded` and `unknown` as a whole.
 */
export class EarlyAcks {
  readonly #counts: ClosedCounts;
  readonly #cohorts = lruMap<string, Cohort>(maxCohorts);
  /** The interrupted cohorts that `review` has named. It is not saved, so a restored Tool judges their members again. */
  readonly #named = new WeakSet<Cohort>();

  constructor(counts: ClosedCounts) {
    this.#counts = counts;
  }

  /** Adds a success that is now kept, and returns the name of its cohort. */
  add(outcome: Outcome, receipts: readonly Receipt[]): string | undefined {
    if (outcome.class !== 'succeeded' || receipts.length === 0) return undefined;
    const processes = new Set(receipts.map((receipt) => Object.values(receipt).join(':')));
    const name = [...processes, ...partsOfSuccess.filter((part) => outcome[part])].sort().join(' ');
    const cohort = this.#cohorts.get(name);
    if (cohort) cohort.kept++;
    else this.#cohorts.set(name, { receipts, outcome, kept: 1, succeeded: 0, unknown: 0 });
    return name;
  }

  /** Takes in that a member is no longer kept. It `isCounted` unless its count was withdrawn. */
  remove(name: string | undefined, isCounted: boolean): void {
    const cohort = name === undefined ? undefined : this.#cohorts.peek(name);
    if (!cohort) return;
    cohort.kept--;
    if (isCounted) cohort.succeeded++;
  }

  /** Corrects the counts of the members that are no longer kept. Returns the cohorts that are newly interrupted. */
  review(context: JudgingContext, nowMs: number): Set<string> {
    const interrupted = new Set<string>();
    for (const [name, cohort] of Array.from(this.#cohorts)) {
      const states = cohort.receipts.map((receipt) => stateOf(receipt, context));
      // A process that the ledger has forgotten stays as it was last seen.
      const cause =
        cohort.receipts[states.findIndex((state) => state === 'silent' || state === 'cut off')] ??
        (cohort.interruptedAtMs === undefined ? undefined : cohort.receipts[states.indexOf('forgotten')]);
      if (cause) this.#doubt(cohort, cause, nowMs);
      else this.#trust(cohort, nowMs);
      if (cause && !this.#named.has(cohort)) interrupted.add(name);
      this.#named[cause ? 'add' : 'delete'](cohort);
      cohort.isDecided ||= cause
        ? states.includes('cut off')
        : states.every((state) => state === 'ended' || state === 'forgotten');
      if (cohort.kept === 0 && (cohort.isDecided || cohort.succeeded + cohort.unknown === 0))
        this.#cohorts.delete(name);
    }
    return interrupted;
  }

  save(): Map<string, Cohort> {
    return new Map([...this.#cohorts].reverse());
  }

  restore(saved: ReadonlyMap<string, Cohort> = new Map()): void {
    for (const [name, cohort] of saved) this.#cohorts.set(name, cohort);
  }

  #doubt(cohort: Cohort, cause: Receipt, nowMs: number): void {
    if (cohort.interruptedAtMs === undefined) {
      cohort.interruptedAtMs = nowMs;
      // The doubt is counted at the first receipt's component, so that `#trust` finds it there again.
      cohort.receipts = [cause, ...cohort.receipts.filter((other) => other !== cause)];
    }
    if (cohort.succeeded === 0) return;
    this.#counts.withdraw(cohort.outcome, cohort.interruptedAtMs, cohort.succeeded);
    this.#counts.add(doubtOf(cohort), cohort.interruptedAtMs, cohort.succeeded);
    [cohort.succeeded, cohort.unknown] = [0, cohort.unknown + cohort.succeeded];
  }

  /** The process was only silent, and is back. */
  #trust(cohort: Cohort, nowMs: number): void {
    if (cohort.interruptedAtMs !== undefined && cohort.unknown > 0) {
      this.#counts.withdraw(doubtOf(cohort), cohort.interruptedAtMs, cohort.unknown);
      this.#counts.add(cohort.outcome, nowMs, cohort.unknown);
      [cohort.succeeded, cohort.unknown] = [cohort.succeeded + cohort.unknown, 0];
    }
    cohort.interruptedAtMs = undefined;
  }
}

function doubtOf({ receipts: [first] }: Cohort): Outcome {
  const end = first?.component ?? '';
  return { class: 'unknown', loss: { from: end, to: end, cause: doubts.unproven } };
}

/** A process that is `silent` may come back, and one that was `cut off` can't. One that has `ended` did so cleanly. */
function stateOf(
  { incarnation: id, isWire, lastBreak }: Receipt,
  context: JudgingContext,
): 'running' | 'ended' | 'silent' | 'cut off' | 'forgotten' {
  const incarnation = context.ledger.incarnations.get(id);
  if (!incarnation) return 'forgotten';
  if (!wasInterrupted(incarnation, lastBreak, isWire, context))
    return incarnation.ending ? 'ended' : 'running';
  return incarnation.ending || (isWire && incarnation.breakAfter(lastBreak) !== undefined)
    ? 'cut off'
    : 'silent';
}
