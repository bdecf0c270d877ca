import { faultKind } from '../../schemas/observation.js';
import { causes, type Loss } from '../outcome.js';
import { type Delivery, has, isConsumed } from '../fold/steps.js';
import type { JudgingContext } from '../context/judging-context.js';
import type { Trail } from '../fold/trail.js';

/**
 * Finds a component on the way to `end` that acked a corrupted message, or a misrouted one that was not meant for it.
 * If a corrupted publish has no delivery under this key, its publisher is returned.
 */
export function whoAccepted(trail: Trail, context: JudgingContext, end: string): string | undefined {
  const accepts = (delivery: Delivery): boolean =>
    isConsumed(delivery) && !has(delivery, 'withheld') && context.reaches(delivery.component, end);
  for (const step of trail.steps) {
    if (!has(step, 'tampered') && faultKind(step.fault) !== causes.misroute) continue;
    const message = step.type === 'publish' ? step.id : step.message;
    const copies =
      step.type === 'delivery' && has(step, 'tampered')
        ? [step]
        : trail.deliveries.filter((other) => other.message === message);
    // The corrupted message has no delivery under this key. If its key was damaged, it went on as part of another
    // lifecycle.
    if (copies.length === 0 && has(step, 'tampered')) return step.component;
    const meant =
      step.type === 'delivery'
        ? [step.component]
        : context.queuesOf(step).flatMap((queue) => context.consumersAfter(queue, step.routingKey));
    const taker = copies.find(
      (copy) => accepts(copy) && (has(step, 'tampered') || !meant.includes(copy.component)),
    );
    if (taker) return taker.component;
  }
  return undefined;
}

/** The ways in which a program may react to a corrupted message. */
const reactions = new Set<string>([
  causes.silent,
  causes.threw,
  causes.rejected,
  causes.parked,
  causes.givenUp,
  causes.invalid,
  causes.notStored,
  causes.crash,
  causes.noConsumer,
  causes.unexplained,
]);

/** Blames the `corrupt` fault for a loss that is a reaction to it, at the corrupted step or downstream of it. */
export function withCorruption(loss: Loss, trail: Trail, context: JudgingContext): Loss {
  const isBehind = trail.steps.some(
    (step) =>
      has(step, 'tampered') && [loss.from, loss.to].some((name) => context.reaches(step.component, name)),
  );
  return isBehind && reactions.has(loss.cause) ? { ...loss, cause: causes.corrupt } : loss;
}
