import type { Publish } from './steps.js';
import { isErrorName, isWaitingName, type Survey } from './survey.js';
import type { Trail } from './trail.js';

const holdsAny = (queue: string, survey: Survey): boolean => survey.scene.queues?.get(queue)?.depth !== 0;

/** The queues that the model can't rule in or out, and that no delivery has settled. */
export function candidatesOf(publish: Publish, trail: Trail, survey: Survey): string[] {
  const { maybe, picksOne } = survey.routingOf(publish);
  if (maybe.length === 0) return maybe;
  const delivered = trail.deliveriesOf(publish).map(({ queue }) => queue);
  const isPicked = picksOne && maybe.some((queue) => delivered.includes(queue));
  return isPicked ? [] : maybe.filter((queue) => !delivered.includes(queue));
}

/** The queues that a message went to. An error queue is among them only if that is sure. */
export function destinationsOf(publish: Publish, trail: Trail, survey: Survey): string[] {
  const { sure, maybe, missed, picksOne } = survey.routingOf(publish);
  if (maybe.length + missed.length === 0) return sure;
  const deliveries = trail.deliveriesOf(publish);
  const shown = [...maybe, ...missed].filter((name) => deliveries.some(({ queue }) => queue === name));
  const candidates = candidatesOf(publish, trail, survey);
  const harmless = (queues: string[]): string[] => queues.filter((queue) => !survey.isParking(queue));
  const holding = candidates.filter((queue) => holdsAny(queue, survey));
  if (deliveries.length > 0 && !picksOne) return [...sure, ...shown, ...harmless(holding)];
  // A hash put it in one of them, nobody got it, and only error queues hold anything.
  const isCornered = picksOne && holding.length > 0 && harmless(holding).length === 0;
  if (isCornered && sure.length === 0 && deliveries.length === 0) return holding;
  const likeliest = harmless(holding).length > 0 ? harmless(holding) : harmless(candidates);
  return [...sure, ...shown, ...likeliest];
}

/** It went nowhere, since the binding of an error or retry queue was removed while events were flowing. */
function missedAMove(publish: Publish, survey: Survey): boolean {
  if (survey.queuesOf(publish).length > 0) return false;
  const { exchange, routingKey, envelope } = publish;
  return survey
    .queuesOf({ exchange, routingKey, envelope })
    .some((queue) => survey.isParking(queue) || survey.isWaitingRoom(queue));
}

/** It went to an exchange that was bound where no adapter saw it, and nobody has got it. */
function isOffTheMap(publish: Publish, trail: Trail, survey: Survey): boolean {
  if (survey.scene.knowsBindings || publish.returned) return false;
  return survey.queuesOf(publish).length === 0 && trail.deliveriesOf(publish).length === 0;
}

/** Whether a publish could be a move to an error or retry queue, though we can't be sure. */
export function mayBeAMove(publish: Publish, trail: Trail, survey: Survey): boolean {
  const { parked } = survey.rules;
  if (isOffTheMap(publish, trail, survey)) {
    const route = `${publish.exchange} ${publish.routingKey}`;
    // A pattern with wildcards is not among the queues that were looked at.
    const isFilled = (pattern: string): boolean => holdsAny(pattern, survey);
    return isWaitingName(route) || (parked ? parked.some(isFilled) : isErrorName(route));
  }
  const mayHoldIt = (queue: string): boolean => survey.isParking(queue) && holdsAny(queue, survey);
  if (candidatesOf(publish, trail, survey).some(mayHoldIt) || missedAMove(publish, survey)) return true;
  // An error queue that has a reader looks just like news of a failure, such as a declined payment.
  const isExpected = (name: string): boolean =>
    [...survey.ends.flat(), ...survey.rules.mayEndAt].some((end) => end.component === name);
  return (
    !parked &&
    destinationsOf(publish, trail, survey).some(
      (queue) => isErrorName(queue) && !survey.consumersAfter(queue, publish.routingKey).every(isExpected),
    )
  );
}
