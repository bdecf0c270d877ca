import { destinationsOf } from '../context/destinations.js';
import { handlingOf, isAt, isUndecidedAt, wasMoved } from '../context/handling.js';
import { causes, doubts } from '../outcome.js';
import {
  type Delivery,
  has,
  isConsumed,
  mayHaveSentUnseen,
  type Publish,
  wasDropped,
} from '../fold/steps.js';
import { lostBeforeProxy } from './at-failed-node.js';
import { inside, interruptionOfOutput, type Stop } from './stop.js';
import type { JudgingContext } from '../context/judging-context.js';
import type { Trail } from '../fold/trail.js';

/**
 * Finds each delivery that a component took, or still holds, and did not pass on towards the end being judged.
 * `servesGoal` says whether a component leads to that end.
 */
export function componentStops(
  trail: Trail,
  context: JudgingContext,
  servesGoal: (component: string) => boolean,
): Stop[] {
  const receiversOf = (publish: Publish): string[] => [
    ...trail.deliveriesOf(publish).map((delivery) => delivery.component),
    ...destinationsOf(publish, trail, context).flatMap((queue) =>
      context.consumersAfter(queue, publish.routingKey),
    ),
  ];

  return trail.deliveries.flatMap((delivery): Stop[] => {
    const { component } = delivery;
    const isHeld = !delivery.settled && delivery.incarnation.ending === undefined;
    if (wasDropped(delivery) || (!isConsumed(delivery) && !isHeld)) return [];

    const handling = handlingOf(delivery, context);
    const receivers = [
      ...trail.publishesBeside(delivery).flatMap(receiversOf),
      ...trail.receiversBeside(delivery),
    ];
    if (!receivers.some(servesGoal)) {
      if (handling === 'working') return [inside(component, 'open', doubts.held)];
      return [
        allowedStop(delivery, trail, context) ??
          (losesTrack(delivery, context)
            ? inside(component, 'open', doubts.keyless)
            : brokenStop(delivery, context)),
      ];
    }
    const passedOver = [...(context.ledger.flow.next.get(component) ?? [])].filter(
      (next) => servesGoal(next) && !receivers.includes(next),
    );
    if (passedOver.length === 0) return [];
    const stop =
      handling === 'working' ? inside(component, 'open', doubts.held) : brokenStop(delivery, context);
    return passedOver.sort().map((deprived) => ({ ...stop, deprived }));
  });
}

/** Whether the component does publish, but we cannot tell for which events. Its silence on one then proves nothing. */
function losesTrack(delivery: Delivery, context: JudgingContext): boolean {
  const { component } = delivery;
  const { keylessSenders, senders, tangled } = context.ledger.flow;
  if (context.ends.flat().some((place) => place.component === component)) return false;
  if (has(delivery, 'wire')) return keylessSenders.has(component) && !senders.has(component);
  return context.rules.key === null && tangled.has(component) && delivery.handler === 'finished';
}

/** The stop for a delivery that `mayEndAt` allows to end here, or may allow. Undefined if it does not. */
function allowedStop(delivery: Delivery, trail: Trail, context: JudgingContext): Stop | undefined {
  const { mayEndAt } = context.rules;
  const { component } = delivery;
  if (!isAt(delivery, mayEndAt)) {
    return isUndecidedAt(delivery, mayEndAt) ? inside(component, 'open', doubts.undecided) : undefined;
  }
  if (has(delivery, 'withheld') || wasMoved(delivery, mayEndAt, trail, context)) return undefined;
  // Only a `where` shows that this very event was meant to stop. Without one, it may have been in a batch that died.
  const isNamed = isAt(
    delivery,
    mayEndAt.filter((place) => place.where),
  );
  // If the component tried to pass the event on and the publish reached no queue, it did not filter the event.
  const wentNowhere = (publish: Publish): boolean =>
    publish.returned || publish.refused || destinationsOf(publish, trail, context).length === 0;
  if (!isNamed && trail.publishesOf(delivery).some(wentNowhere)) return undefined;
  const isOpaque = context.ledger.flow.mayKeepInMemory(component) || has(delivery, 'wire');
  const mayHaveBeenKept = !isNamed && isOpaque && interruptionOfOutput(delivery) !== undefined;
  return handlingOf(delivery, context) === 'done' && !mayHaveBeenKept
    ? inside(component, 'filtered', '')
    : inside(component, 'open', doubts.unproven);
}

/** The stop for a delivery that the component took, and of which nothing more was seen. */
function brokenStop(delivery: Delivery, context: JudgingContext): Stop {
  const { handler, component } = delivery;
  if (handler === 'threw') return inside(component, 'broken', causes.threw);
  const mayHaveKeptIt =
    context.ledger.flow.mayKeepInMemory(component) || context.rules.earlyAckers.includes(component);
  // The proxy cannot see the handler. So after an auto-ack, or an ack close to a break, the work may have been cut short.
  const isAutoAcked = has(delivery, 'wire') && has(delivery, 'autoAck');
  const wasSeenToFinish = handler && !mayHaveKeptIt && !isAutoAcked && !mayHaveSentUnseen(delivery);
  if (wasSeenToFinish) return inside(component, 'broken', causes.silent);

  const cause = interruptionOfOutput(delivery) ?? causes.silent;
  const isPublishLost = cause === causes.connectionLost && !mayHaveKeptIt && !isAutoAcked;
  const atNode = isPublishLost ? lostBeforeProxy(delivery, context) : undefined;
  return { ...inside(component, 'broken', cause), ...atNode };
}
