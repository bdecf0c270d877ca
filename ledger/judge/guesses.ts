import { isAt } from '../context/handling.js';
import type { JudgingContext, StatedPlace } from '../context/judging-context.js';
import { type Delivery, isConsumed } from '../fold/steps.js';
import type { Trail } from '../fold/trail.js';
import { doubts, type Outcome } from '../outcome.js';
import type { EndResult } from './end-result.js';

const isGuess = (place: StatedPlace): boolean => place.isGuess === true;

const isAtAccepted = (delivery: Delivery, places: readonly StatedPlace[]): boolean =>
  places.some((place) => !isGuess(place) && isAt(delivery, [place]));

/** The component at which only a guess in `mayEndAt` lets the event, or a part of it, stop. */
function guessedFilter(isFiltered: boolean, trail: Trail, context: JudgingContext): string | undefined {
  const { mayEndAt } = context.rules;
  if (!mayEndAt.some(isGuess)) return undefined;
  const hasStopped = (delivery: Delivery): boolean =>
    isFiltered ||
    (isConsumed(delivery) &&
      trail.publishesOf(delivery).length === 0 &&
      !isAt(delivery, context.ends.flat()));
  return trail.deliveries.find(
    (delivery) => isAt(delivery, mayEndAt) && !isAtAccepted(delivery, mayEndAt) && hasStopped(delivery),
  )?.component;
}

/** The component that meets an entry of `endsAt` only as a guessed alternative. */
function guessedAlternative(entries: readonly EndResult[], context: JudgingContext): string | undefined {
  for (const [index, { handled, stop }] of entries.entries()) {
    const places = context.rules.endsAt[index] ?? [];
    const guess = stop ? undefined : places.find(isGuess);
    if (guess && !handled.some((delivery) => isAtAccepted(delivery, places)))
      return (handled[0] ?? guess).component;
  }
  return undefined;
}

/**
 * Turns a success into a doubt if it rests on a line that is marked as a guess. `discover` can't tell a filter from a bug
 * that drops one kind of event, nor routing from a branch that is cut off. Only the user can, by accepting that line.
 */
export function withGuesses(
  outcome: Outcome,
  trail: Trail,
  entries: readonly EndResult[],
  context: JudgingContext,
): Outcome {
  if (outcome.class !== 'succeeded') return outcome;
  const end = guessedFilter(outcome.filtered, trail, context) ?? guessedAlternative(entries, context);
  if (end === undefined) return outcome;
  const detail = 'Only a line of the scenario with guess: true lets it end there.';
  const loss = { from: end, to: end, cause: doubts.guessedEnd, detail };
  return { class: 'unknown', loss, elapsedMs: outcome.elapsedMs };
}
