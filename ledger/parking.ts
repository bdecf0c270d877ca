import { destinationsOf } from './destinations.js';
import { handlingOf, isAt } from './handling.js';
import { has, type Step } from './steps.js';
import type { Survey } from './survey.js';
import type { Trail } from './trail.js';

/** The component that put the event in an error queue, unless it was taken out of there and finished. */
export function whoParked(trail: Trail, survey: Survey): string | undefined {
  const finishes = (step: Step): boolean =>
    trail
      .deliveriesAfter(step)
      .some((later) => isAt(later, survey.ends.flat()) && handlingOf(later, survey) === 'done');

  const isLeftIn = (queues: string[], message: string): boolean =>
    queues.some((queue) => {
      if (!survey.isParking(queue)) return false;
      const taken = trail.deliveries.filter((other) => other.message === message && other.queue === queue);
      return taken.length > 0 ? !taken.some(finishes) : survey.scene.queues?.get(queue)?.depth !== 0;
    });

  const movers = trail.publishes.filter(
    (publish) =>
      !has(publish, 'withheld') &&
      !publish.refused &&
      isLeftIn(destinationsOf(publish, trail, survey), publish.id),
  );
  const rejecters = trail.deliveries.filter(({ settled, queue, routingKey, message }) => {
    const route = survey.ledger.topology.deadLetterRoute(queue, routingKey);
    return settled === 'rejected' && route && isLeftIn(survey.queuesOf(route), message);
  });
  // A policy, or an expiry, takes a message there with no step of ours to show it.
  const found = trail.deliveries.filter(
    (delivery) => survey.isParking(delivery.queue) && !finishes(delivery),
  );
  const [first] = [...movers, ...rejecters].map((step) => step.component).sort();
  return first ?? found.map((delivery) => delivery.from || delivery.component).sort()[0];
}
