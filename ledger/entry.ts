import type { Place } from '../schemas/generated.js';
import { firstStop } from './first-stop.js';
import { handlingOf, isAt, isUndecidedAt, wasMoved } from './handling.js';
import { causes, doubts } from './outcome.js';
import { type Delivery, has, isConsumed } from './steps.js';
import { inside, mishapAfter, type Stop } from './stop.js';
import type { Survey } from './survey.js';
import type { Trail } from './trail.js';

/** How a lifecycle fared at one entry of `endsAt`. With no `stop`, the entry is met. */
export interface EntryResult {
  handled: Delivery[];
  retried: boolean;
  stop?: Stop;
}

export function judgeEntry(key: string, places: readonly Place[], trail: Trail, survey: Survey): EntryResult {
  const arrived = trail.deliveries.filter((delivery) => isAt(delivery, places) && !has(delivery, 'withheld'));
  const kept = arrived.filter((delivery) => !wasMoved(delivery, places, trail, survey));
  const inState = (state: string): Delivery[] =>
    kept.filter((delivery) => handlingOf(delivery, survey) === state);
  const isStored = survey.scene.stored?.has(key);
  const done = inState('done');
  const handled = isStored && done.length === 0 ? kept.slice(0, 1) : done;
  const result = { handled, retried: kept.length < arrived.length };
  const stopAt = (delivery: Delivery, state: Stop['state'], cause: string): EntryResult => ({
    ...result,
    stop: inside(delivery.component, state, cause),
  });

  const invalid = handled.find((delivery) => has(delivery, 'invalid'));
  if (invalid) return stopAt(invalid, 'broken', causes.invalid);
  const unchecked = handled.find((delivery) => has(delivery, 'unchecked'));
  if (unchecked) return stopAt(unchecked, 'open', doubts.undecided);
  if (handled.length > 0 && isStored !== false) return result;

  const undecided = trail.deliveries.find(
    (delivery) => isUndecidedAt(delivery, places) && !has(delivery, 'withheld'),
  );
  const isUnseen = places.some((place) => survey.isBlind(place.component));
  if (isStored && (undecided || isUnseen || arrived.length > 0)) return result;
  if (undecided && isStored === undefined) return stopAt(undecided, 'open', doubts.undecided);
  const [unproven] = inState('unproven');
  if (unproven && isStored === undefined) return stopAt(unproven, 'open', doubts.unproven);

  const stop = firstStop(trail, survey, places);
  const taken = kept.find(isConsumed);
  if (isStored !== false || !taken || stop.state !== 'broken' || taken.handler === 'threw')
    return { ...result, stop };
  return stopAt(taken, 'broken', mishapAfter(taken.incarnation, taken.number) ?? causes.notStored);
}
