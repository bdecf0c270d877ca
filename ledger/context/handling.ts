import type { Place } from '../../schemas/generated.js';
import { destinationsOf } from './destinations.js';
import type { Incarnation } from '../fold/incarnation.js';
import { type Delivery, has, isConsumed, type Publish } from '../fold/steps.js';
import type { JudgingContext } from './judging-context.js';
import type { Trail } from '../fold/trail.js';

/** Whether the component did its work on a delivery. */
export type Handling = 'done' | 'working' | 'unproven' | 'not done';

/**
 * Whether the delivery is at one of these places: its component matches, and so does the place's `where` if it has one.
 */
export function isAt(delivery: Delivery, places: readonly Place[]): boolean {
  return places.some(
    ({ component, where, bit }) =>
      component === delivery.component && (!where || delivery.matches & (1 << bit)),
  );
}

/** Whether the delivery might be at one of these places, but the place's `where` could not be evaluated for it. */
export function isUndecidedAt(delivery: Delivery, places: readonly Place[]): boolean {
  return places.some(
    ({ component, where, bit }) =>
      component === delivery.component && where && delivery.undecided & (1 << bit),
  );
}

/** Whether the delivery's ack, and even its handler's return, may have come before the work was done. */
export function provesOnlyReceipt(delivery: Delivery, context: JudgingContext): boolean {
  if (context.rules.earlyAckers.includes(delivery.component)) return true;
  return has(delivery, 'autoAck') && !has(delivery, 'waited');
}

/**
 * Whether a process may have stopped before it did all the work that it had taken by this observation. Behind the proxy,
 * the processes of one machine are one incarnation, so the death of one may show only as a break.
 */
export function wasInterrupted(
  incarnation: Incarnation,
  number: number,
  isWire: boolean,
  context: JudgingContext,
): boolean {
  if (!context.isAlive(incarnation) && incarnation.ending !== 'clean') return true;
  if (incarnation.isStalled && incarnation.ending === undefined) return true;
  return isWire && incarnation.breakAfter(number) !== undefined;
}

/**
 * Whether an end's ack stands for finished work. An end that exited afterwards may have acked first and kept its work
 * in memory. We then trust the ack only if the scenario states `acks: late`, or the probe saw the handler wait for its
 * work. While the system runs there is no store to ask, and we doubt only the acks that are known to be early.
 */
export function ackProvesWork(delivery: Delivery, context: JudgingContext): boolean {
  const [{ incarnation, component, number }, { final }] = [delivery, context.system];
  if (!final)
    return (
      !provesOnlyReceipt(delivery, context) ||
      !wasInterrupted(incarnation, number, has(delivery, 'wire'), context)
    );
  // If the worker runs under its own supervisor, we do not see it exit. Its death then shows only as a socket that
  // ended.
  const hasHungUp = (): boolean =>
    incarnation.ending === undefined &&
    [...incarnation.severs].some(([at, { isHangUp }]) => isHangUp && at > number);
  if (!(incarnation.died || final.exited.has(incarnation.id) || hasHungUp())) return true;
  return has(delivery, 'waited') || (final.lateAckers.includes(component) && !has(delivery, 'autoAck'));
}

export function handlingOf(delivery: Delivery, context: JudgingContext): Handling {
  const { incarnation, settled, handler } = delivery;
  if (has(delivery, 'withheld') || settled === 'rejected' || settled === 'requeued') return 'not done';
  const isAlive = context.isAlive(incarnation);
  if (!isConsumed(delivery)) return isAlive && !settled ? 'working' : 'unproven';
  if (!handler) return isAlive ? 'working' : 'unproven';
  if (handler === 'threw') return 'unproven';
  // The handler published, and some of its observations are missing. It could have moved the event to an error queue.
  if (has(delivery, 'published') && !incarnation.seen.covers(delivery.number, delivery.lastNumber)) {
    return 'unproven';
  }
  // An auto-acked message may still have been in the socket when the connection broke.
  const wasCutOff =
    has(delivery, 'autoAck') &&
    has(delivery, 'wire') &&
    incarnation.breakAfter(delivery.number) !== undefined;
  const hadTime = (isAlive || incarnation.ending === 'clean') && !wasCutOff;
  return hadTime || !provesOnlyReceipt(delivery, context) ? 'done' : 'unproven';
}

/** Whether the handler only passed the message on to an error queue, or to be tried again. */
export function wasMoved(
  delivery: Delivery,
  places: readonly Place[],
  trail: Trail,
  context: JudgingContext,
): boolean {
  const movesIt = (publish: Publish): boolean => {
    const queues = destinationsOf(publish, trail, context);
    if (queues.some((queue) => context.isErrorQueue(queue))) return true;
    const back = trail
      .deliveriesAfter(publish)
      .filter(
        ({ queue, from, component }) =>
          queue === delivery.queue || (from === delivery.component && from === component),
      );
    // A message that came back is a retry only if it matches the same place. It could instead be the next task of a
    // chain.
    if (back.length > 0) return back.some((later) => isAt(later, places));
    const isUnseen = trail.deliveriesOf(publish).every((later) => !has(later, 'deadLettered'));
    return queues.some((queue) => {
      const ahead = context.queuesAfter(queue, publish.routingKey);
      // A policy that we cannot see may lead from a delay queue back to this one. We assume so until a delivery shows
      // otherwise.
      return (
        ahead.includes(delivery.queue) || (isUnseen && context.isDelayQueue(queue) && ahead.length === 1)
      );
    });
  };
  return trail.publishesOf(delivery).some(movesIt);
}
