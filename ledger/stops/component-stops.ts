import { destinationsOf } from '../context/destinations.js';
import { handlingOf, isAt, isUndecidedAt, wasMoved } from '../context/handling.js';
import { causes, doubts } from '../outcome.js';
import { type Delivery, has, isConsumed, type Publish, wasDropped } from '../fold/steps.js';
import { inside, interruptionAfter, type Stop } from './stop.js';
import type { JudgingContext } from '../context/judging-context.js';
import type { Trail } from '../fold/trail.js';

/** Finds each delivery that a component took, or still holds, and did not pass on towards the goal. */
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
            : inside(component, 'broken', whyItStopped(delivery, context))),
      ];
    }
    const passedOver = [...(context.ledger.flow.next.get(component) ?? [])].filter(
      (next) => servesGoal(next) && !receivers.includes(next),
    );
    const [state, cause] =
      handling === 'working'
        ? (['open', doubts.held] as const)
        : (['broken', whyItStopped(delivery, context)] as const);
    return passedOver.sort().map((starves) => ({ ...inside(component, state, cause), starves }));
  });
}

/** The component does send, but we can't tell for which events. */
function losesTrack(delivery: Delivery, context: JudgingContext): boolean {
  const { component } = delivery;
  const { keylessSenders, senders, tangled } = context.ledger.flow;
  if (context.ends.flat().some((place) => place.component === component)) return false;
  if (has(delivery, 'wire')) return keylessSenders.has(component) && !senders.has(component);
  return context.rules.key === null && tangled.has(component) && delivery.handler === 'finished';
}

function allowedStop(delivery: Delivery, trail: Trail, context: JudgingContext): Stop | undefined {
  const { mayEndAt } = context.rules;
  const { component } = delivery;
  if (!isAt(delivery, mayEndAt)) {
    return isUndecidedAt(delivery, mayEndAt) ? inside(component, 'open', doubts.undecided) : undefined;
  }
  if (has(delivery, 'withheld') || wasMoved(delivery, mayEndAt, trail, context)) return undefined;
  // With no `where`, nothing says that this event was meant to stop, and not waiting in a batch that died.
  const isNamed = isAt(
    delivery,
    mayEndAt.filter((place) => place.where),
  );
  // It was meant to go on, and was sent nowhere.
  const wentAstray = (publish: Publish): boolean =>
    publish.returned || publish.refused || destinationsOf(publish, trail, context).length === 0;
  if (!isNamed && trail.publishesOf(delivery).some(wentAstray)) return undefined;
  const isOpaque = context.ledger.flow.holds(component) || has(delivery, 'wire');
  const mayHaveBeenKept =
    !isNamed && isOpaque && interruptionAfter(delivery.incarnation, delivery.number) !== undefined;
  return handlingOf(delivery, context) === 'done' && !mayHaveBeenKept
    ? inside(component, 'filtered', '')
    : inside(component, 'open', doubts.unproven);
}

function whyItStopped(delivery: Delivery, context: JudgingContext): string {
  const { incarnation, handler, component } = delivery;
  if (handler === 'threw') return causes.threw;
  const mayHaveKeptIt = context.ledger.flow.holds(component) || context.rules.earlyAckers.includes(component);
  // The proxy sees no handler, so it takes an ack that came just before the mishap for work cut short.
  const mayBeUnfinished =
    has(delivery, 'wire') && (has(delivery, 'autoAck') || incarnation.brokeSoonAfter(delivery));
  const wasSeenToFinish = handler && !mayHaveKeptIt && !mayBeUnfinished;
  return (wasSeenToFinish ? undefined : interruptionAfter(incarnation, delivery.number)) ?? causes.silent;
}
