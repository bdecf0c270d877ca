import type { Publish } from './steps.js';
import { isErrorName, isWaitingName, type Survey } from './survey.js';
import type { Trail } from './trail.js';

/** Where a headers or hash exchange may have put a message that nobody got: in those of its queues that hold something. */
function candidatesOf(publish: Publish, survey: Survey): string[] {
  return survey.queuesOf(publish).filter((queue) => survey.scene.queues?.get(queue)?.depth !== 0);
}

/** The queues that a message went to. An error queue is among them only if that is sure. */
export function destinationsOf(publish: Publish, trail: Trail, survey: Survey): string[] {
  if (survey.ledger.topology.isPredictable(publish)) return survey.queuesOf(publish);
  const delivered = trail.deliveriesOf(publish).map((delivery) => delivery.queue);
  if (delivered.length > 0) return delivered;
  const candidates = candidatesOf(publish, survey);
  const harmless = (queues: string[]): string[] => queues.filter((queue) => !survey.isParking(queue));
  if (candidates.length === 0) return harmless(survey.queuesOf(publish));
  return harmless(candidates).length > 0 ? harmless(candidates) : candidates;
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
    const mayHoldIt = (pattern: string): boolean => survey.scene.queues?.get(pattern)?.depth !== 0;
    return isWaitingName(route) || (parked ? parked.some(mayHoldIt) : isErrorName(route));
  }
  const isUnseen = !survey.ledger.topology.isPredictable(publish) && trail.deliveriesOf(publish).length === 0;
  if (isUnseen && candidatesOf(publish, survey).some((queue) => survey.isParking(queue))) return true;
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
