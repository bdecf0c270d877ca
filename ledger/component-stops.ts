import { destinationsOf } from './destinations.js';
import { handlingOf, isAt, isUndecidedAt, wasMoved } from './handling.js';
import { causes, doubts } from './outcome.js';
import { type Delivery, has, isConsumed, type Publish, wasDropped } from './steps.js';
import { inside, mishapAfter, type Stop } from './stop.js';
import type { Survey } from './survey.js';
import type { Trail } from './trail.js';

/** Finds each delivery that a component took, or still holds, and did not pass on towards the goal. */
export function componentStops(
  trail: Trail,
  survey: Survey,
  servesGoal: (component: string) => boolean,
): Stop[] {
  const receiversOf = (publish: Publish): string[] => [
    ...trail.deliveriesOf(publish).map((delivery) => delivery.component),
    ...destinationsOf(publish, trail, survey).flatMap((queue) =>
      survey.consumersAfter(queue, publish.routingKey),
    ),
  ];

  return trail.deliveries.flatMap((delivery): Stop[] => {
    const { component } = delivery;
    const isHeld = !delivery.settled && delivery.incarnation.ending === undefined;
    if (wasDropped(delivery) || (!isConsumed(delivery) && !isHeld)) return [];

    const handling = handlingOf(delivery, survey);
    const receivers = [
      ...trail.publishesBeside(delivery).flatMap(receiversOf),
      ...trail.receiversBeside(delivery),
    ];
    if (!receivers.some(servesGoal)) {
      if (handling === 'working') return [inside(component, 'open', doubts.held)];
      return [
        allowedStop(delivery, trail, survey) ??
          (losesTrack(delivery, survey)
            ? inside(component, 'open', doubts.keyless)
            : inside(component, 'broken', whyItStopped(delivery, survey))),
      ];
    }
    const passedOver = [...(survey.ledger.flow.next.get(component) ?? [])].filter(
      (next) => servesGoal(next) && !receivers.includes(next),
    );
    const [state, cause] =
      handling === 'working'
        ? (['open', doubts.held] as const)
        : (['broken', whyItStopped(delivery, survey)] as const);
    return passedOver.sort().map((starves) => ({ ...inside(component, state, cause), starves }));
  });
}

/** The component does send, but we can't tell for which events. */
function losesTrack(delivery: Delivery, survey: Survey): boolean {
  const { component } = delivery;
  const { keylessSenders, senders, tangled } = survey.ledger.flow;
  if (survey.ends.flat().some((place) => place.component === component)) return false;
  if (has(delivery, 'wire')) return keylessSenders.has(component) && !senders.has(component);
  return survey.rules.key === null && tangled.has(component) && delivery.handler === 'finished';
}

function allowedStop(delivery: Delivery, trail: Trail, survey: Survey): Stop | undefined {
  const { mayEndAt } = survey.rules;
  const { component } = delivery;
  if (!isAt(delivery, mayEndAt)) {
    return isUndecidedAt(delivery, mayEndAt) ? inside(component, 'open', doubts.undecided) : undefined;
  }
  if (has(delivery, 'withheld') || wasMoved(delivery, mayEndAt, trail, survey)) return undefined;
  // With no `where`, nothing says that this event was meant to stop, and not waiting in a batch that died.
  const isNamed = isAt(
    delivery,
    mayEndAt.filter((place) => place.where),
  );
  // It was meant to go on, and was sent nowhere.
  const wentAstray = (publish: Publish): boolean =>
    publish.returned || publish.refused || destinationsOf(publish, trail, survey).length === 0;
  if (!isNamed && trail.publishesOf(delivery).some(wentAstray)) return undefined;
  const isOpaque = survey.ledger.flow.holds(component) || has(delivery, 'wire');
  const mayHaveBeenKept =
    !isNamed && isOpaque && mishapAfter(delivery.incarnation, delivery.number) !== undefined;
  return handlingOf(delivery, survey) === 'done' && !mayHaveBeenKept
    ? inside(component, 'filtered', '')
    : inside(component, 'open', doubts.unproven);
}

function whyItStopped(delivery: Delivery, survey: Survey): string {
  const { incarnation, handler, component } = delivery;
  if (handler === 'threw') return causes.threw;
  const mayHaveKeptIt = survey.ledger.flow.holds(component) || survey.rules.earlyAckers.includes(component);
  // The proxy sees no handler, so it takes an ack that came just before the mishap for work cut short.
  const mayBeUnfinished =
    has(delivery, 'wire') && (has(delivery, 'autoAck') || incarnation.brokeSoonAfter(delivery));
  const wasSeenToFinish = handler && !mayHaveKeptIt && !mayBeUnfinished;
  return (wasSeenToFinish ? undefined : mishapAfter(incarnation, delivery.number)) ?? causes.silent;
}
