import type { Publish } from '../fold/steps.js';
import type { JudgingContext } from './judging-context.js';
import { isErrorName, isWaitingName } from './queue-facts.js';
import type { Trail } from '../fold/trail.js';

const holdsAny = (queue: string, context: JudgingContext): boolean =>
  context.system.queues?.get(queue)?.depth !== 0;

/**
 * The queues that the message may or may not have reached, where neither the routing model nor a delivery settles it.
 */
export function candidatesOf(publish: Publish, trail: Trail, context: JudgingContext): string[] {
  const { maybe, picksOne } = context.routingOf(publish);
  if (maybe.length === 0) return maybe;
  const delivered = trail.deliveriesOf(publish).map(({ queue }) => queue);
  const isPicked = picksOne && maybe.some((queue) => delivered.includes(queue));
  return isPicked ? [] : maybe.filter((queue) => !delivered.includes(queue));
}

/** The queues that a message went to, or most likely did. An error queue is included only if that is certain. */
export function destinationsOf(publish: Publish, trail: Trail, context: JudgingContext): string[] {
  const { sure, maybe, missed, picksOne } = context.routingOf(publish);
  if (maybe.length + missed.length === 0) return sure;
  const deliveries = trail.deliveriesOf(publish);
  const shown = [...maybe, ...missed].filter((name) => deliveries.some(({ queue }) => queue === name));
  const candidates = candidatesOf(publish, trail, context);
  const harmless = (queues: string[]): string[] => queues.filter((queue) => !context.isErrorQueue(queue));
  const holding = candidates.filter((queue) => holdsAny(queue, context));
  if (deliveries.length > 0 && !picksOne) return [...sure, ...shown, ...harmless(holding)];
  // A hash exchange put the message in one of the candidates. If nobody got it and only error queues are filled, it is
  // there.
  const isInErrorQueue = picksOne && holding.length > 0 && harmless(holding).length === 0;
  if (isInErrorQueue && sure.length === 0 && deliveries.length === 0) return holding;
  const likeliest = harmless(holding).length > 0 ? harmless(holding) : harmless(candidates);
  return [...sure, ...shown, ...likeliest];
}

/** Whether the message reached no queue, though at another time in the run its route led to an error or retry queue. */
function missedAMove(publish: Publish, context: JudgingContext): boolean {
  if (context.queuesOf(publish).length > 0) return false;
  const { exchange, routingKey, envelope } = publish;
  return context
    .queuesOf({ exchange, routingKey, envelope })
    .some((queue) => context.isErrorQueue(queue) || context.isDelayQueue(queue));
}

/** Whether we know of no queue for the message and nobody got it, on a broker that may have bindings we cannot see. */
function hasUnknownBindings(publish: Publish, trail: Trail, context: JudgingContext): boolean {
  if (context.system.knowsBindings || publish.returned) return false;
  return context.queuesOf(publish).length === 0 && trail.deliveriesOf(publish).length === 0;
}

/** Whether a publish could be a move to an error or retry queue, though we can't be sure. */
export function mayBeAMove(publish: Publish, trail: Trail, context: JudgingContext): boolean {
  const { parked } = context.rules;
  if (hasUnknownBindings(publish, trail, context)) {
    const route = `${publish.exchange} ${publish.routingKey}`;
    // No depth was read for a pattern with wildcards, so such a pattern always counts as filled.
    const isFilled = (pattern: string): boolean => holdsAny(pattern, context);
    return isWaitingName(route) || (parked ? parked.some(isFilled) : isErrorName(route));
  }
  const mayHoldIt = (queue: string): boolean => context.isErrorQueue(queue) && holdsAny(queue, context);
  if (candidatesOf(publish, trail, context).some(mayHoldIt) || missedAMove(publish, context)) return true;
  // A queue with an error's name that has a reader may be an error queue, or may carry ordinary events such as declined
  // payments. It raises a doubt unless the scenario lists its readers as ends.
  const isExpected = (name: string): boolean =>
    [...context.ends.flat(), ...context.rules.mayEndAt].some((end) => end.component === name);
  return (
    !parked &&
    destinationsOf(publish, trail, context).some(
      (queue) => isErrorName(queue) && !context.consumersAfter(queue, publish.routingKey).every(isExpected),
    )
  );
}
