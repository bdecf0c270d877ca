import { handlingOf, ackProvesWork } from '../context/handling.js';
import type { JudgingContext } from '../context/judging-context.js';
import type { PartRange, Store } from '../context/store.js';
import type { Delivery } from '../fold/steps.js';
import { causes, doubts } from '../outcome.js';
import { inside, interruptionAfter, type Stop } from '../stops/stop.js';
import type { PartCount } from './part-counter.js';
import { type LifecycleAtEnd, type PartsInTrail, partsInTrail } from './parts-in-trail.js';

export type Certainty = 'yes' | 'no' | 'maybe';

interface StoreCheck {
  /** Where a part was left behind, if any was. */
  stop: Stop | undefined;
  /** Whether an effect is stored twice. It is `maybe` where the store's lines could be parts as well as repeats. */
  doubled: Certainty;
}

/** Whether an end has all the parts of an event, and each of them once. The range is how many it should have. */
export interface Wholeness extends PartRange, StoreCheck {
  /** What look like parts may be one message sent twice, since other events have only one and there is no store. */
  mayBeRepeats: boolean;
}

/**
 * One line in the store could come from any one part, so only the end's acks speak for the other parts, and those prove
 * nothing if it died. Parts that came by different queues are exempt: they are the inputs of a join, which stores
 * nothing until it has them all.
 */
function restsOnUnprovenAcks({ arrived }: PartCount, context: JudgingContext): Stop | undefined {
  const queues = arrived.map(({ deliveries }) => deliveries[0]?.queue);
  const isDone = (step: Delivery): boolean =>
    handlingOf(step, context) === 'done' && ackProvesWork(step, context);
  const doubtful = arrived.find(
    ({ deliveries }, index) =>
      !deliveries.some(isDone) &&
      deliveries.some((step) => step.incarnation.ending !== undefined || !ackProvesWork(step, context)) &&
      queues.some((queue, other) => other !== index && queue === queues[index]),
  );
  return doubtful && inside(doubtful.deliveries[0]?.component ?? '', 'open', doubts.unproven);
}

/** Several ends write to this store, so its lines cannot show whether this end has every part. */
function checkSharedStore(store: Store, parts: PartsInTrail, atEnd: LifecycleAtEnd): StoreCheck {
  const { key, entry, context, norms } = atEnd;
  // Each of the ends may have a line of its own for each part.
  const mayBeOfOtherEnds =
    !store.namesParts &&
    !norms.printsEventsOnce(entry) &&
    store.linesOf(key) <= parts.most * context.ends.length;
  return { stop: parts.stop, doubled: !store.hasRepeat(key) ? 'no' : mayBeOfOtherEnds ? 'maybe' : 'yes' };
}

/** The store's lines are bare keys, and we cannot rely on there being one for each part. */
function checkStoreOfKeys(store: Store, parts: PartsInTrail, atEnd: LifecycleAtEnd): StoreCheck {
  const { key, entry, context, norms } = atEnd;
  const [lines, printsOnce] = [store.linesOf(key), norms.printsEventsOnce(entry)];
  const doubled = lines <= 1 ? 'no' : lines <= parts.most && !printsOnce ? 'maybe' : 'yes';
  if (parts.stop || lines >= parts.least) return { stop: parts.stop, doubled };
  // If the store has several lines for most split events, it may have one for each part, and then this event lacks one.
  if (printsOnce === false) return { stop: inside(parts.end, 'open', doubts.partial), doubled };
  return { stop: restsOnUnprovenAcks(parts.count, context), doubled };
}

/** The store's lines can be counted as parts, because they name them or because the scenario states their number. */
function checkStoreOfParts(
  store: Store,
  { least, most, end, stated, stop }: PartsInTrail,
  key: string,
  done: readonly Delivery[],
  deliveryCount: number,
): StoreCheck {
  const lines = store.linesOf(key);
  const stored = store.namesParts ? store.namedPartsOf(key) : lines;
  // One message may rightly make several named lines. Surplus names suggest a repeat if the end got more deliveries than
  // parts, or if the scenario states fewer parts. Only both together prove it, as when each line is named by its time.
  const signs = [deliveryCount > least, stated !== undefined].filter((sign) => sign && stored > most).length;
  const isDoubled = store.namesParts ? lines > stored || signs === 2 : lines > most;
  const doubled = isDoubled ? 'yes' : signs > 0 ? 'maybe' : 'no';
  if (stored >= least) return { stop: store.namesParts && stated !== undefined ? undefined : stop, doubled };
  if (stop?.state === 'broken') return { stop, doubled };
  const [interruption] = done.flatMap((step) => interruptionAfter(step.incarnation, step.number) ?? []);
  return { stop: inside(end, 'broken', interruption ?? causes.notStored), doubled };
}

/**
 * Messages with the same body may be equal parts, such as two of one article, or repeats that the end rightly stores
 * once. So fewer lines than messages leave a doubt if the end died, or if it stores equal parts of other events apart.
 */
function doubtAboutEqualParts(store: Store, parts: PartsInTrail, atEnd: LifecycleAtEnd): Stop | undefined {
  const { key, entry, context, norms } = atEnd;
  const { count, least, stated, end } = parts;
  if (stated !== undefined || count.least <= least || store.linesOf(key) >= count.least) return undefined;
  return norms.storesEqualParts(entry)
    ? inside(end, 'open', doubts.partial)
    : restsOnUnprovenAcks(count, context);
}

/**
 * Counts the parts of an event in its trail, and then holds that count against the end's store, if it has one.
 * `done` are the deliveries whose work the end is known to have finished, and there is at least one. `deliveryCount` is
 * the number of all deliveries that the end kept, finished or not.
 */
export function wholenessOf(
  atEnd: LifecycleAtEnd,
  done: readonly Delivery[],
  deliveryCount: number,
): Wholeness {
  const { store, isShared } = atEnd.context.system.final?.ends[atEnd.entry] ?? {};
  const parts = partsInTrail(atEnd, done);
  const { least, most, stated, count } = parts;
  const check = (): StoreCheck => {
    if (!store) return { stop: parts.stop, doubled: 'no' };
    if (isShared) return checkSharedStore(store, parts, atEnd);
    return store.namesParts || (stated !== undefined && !atEnd.norms.printsEventsOnce(atEnd.entry))
      ? checkStoreOfParts(store, parts, atEnd.key, done, deliveryCount)
      : checkStoreOfKeys(store, parts, atEnd);
  };
  const { stop, doubled } = check();
  return {
    least,
    most,
    stop: stop ?? (store && !isShared ? doubtAboutEqualParts(store, parts, atEnd) : undefined),
    doubled,
    mayBeRepeats: !store && stated === undefined && count.isSometimesSingle,
  };
}
