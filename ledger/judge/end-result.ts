import type { Place } from '../../schemas/generated.js';
import { quoted } from '../../base/text.js';
import { mayBeAMove } from '../context/destinations.js';
import { firstStop } from '../stops/first-stop.js';
import {
  type Handling,
  handlingOf,
  isAt,
  ackProvesWork,
  isUndecidedAt,
  wasMoved,
} from '../context/handling.js';
import { noQueue } from '../parts/norms.js';
import { causes, doubts } from '../outcome.js';
import { type Delivery, has, isConsumed, mayHaveSentUnseen } from '../fold/steps.js';
import { inside, interruptionAfter, type Stop } from '../stops/stop.js';
import type { Store } from '../context/store.js';
import type { JudgingContext } from '../context/judging-context.js';
import { whoAccepted } from '../stops/tampering.js';
import type { Trail } from '../fold/trail.js';
import type { LifecycleAtEnd } from '../parts/parts-in-trail.js';
import { type Certainty, wholenessOf } from '../parts/wholeness.js';
import { isUnobservedEnd, judgeByStore } from './unobserved-end.js';

/** How a lifecycle fared at one entry of `endsAt`. If there is no `stop`, the entry is met. */
export interface EndResult {
  handled: Delivery[];
  retried: boolean;
  duplicated: Certainty;
  /** Whether its effect is in the store more than once. */
  doubled: Certainty;
  stop: Stop | undefined;
}

/** Whether the delivery answers a request that the end sent while handling the event. It is then not a duplicate. */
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

/** Whether we may have missed a move to an error queue: this end publishes at times, and a connection of it broke. */
const mayHaveLostAMove = (delivery: Delivery, trail: Trail, context: JudgingContext): boolean =>
  context.ledger.flow.senders.has(delivery.component) &&
  mayHaveSentUnseen(delivery) &&
  trail.publishesOf(delivery).length === 0;

/** Why an ack that would otherwise meet the entry leaves a doubt, when there is no store to ask. */
function doubtAbout(delivery: Delivery, { trail, context, norms }: LifecycleAtEnd): Stop | undefined {
  const { component } = delivery;
  const sent = trail.publishesOf(delivery);
  if (
    sent.some((publish) => mayBeAMove(publish, trail, context)) ||
    mayHaveLostAMove(delivery, trail, context)
  )
    return inside(component, 'open', doubts.moved);
  const [queue] = context.rules.parked
    ? []
    : sent.flatMap((publish) => norms.sideQueueOf(publish, trail) ?? []);
  if (queue !== undefined) {
    const detail = queue === noQueue ? 'No queue took what it sent.' : `Nobody reads queue ${quoted(queue)}.`;
    return { ...inside(component, 'open', doubts.unread), detail };
  }
  return ackProvesWork(delivery, context) ? undefined : inside(component, 'open', doubts.unproven);
}

/** The deliveries to an end, by what became of them. */
interface EndDeliveries {
  /** The deliveries that it did not just pass on to an error or retry queue. */
  kept: Delivery[];
  /** The deliveries by which the entry is met. */
  handled: Delivery[];
  retried: boolean;
}

const storeOf = ({ context, entry }: LifecycleAtEnd): Store | undefined =>
  context.system.final?.ends[entry]?.store;

function deliveriesAtEnd(atEnd: LifecycleAtEnd, isStored: boolean | undefined): EndDeliveries {
  const { places, trail, context } = atEnd;
  const reached = trail.deliveries.filter((delivery) => isAt(delivery, places) && !has(delivery, 'withheld'));
  const arrived =
    reached.length > 1 ? reached.filter((delivery) => !isReply(delivery, places, trail)) : reached;
  const moved = new Set(arrived.filter((delivery) => wasMoved(delivery, places, trail, context)));
  const kept = arrived.filter((delivery) => !moved.has(delivery));
  const keptQueues = new Set(kept.map(({ queue }) => queue));
  const retried = [...moved].some(({ queue }) => keptQueues.has(queue));
  const done = kept.filter(
    (delivery) =>
      handlingOf(delivery, context) === 'done' && (isStored !== undefined || !doubtAbout(delivery, atEnd)),
  );
  if (!isStored || done.length > 0) return { kept, handled: done, retried };
  return { kept, handled: arrived.slice(0, 1), retried };
}

/**
 * The end has done its work. This finds a reason not to trust the result: `valid` failed to evaluate, or a message was
 * corrupted.
 */
function flawOf(
  handled: readonly Delivery[],
  end: string,
  { trail, context }: LifecycleAtEnd,
): Stop | undefined {
  const unchecked = handled.find((delivery) => has(delivery, 'unchecked'));
  const accepter = whoAccepted(trail, context, end);
  // `valid` could not be evaluated on a message that a fault corrupted, so the result counts as invalid.
  if (unchecked && accepter !== undefined) return inside(unchecked.component, 'broken', causes.invalid);
  if (unchecked) return inside(unchecked.component, 'open', doubts.undecided);
  return accepter !== undefined && context.rules.valid === null
    ? inside(accepter, 'open', doubts.tainted)
    : undefined;
}

