import { type Publish, startOf, type TrailStep } from '../fold/steps.js';
import type { Judgement } from '../judge/judge.js';
import { doubts, isAtGuessedEnd, type Outcome } from '../outcome.js';

/** Two publishes of one body are taken for a first try and a resend only if there was such a pause between them. */
const leastPauseMs = 1000;
/** Judged as a whole, two tries look like two events with one key, or like two parts of which one went missing. */
const causesOfResends: ReadonlySet<string> = new Set([doubts.repeated, doubts.swallowed, doubts.partial]);

/**
 * When each resend began. Any component may send it, to any hop. There are none if a later publish that no delivery
 * caused has a body which the event has not had, since that may be another event.
 */
function resendTimes({ trail }: Judgement): number[] {
  const [first, ...later] = trail.publishes
    .filter((publish) => trail.causesOf(publish).length === 0)
    .sort((a, b) => startOf(a) - startOf(b));
  // A copy of a later message stands for the whole event only if its sender had sent no other, or it could be one part.
  const isWhole = (original: Publish): boolean =>
    trail.publishes.every(
      (other) => other.component !== original.component || other.digest === original.digest,
    );
  const isRepeat = (publish: Publish): boolean =>
    trail.publishes.some(
      (other) => other.digest === publish.digest && startOf(other) < startOf(publish) && isWhole(other),
    );
  if (!first || !later.every(isRepeat)) return [];
  const times = [first, ...later].map(startOf);
  return times.filter((timeMs, index) => timeMs - (times[index - 1] ?? Infinity) >= leastPauseMs);
}

function outcomeOfAll(outcomes: readonly Outcome[]): Outcome | undefined {
  const [first, ...further] = outcomes.filter((outcome) => outcome.class === 'succeeded');
  if (first) {
    const duplicated = first.duplicated || further.some(({ filtered }) => !filtered);
    return { ...first, duplicated, recovered: first.recovered || first !== outcomes[0] };
  }
  return outcomes.find(isAtGuessedEnd) ?? outcomes.at(-1);
}

/**
 * The judgement of an event that has been sent again unchanged, as an operator does with the lost ones. Each try is
 * judged by itself. The event has succeeded if one of them has, and otherwise it fared as the last did.
 */
export function withResends(
  whole: Judgement,
  judgementOf: (steps: TrailStep[]) => Judgement | undefined,
): Judgement {
  if (whole.outcome.class !== 'unknown' || !causesOfResends.has(whole.outcome.loss.cause)) return whole;
  // A step on another machine may seem to come a little before the publish that caused it.
  const bounds = [-Infinity, ...resendTimes(whole).map((timeMs) => timeMs - leastPauseMs / 2)];
  if (bounds.length === 1) return whole;
  const tries = bounds.flatMap((fromMs, index) => {
    const isOfTry = (step: TrailStep): boolean =>
      startOf(step) >= fromMs && startOf(step) < (bounds[index + 1] ?? Infinity);
    return judgementOf(whole.trail.steps.filter(isOfTry))?.outcome ?? [];
  });
  return { ...whole, outcome: outcomeOfAll(tries) ?? whole.outcome };
}
