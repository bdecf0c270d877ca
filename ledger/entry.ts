import type { Place } from '../schemas/generated.js';
import { mayBeAMove } from './destinations.js';
import { firstStop } from './first-stop.js';
import { type Handling, handlingOf, isAt, isUndecidedAt, wasMoved } from './handling.js';
import { causes, doubts } from './outcome.js';
import { Parts } from './parts.js';
import { type Delivery, has, isConsumed } from './steps.js';
import { inside, mishapAfter, type Stop } from './stop.js';
import type { Survey } from './survey.js';
import { whoAccepted } from './taint.js';
import type { Trail } from './trail.js';

/** How a lifecycle fared at one entry of `endsAt`. With no `stop`, the entry is met. */
export interface EntryResult {
  handled: Delivery[];
  retried: boolean;
  duplicated: boolean;
  stop?: Stop;
}

/** An answer to something that the end asked while handling the event. It is not the event itself. */
function isReply(delivery: Delivery, places: readonly Place[], trail: Trail): boolean {
  const isTheAsker = (step: Delivery): boolean => step.component === delivery.component && isAt(step, places);
  const askers = [...trail.ancestorsOf(delivery)]
    .filter((step) => step.type === 'delivery')
    .filter(isTheAsker);
  return (
    delivery.from !== delivery.component &&
    askers.length > 0 &&
    askers.every(({ queue }) => queue !== delivery.queue)
  );
}

/** This end does pass some events on, and its connection broke right after it acked this one. */
function mayHaveLostAMove(delivery: Delivery, trail: Trail, survey: Survey): boolean {
  if (!has(delivery, 'wire') || !survey.ledger.flow.senders.has(delivery.component)) return false;
  return trail.publishesOf(delivery).length === 0 && delivery.incarnation.brokeSoonAfter(delivery);
}

export function judgeEntry(key: string, places: readonly Place[], trail: Trail, survey: Survey): EntryResult {
  const reached = trail.deliveries.filter((delivery) => isAt(delivery, places) && !has(delivery, 'withheld'));
  const arrived =
    reached.length > 1 ? reached.filter((delivery) => !isReply(delivery, places, trail)) : reached;
  const moved = new Set(arrived.filter((delivery) => wasMoved(delivery, places, trail, survey)));
  const kept = arrived.filter((delivery) => !moved.has(delivery));
  const inState = (state: Handling): Delivery[] =>
    kept.filter((delivery) => handlingOf(delivery, survey) === state);
  const isStored = survey.scene.stored?.has(key);
  const isSuspect = (delivery: Delivery): boolean =>
    isStored === undefined &&
    (trail.publishesOf(delivery).some((publish) => mayBeAMove(publish, trail, survey)) ||
      mayHaveLostAMove(delivery, trail, survey));
  const done = inState('done').filter((delivery) => !isSuspect(delivery));
  // Among several ends the store may be another's, so it settles a doubt but doesn't overrule a refusal.
  const vouched =
    survey.ends.length > 1 ? inState('unproven').filter(({ handler }) => handler !== 'threw') : arrived;
  const handled = isStored && done.length === 0 ? vouched.slice(0, 1) : done;
  const parts = new Parts(trail);
  const keptQueues = new Set(kept.map(({ queue }) => queue));
  const retried = [...moved].some(({ queue }) => keptQueues.has(queue));
  const result = { handled, retried, duplicated: parts.hasRepeat(handled) };
  const stopAt = ({ component }: Delivery, state: Stop['state'], cause: string): EntryResult => ({
    ...result,
    stop: inside(component, state, cause),
  });

  const invalid = handled.find((delivery) => has(delivery, 'invalid'));
  if (invalid) return stopAt(invalid, 'broken', causes.invalid);
  const unchecked = handled.find((delivery) => has(delivery, 'unchecked'));
  if (handled[0] && isStored !== false) {
    const accepter = whoAccepted(trail, survey, handled[0].component);
    // `valid` can't be evaluated on what is left of the body, so it does not hold.
    if (unchecked && accepter !== undefined) return stopAt(unchecked, 'broken', causes.invalid);
    if (unchecked) return stopAt(unchecked, 'open', doubts.undecided);
    if (accepter !== undefined && survey.rules.valid === null)
      return { ...result, stop: inside(accepter, 'open', doubts.tainted) };
    const splitter = isStored ? undefined : parts.whoLostOne(handled);
    return splitter === undefined ? result : { ...result, stop: inside(splitter, 'open', doubts.partial) };
  }

  const undecided = trail.deliveries.find(
    (delivery) => isUndecidedAt(delivery, places) && !has(delivery, 'withheld'),
  );
  if (isStored && (undecided || places.some((place) => survey.isBlind(place.component)))) return result;
  if (isStored === undefined) {
    const [suspect] = inState('done');
    const [unproven] = inState('unproven');
    if (suspect) return stopAt(suspect, 'open', doubts.moved);
    if (undecided) return stopAt(undecided, 'open', doubts.undecided);
    if (unproven) return stopAt(unproven, 'open', doubts.unproven);
  }

  const stop = firstStop(trail, survey, places);
  const taken = kept.find(isConsumed);
  if (isStored !== false || !taken || stop.state !== 'broken' || taken.handler === 'threw')
    return { ...result, stop };
  return stopAt(taken, 'broken', mishapAfter(taken.incarnation, taken.number) ?? causes.notStored);
}