/** Why the end has not done its work, or is not known to have. Undefined if its store says that it has. */
function whyUnmet(
  { kept }: EndDeliveries,
  atEnd: LifecycleAtEnd,
  isStored: boolean | undefined,
): Stop | undefined {
  const { places, trail, context } = atEnd;
  const undecided = trail.deliveries.find(
    (delivery) => isUndecidedAt(delivery, places) && !has(delivery, 'withheld'),
  );
  if (isStored && (undecided || places.some((place) => context.hasMissingObservations(place.component))))
    return undefined;
  if (isStored === undefined) {
    const inState = (state: Handling): Delivery | undefined =>
      kept.find((step) => handlingOf(step, context) === state);
    const [suspect, unproven] = [inState('done'), inState('unproven')];
    if (suspect) return doubtAbout(suspect, atEnd);
    if (undecided) return inside(undecided.component, 'open', doubts.undecided);
    if (unproven) return inside(unproven.component, 'open', doubts.unproven);
  }

  const stop = firstStop(trail, context, places);
  if (stop.state !== 'broken') return stop;
  const reachedAnEnd = trail.deliveries.some(
    (step) => isAt(step, context.ends.flat()) && !has(step, 'withheld'),
  );
  if (isStored || (storeOf(atEnd)?.has(atEnd.key) && !reachedAnEnd))
    return inside(places[0]?.component ?? '', 'open', doubts.contradicted);
  const taken = kept.find(isConsumed);
  if (isStored !== false || !taken || taken.handler === 'threw') return stop;
  return inside(
    taken.component,
    'broken',
    interruptionAfter(taken.incarnation, taken.number) ?? causes.notStored,
  );
}

function judgeByTrail(atEnd: LifecycleAtEnd): EndResult {
  const { key, context } = atEnd;
  const store = storeOf(atEnd);
  // In a store that several ends share, another end may have written the key. Only its absence says anything about this
  // end.
  const isStored =
    store?.has(key) && context.system.final?.ends[atEnd.entry]?.isShared ? undefined : store?.has(key);
  const deliveries = deliveriesAtEnd(atEnd, isStored);
  const { kept, handled, retried } = deliveries;
  const [first] = handled;
  const invalid = handled.find((delivery) => has(delivery, 'invalid'));
  const flaw = invalid && inside(invalid.component, 'broken', causes.invalid);
  if (!first || isStored === false) {
    const stop = flaw ?? whyUnmet(deliveries, atEnd, isStored);
    return { handled, retried, duplicated: 'no', doubled: store?.hasRepeat(key) ? 'maybe' : 'no', stop };
  }

  const taken = kept.filter((delivery) => isConsumed(delivery) && delivery.handler !== 'threw');
  const { least, most, doubled, mayBeRepeats, stop } = wholenessOf(
    atEnd,
    isStored && taken.length > 0 ? taken : handled,
    kept.length,
  );
  // The work on a delivery that went back to its queue unacked may still have been done. Only the store can tell.
  const mayBeRedone =
    kept.some(({ settled }) => settled === 'abandoned' || settled === undefined) && kept.length > least;
  const isDuplicated =
    handled.length > (context.system.final ? most : least) || (mayBeRedone && doubled === 'yes');
  const isInDoubt =
    handled.length > least ||
    (mayBeRepeats && handled.length > 1) ||
    (mayBeRedone && (!store || doubled === 'maybe'));
  return {
    handled,
    retried,
    duplicated: isDuplicated ? 'yes' : isInDoubt ? 'maybe' : 'no',
    doubled,
    stop: flaw ?? (stop?.state === 'broken' ? stop : (flawOf(handled, first.component, atEnd) ?? stop)),
  };
}

export function judgeEnd(atEnd: LifecycleAtEnd): EndResult {
  const { key, places, trail } = atEnd;
  const isSeen = trail.deliveries.some((delivery) => isAt(delivery, places));
  const result: EndResult =
    isUnobservedEnd(atEnd) && !isSeen
      ? { handled: [], retried: false, duplicated: 'no', ...judgeByStore(atEnd) }
      : judgeByTrail(atEnd);
  const store = storeOf(atEnd);
  if (!store?.isUnsureOf(key)) return result;
  if (store.has(key)) return { ...result, doubled: result.doubled === 'yes' ? 'yes' : 'maybe' };
  const mayBeStored = result.stop?.state === 'broken' && result.stop.cause !== causes.invalid;
  return mayBeStored
    ? { ...result, stop: inside(places[0]?.component ?? '', 'open', doubts.unsureWrite) }
    : result;
}
