import type { Place } from '../../schemas/generated.js';
import { firstStop } from '../stops/first-stop.js';
import { handlingOf, isBelieved } from '../context/handling.js';
import type { Norms } from './norms.js';
import { causes, doubts } from '../outcome.js';
import { mayHaveParts, type PartCount, PartCounter } from './part-counter.js';
import type { PartStop } from './passage-check.js';
import { type Delivery, has } from '../fold/steps.js';
import { inside, interruptionAfter, type Stop } from '../stops/stop.js';
import type { PartRange } from '../context/store.js';
import type { JudgingContext } from '../context/judging-context.js';
import { Trail } from '../fold/trail.js';

/** One lifecycle at one entry of `endsAt`. */
export interface Arrival {
  key: string;
  /** The entry's place in `endsAt`. */
  entry: number;
  places: readonly Place[];
  trail: Trail;
  context: JudgingContext;
  norms: Norms;
}

export type Certainty = 'yes' | 'no' | 'maybe';

/** Whether an end has all the parts of an event, and each of them once. */
export interface Wholeness extends PartRange {
  stop: Stop | undefined;
  /** `maybe` where the lines of the store could be parts as well as repeats. */
  doubled: Certainty;
  /** Its parts may be one message that was sent twice, since other events have only one and no store tells. */
  mayBeRepeats?: boolean;
}

const bodyOf = (delivery: Delivery, trail: Trail): number => (trail.causesOf(delivery)[0] ?? delivery).digest;

/** The end took a part, and then died over it or moved it to a retry queue from which it never came back. */
function leftUnfinished(count: PartCount, done: readonly Delivery[], arrival: Arrival): Stop | undefined {
  const { trail, context, places } = arrival;
  const finished = new Set(done);
  const first = new Set(count.arrived.flatMap(({ deliveries }) => deliveries));
  const unfinished = count.arrived.filter(({ deliveries }) => !deliveries.some((step) => finished.has(step)));
  const retries = new Set(done.filter((step) => !first.has(step)).map((step) => bodyOf(step, trail)));
  if (count.arrived.length - unfinished.length + retries.size >= count.least) return undefined;

  const end = unfinished[0]?.deliveries[0]?.component ?? '';
  const stranded = trail.publishes.filter(
    (step) => step.component === end && trail.deliveriesOf(step).every((offer) => has(offer, 'withheld')),
  );
  if (stranded.length === 0) return inside(end, 'open', doubts.unproven);
  const stop = firstStop(
    new Trail(stranded.flatMap((step) => [step, ...trail.deliveriesOf(step)])),
    context,
    places,
  );
  return stop.state === 'broken' && stop.deadEnd ? inside(end, 'open', doubts.moved) : stop;
}

/**
 * One line in the store may be any one part's, so only the end's acks speak for the others, and those prove nothing if
 * it died. The inputs of a join come by different queues, and it stores nothing until it has them all.
 */
function restsOnDeadAcks({ arrived }: PartCount, context: JudgingContext): Stop | undefined {
  const queues = arrived.map(({ deliveries }) => deliveries[0]?.queue);
  const isDone = (step: Delivery): boolean =>
    handlingOf(step, context) === 'done' && isBelieved(step, context);
  const doubtful = arrived.find(
    ({ deliveries }, index) =>
      !deliveries.some(isDone) &&
      deliveries.some((step) => step.incarnation.ending !== undefined || !isBelieved(step, context)) &&
      queues.some((queue, other) => other !== index && queue === queues[index]),
  );
  return doubtful && inside(doubtful.deliveries[0]?.component ?? '', 'open', doubts.unproven);
}

/** The scenario says how many parts there must be. That settles what the trail leaves open. */
function againstStated(
  stated: number,
  count: PartCount,
  stop: PartStop | undefined,
  end: string,
): Stop | undefined {
  // What a component sent on after it gathered the parts is one message, whole or not.
  if (stop?.cause === doubts.gathered) return stop;
  if (count.most >= stated) return count.least >= stated ? undefined : stop;
  return stop?.likely ?? stop ?? inside(end, 'broken', causes.missingPart);
}

/** `done` are the deliveries whose work the end is known to have finished. There is at least one. `offers` counts all that it got. */
export function wholenessOf(arrival: Arrival, done: readonly Delivery[], offers: number): Wholeness {
  const { key, entry, places, trail, context, norms } = arrival;
  const { store, isShared, partsOf } = context.system.final?.ends[entry] ?? {};
  const stated = partsOf?.(key);
  const count = mayHaveParts(trail, context, norms)
    ? new PartCounter(places, trail, context, norms).count()
    : { least: 1, most: 1, stops: [], arrived: [], isSometimesSingle: false };
  const bodies = done.length > 1 ? new Set(done.map((step) => bodyOf(step, trail))).size : 1;
  // One body that comes by two routes is a repeat, and a sender with no adapter shows no parts.
  const least = stated ?? Math.max(1, Math.min(count.least, bodies));
  const most = stated ?? Math.max(1, count.most > 0 ? Math.min(count.most, bodies) : bodies);
  if (count.arrived.length === 0) count.least = count.most = bodies;

  const end = done[0]?.component ?? '';
  const onTheWay = count.stops.find(({ state }) => state === 'broken') ?? count.stops[0];
  const inTrail =
    (stated === undefined ? onTheWay : againstStated(stated, count, onTheWay, end)) ??
    (count.arrived.length > 1 ? leftUnfinished(count, done, arrival) : undefined);
  if (!store)
    return {
      least,
      most,
      stop: inTrail,
      doubled: 'no',
      mayBeRepeats: stated === undefined && count.isSometimesSingle,
    };

  const lines = store.linesOf(key);
  const printsOnce = norms.printsEventsOnce(entry);
  if (isShared) {
    // Each of the ends may have a line of its own for each part.
    const mayBeTheirs = !store.namesParts && !printsOnce && lines <= most * context.ends.length;
    return {
      least,
      most,
      stop: inTrail,
      doubled: !store.hasRepeat(key) ? 'no' : mayBeTheirs ? 'maybe' : 'yes',
    };
  }
  if (!store.namesParts && (stated === undefined || printsOnce)) {
    // A store that repeats the keys of other events may have a line for each part.
    const isThin = lines < least && printsOnce === false;
    const doubt = isThin ? inside(end, 'open', doubts.partial) : undefined;
    const stop = inTrail ?? doubt ?? (lines < least ? restsOnDeadAcks(count, context) : undefined);
    return { least, most, stop, doubled: lines <= 1 ? 'no' : lines <= most && !printsOnce ? 'maybe' : 'yes' };
  }

  const stored = store.namesParts ? store.namedPartsOf(key) : lines;
  // One message may rightly make several rows. But if it came twice, a name such as a time may be all that differs.
  const signs = [offers > least, stated !== undefined].filter((sign) => sign && stored > most).length;
  const isDoubled = store.namesParts ? lines > stored || signs === 2 : lines > most;
  const doubled = isDoubled ? 'yes' : signs > 0 ? 'maybe' : 'no';
  if (stored >= least)
    return { least, most, doubled, stop: store.namesParts && stated !== undefined ? undefined : inTrail };
  const mishap = done.flatMap((step) => interruptionAfter(step.incarnation, step.number) ?? [])[0];
  const stop = inTrail?.state === 'broken' ? inTrail : inside(end, 'broken', mishap ?? causes.notStored);
  return { least, most, stop, doubled };
}
