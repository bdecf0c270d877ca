import type { Place } from '../../schemas/generated.js';
import type { JudgingContext } from '../context/judging-context.js';
import type { PartRange } from '../context/store.js';
import { type Delivery, has } from '../fold/steps.js';
import { Trail } from '../fold/trail.js';
import { causes, doubts } from '../outcome.js';
import { firstStop } from '../stops/first-stop.js';
import { inside, type Stop } from '../stops/stop.js';
import type { Norms } from './norms.js';
import { mayHaveParts, type PartCount, PartCounter } from './part-counter.js';
import type { PartStop } from './passage-check.js';

/** One lifecycle, as it is judged at one entry of `endsAt`. */
export interface LifecycleAtEnd {
  key: string;
  /** The index of the entry in `endsAt`. */
  entry: number;
  /** The entry's alternatives. There are several only for an `anyOf`. */
  places: readonly Place[];
  trail: Trail;
  context: JudgingContext;
  norms: Norms;
}

/** What the trail alone says of an event's parts at one end. The range is how many the end should have. */
export interface PartsInTrail extends PartRange {
  /** The component that handled them. */
  end: string;
  /** How many parts there must be, if the scenario says. */
  stated: number | undefined;
  count: PartCount;
  /** Where a part was left behind, if any was. */
  stop: Stop | undefined;
}

const bodyOf = (delivery: Delivery, trail: Trail): number => (trail.causesOf(delivery)[0] ?? delivery).digest;

/** Finds a part that the end took and never finished: it died over it, or moved it to a retry queue for good. */
function leftUnfinished(
  count: PartCount,
  done: readonly Delivery[],
  atEnd: LifecycleAtEnd,
): Stop | undefined {
  const { trail, context, places } = atEnd;
  const finished = new Set(done);
  const first = new Set(count.arrived.flatMap(({ deliveries }) => deliveries));
  const unfinished = count.arrived.filter(({ deliveries }) => !deliveries.some((step) => finished.has(step)));
  const retries = new Set(done.filter((step) => !first.has(step)).map((step) => bodyOf(step, trail)));
  if (count.arrived.length - unfinished.length + retries.size >= count.least) return undefined;

  const end = unfinished[0]?.deliveries[0]?.component ?? '';
  const undelivered = trail.publishes.filter(
    (step) => step.component === end && trail.deliveriesOf(step).every((each) => has(each, 'withheld')),
  );
  if (undelivered.length === 0) return inside(end, 'open', doubts.unproven);
  const stop = firstStop(
    new Trail(undelivered.flatMap((step) => [step, ...trail.deliveriesOf(step)])),
    context,
    places,
  );
  return stop.state === 'broken' && stop.deadEnd ? inside(end, 'open', doubts.moved) : stop;
}

/** The scenario says how many parts there must be. That turns a doubt in the trail into a success or a loss. */
function againstStated(
  stated: number,
  count: PartCount,
  stop: PartStop | undefined,
  end: string,
): Stop | undefined {
  // A component that gathers the parts sends one message whether or not it had them all, so no count settles that.
  if (stop?.cause === doubts.gathered) return stop;
  if (count.most >= stated) return count.least >= stated ? undefined : stop;
  return stop?.likely ?? stop ?? inside(end, 'broken', causes.missingPart);
}

/** `done` are the deliveries whose work the end is known to have finished. There is at least one. */
export function partsInTrail(atEnd: LifecycleAtEnd, done: readonly Delivery[]): PartsInTrail {
  const { key, entry, places, trail, context, norms } = atEnd;
  const stated = context.system.final?.ends[entry]?.partsOf(key);
  const count = mayHaveParts(trail, context, norms)
    ? new PartCounter(places, trail, context, norms).count()
    : { least: 1, most: 1, stops: [], arrived: [], isSometimesSingle: false };
  const bodies = done.length > 1 ? new Set(done.map((step) => bodyOf(step, trail))).size : 1;
  // The same body by two routes is a repeat, so there are no more parts than bodies. Where the sender has no adapter
  // we counted no parts, and the bodies are all that we have.
  const least = stated ?? Math.max(1, Math.min(count.least, bodies));
  const most = stated ?? Math.max(1, count.most > 0 ? Math.min(count.most, bodies) : bodies);
  if (count.arrived.length === 0) count.least = count.most = bodies;

  const end = done[0]?.component ?? '';
  const onTheWay = count.stops.find(({ state }) => state === 'broken') ?? count.stops[0];
  const stop =
    (stated === undefined ? onTheWay : againstStated(stated, count, onTheWay, end)) ??
    (count.arrived.length > 1 ? leftUnfinished(count, done, atEnd) : undefined);
  return { least, most, end, stated, count, stop };
}
