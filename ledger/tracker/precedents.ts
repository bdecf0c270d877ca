import { entryOf } from '../../base/sets.js';
import { afterAllChanges } from '../../rabbitmq/model/history.js';
import type { JudgingContext } from '../context/judging-context.js';
import type { Outline } from '../fold/outline.js';
import { elapsedMsUntil, isLate } from '../judge/elapsed.js';
import type { Judge, Judgement } from '../judge/judge.js';
import { isAtGuessedEnd, type Outcome } from '../outcome.js';
import { type Receipt, receiptsOf } from './early-acks.js';

/** All that is needed to close a lifecycle which got to its ends. */
export interface Arrival {
  outcome: Outcome;
  receipts: readonly Receipt[];
  stepCount: number;
}

type Arrived = Extract<Outcome, { class: 'succeeded' | 'unknown' }>;

/** The result of one lifecycle, and the indexes of the steps from which its time was taken. */
interface Ruling {
  outcome: Arrived;
  receipts: readonly Receipt[];
  firsts: readonly number[];
  handled: readonly (readonly number[])[];
}

/** It has no `ruling` if lifecycles with this outline must each be judged by themselves. */
interface Precedent {
  codes: readonly number[];
  ruling: Ruling | undefined;
}

/** Where hardly two lifecycles are alike, as when each has a routing key of its own, outlines only cost time. */
const maxMissesOverHits = 64;
const outlinesPerJudgement = 10;

/**
 * Whether every end got the whole event. Only the search for the place where an event stopped reads the times of its
 * steps. Counting parts compares the numbers of a component's publishes, whose order an outline has only within a process.
 */
function restsOnOutline(
  judgement: Judgement,
  { rules }: JudgingContext,
): judgement is Judgement & { outcome: Arrived } {
  const { outcome, trail } = judgement;
  const hasArrived =
    outcome.class === 'succeeded'
      ? !outcome.filtered
      : isAtGuessedEnd(outcome) && rules.endsAt.length + rules.mayEndAt.length === 0;
  const senders = new Map(trail.publishes.map(({ component, incarnation }) => [component, incarnation]));
  return hasArrived && trail.publishes.every((step) => senders.get(step.component) === step.incarnation);
}

function isSame(codes: readonly number[], outline: Outline): boolean {
  if (codes.length !== outline.length) return false;
  for (let index = 0; index < codes.length; index++) if (codes[index] !== outline.codes[index]) return false;
  return true;
}

/**
 * Judges only the first of the lifecycles that went the same way. In a busy system nearly all events take one of a few
 * ways, and differ only in their keys, bodies and times. If the first with some `Outline` got to its ends, so did the
 * others, and only their time from end to end has to be worked out. Any other lifecycle is left to the judge.
 *
 * For example, a thousand orders go from `api` through `billing` to `shipping`, and one of them is delivered twice. That
 * makes two outlines, and so two judgements.
 *
 * Like its judge, this holds only until the ledger changes. Whatever a judge comes to read of a successful lifecycle's
 * steps must be a part of the outline, or rule one out.
 */
export class Precedents {
  /** How much it has done so far, in judgements. */
  work = 0;
  readonly #judge: Judge;
  readonly #outline: Outline;
  readonly #byHash = new Map<number, Precedent[]>();
  #missesOverHits: number;

  constructor(judge: Judge) {
    const { ledger, system } = judge.context;
    const { final, cutoffMs, followedMs, settledMs, knowsBindings = false } = system;
    this.#judge = judge;
    this.#outline = ledger.newOutline(
      (route) => ledger.topology.routingOf(route, afterAllChanges, knowsBindings).steadyFromMs,
    );
    // With any of these, an outcome also depends on the event's key, or on when it began.
    this.#missesOverHits = (final ?? cutoffMs ?? followedMs ?? settledMs) === undefined ? 0 : Infinity;
  }

  /** Undefined if the lifecycle has to be judged by itself. */
  arrivalOf(key: string): Arrival | undefined {
    const outline = this.#outline;
    if (this.#missesOverHits > maxMissesOverHits || !outline.read(key)) return undefined;
    this.work += 1 / outlinesPerJudgement;
    const { ruling } = this.#precedentFor(key);
    if (!ruling) return undefined;
    let startMs = Infinity;
    for (const index of ruling.firsts) startMs = Math.min(startMs, outline.startOf(index));
    const elapsedMs = elapsedMsUntil(ruling.handled, outline.endOf, startMs);
    return {
      outcome:
        ruling.outcome.class === 'succeeded'
          ? { ...ruling.outcome, late: isLate(elapsedMs, this.#judge.context.rules), elapsedMs }
          : { ...ruling.outcome, elapsedMs },
      receipts: ruling.receipts,
      stepCount: outline.stepCount,
    };
  }

  /** Call this when the judge's norms have changed. */
  clear(): void {
    this.#byHash.clear();
  }

  #precedentFor(key: string): Precedent {
    const outline = this.#outline;
    for (const precedent of this.#byHash.get(outline.hash) ?? []) {
      if (!isSame(precedent.codes, outline)) continue;
      this.#missesOverHits--;
      return precedent;
    }
    this.#missesOverHits++;
    this.work++;
    const precedent = { codes: outline.codes.slice(0, outline.length), ruling: this.#rule(key) };
    entryOf(this.#byHash, outline.hash, () => []).push(precedent);
    return precedent;
  }

  #rule(key: string): Ruling | undefined {
    const [{ context }, outline] = [this.#judge, this.#outline];
    const judgement = this.#judge.judgementOf(key);
    if (!judgement || !restsOnOutline(judgement, context)) return undefined;
    return {
      outcome: judgement.outcome,
      receipts: receiptsOf(judgement, context),
      firsts: judgement.source.firsts.map((step) => outline.indexOf(step)),
      handled: judgement.handled.map((steps) => steps.map((step) => outline.indexOf(step))),
    };
  }
}
