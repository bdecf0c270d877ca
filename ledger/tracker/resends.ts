import { has, startOf, type TrailStep } from '../fold/steps.js';
import type { Judgement } from '../judge/judge.js';
import { doubts, isAtGuessedEnd, type Outcome } from '../outcome.js';

/** Two publishes of one body are taken for a first try and a resend only if there was such a pause between them. */
const leastPauseMs = 1000;

/** When each resend began. There are none if the source sent different bodies under the key. */
function resendTimes({ trail, source }: Judgement): number[] {
  const sent = trail.publishes.filter(
    (publish) => publish.component === source.component && (has(publish, 'root') || has(publish, 'wire')),
  );
  if (sent.some(({ digest }) => digest !== sent[0]?.digest)) return [];
  const times = sent.map(startOf).sort((a, b) => a - b);
  return times.filter((timeMs, index) => timeMs - (times[index - 1] ?? Infinity) >= leastPauseMs);
}

/**
 * The judgement of an event that its source has sent again unchanged, as an operator does with the lost ones. Each try
 * is judged by itself. The event has succeeded if one of them has, and otherwise it fared as the last did.
 */
export function withResends(
  whole: Judgement,
  judgementOf: (steps: TrailStep[]) => Judgement | undefined,
): Judgement {
  if (whole.outcome.class !== 'unknown' || whole.outcome.loss.cause !== doubts.repeated) return whole;
  // A step on another machine may seem to come a little before the publish that caused it.
  const bounds = [-Infinity, ...resendTimes(whole).map((timeMs) => timeMs - leastPauseMs / 2)];
  if (bounds.length === 1) return whole;
  const outcomes = bounds.flatMap((fromMs, index): Outcome | [] => {
    const isOfTry = (step: TrailStep): boolean =>
      startOf(step) >= fromMs && startOf(step) < (bounds[index + 1] ?? Infinity);
    return judgementOf(whole.trail.steps.filter(isOfTry))?.outcome ?? [];
  });
  const [first, ...further] = outcomes.filter((outcome) => outcome.class === 'succeeded');
  if (!first) return { ...whole, outcome: outcomes.find(isAtGuessedEnd) ?? outcomes.at(-1) ?? whole.outcome };
  const duplicated = first.duplicated || further.some(({ filtered }) => !filtered);
  return { ...whole, outcome: { ...first, duplicated, recovered: first.recovered || first !== outcomes[0] } };
}
