import { byText } from '../../base/sets.js';
import { quoted } from '../../base/text.js';
import { destinationsOf } from '../context/destinations.js';
import { handlingOf, isAt } from '../context/handling.js';
import { causes, type Loss } from '../outcome.js';
import { has, type TrailStep } from '../fold/steps.js';
import type { JudgingContext } from '../context/judging-context.js';
import type { Trail } from '../fold/trail.js';

/**
 * The loss for an event that was put in an error queue. Undefined if it was not, or if it was taken out again and
 * finished.
 */
export function parkingOf(trail: Trail, context: JudgingContext): Loss | undefined {
  const isError = (queue: string): boolean => context.isErrorQueue(queue);
  // Nearly every lifecycle comes near no error queue, and this is the quickest way to see that.
  const mayBeParked =
    trail.deliveries.some(({ queue, settled }) => settled === 'rejected' || isError(queue)) ||
    trail.publishes.some((publish) => destinationsOf(publish, trail, context).some(isError));
  if (!mayBeParked) return undefined;

  const finishes = (step: TrailStep): boolean =>
    trail
      .deliveriesAfter(step)
      .some((later) => isAt(later, context.ends.flat()) && handlingOf(later, context) === 'done');

  const leftIn = (queues: string[], message: string, component: string): Loss[] =>
    queues.flatMap((queue) => {
      if (!context.isErrorQueue(queue) || context.linkFrom('queue', queue) !== undefined) return [];
      const taken = trail.deliveries.filter((other) => other.message === message && other.queue === queue);
      const isLeft =
        taken.length > 0 ? !taken.some(finishes) : context.system.queues?.get(queue)?.depth !== 0;
      return isLeft ? [parkedBy(component, queue)] : [];
    });

  const moved = trail.publishes
    .filter((publish) => !has(publish, 'withheld') && !publish.refused && !publish.returned)
    .flatMap((publish) => leftIn(destinationsOf(publish, trail, context), publish.id, publish.component));
  const rejected = trail.deliveries.flatMap(({ settled, queue, routingKey, message, component }) => {
    const route = settled === 'rejected' && context.ledger.topology.deadLetterRoute(queue, routingKey);
    return route ? leftIn(context.routingOf(route).sure, message, component) : [];
  });
  // A policy or an expiry can move a message there unobserved. We then learn of it only from a delivery out of that
  // queue.
  const found = trail.deliveries
    .filter((delivery) => context.isErrorQueue(delivery.queue) && !finishes(delivery))
    .map(({ from, component, queue }) => parkedBy(from || component, queue));
  return firstOf([...moved, ...rejected]) ?? firstOf(found);
}

const parkedBy = (component: string, queue: string): Loss => ({
  from: component,
  to: component,
  cause: causes.parked,
  detail: `It was put in the error queue ${quoted(queue)}.`,
});

const firstOf = (losses: Loss[]): Loss | undefined => losses.sort((a, b) => byText(a.from, b.from))[0];
