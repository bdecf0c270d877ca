import type { Place } from '../../schemas/generated.js';
import { ChannelStops } from './channel-stops.js';
import { componentStops } from './component-stops.js';
import { causes, doubts } from '../outcome.js';
import { byText } from '../../base/sets.js';
import { inside, type Stop } from './stop.js';
import type { JudgingContext } from '../context/judging-context.js';
import type { Trail } from '../fold/trail.js';

/** Whether an event at this component could still get to the entry of `endsAt` in question. */
type Serves = (component: string) => boolean;

/** The search costs the square of a lifecycle's messages. */
const maxMessagesSearched = 10_000;

/** The stop that kept a lifecycle from one entry of `endsAt`. Stops that follow from it are set aside. */
export function firstStop(trail: Trail, context: JudgingContext, places: readonly Place[]): Stop {
  if (trail.publishes.length > maxMessagesSearched)
    return inside(places[0]?.component ?? '', 'open', doubts.sprawling);
  const isServedBy = (component: string): boolean =>
    places.some((end) => context.reaches(component, end.component));
  // If no event has ever got through, or part of the way is not AMQP, the flow can't say which branch matters.
  const anyWay = (component: string): boolean =>
    isServedBy(component) || context.ledger.flow.senders.has(component);
  const stops =
    stopsTowards(trail, context, isServedBy, true) ??
    stopsTowards(trail, context, anyWay, false) ??
    stopsTowards(trail, context, () => true, false) ??
    [];

  const [first = inside(trail.steps[0]?.component ?? '', 'broken', causes.unexplained)] = ranked(
    stops,
    context,
  );
  const blind = blindSpot(stops.length > 0 ? stops : [first], trail, context, places);
  return blind === undefined ? first : inside(blind, 'open', doubts.blind);
}

function stopsTowards(
  trail: Trail,
  context: JudgingContext,
  isServedBy: Serves,
  flowIsKnown: boolean,
): Stop[] | undefined {
  const all = [
    ...new ChannelStops(trail, context).all(),
    ...componentStops(trail, context, flowIsKnown ? isServedBy : () => true),
  ];
  const servesAnEnd = (name: string): boolean =>
    context.ends.flat().some((end) => context.reaches(name, end.component));
  // A router may send an event down a side branch that ends where `mayEndAt` allows.
  const sideExits = all.filter((stop) => stop.state !== 'broken' && !stop.deadEnd && !servesAnEnd(stop.to));
  const exits = sideExits.filter((stop) =>
    context.rules.mayEndAt.some((end) => context.reaches(stop.to, end.component)),
  );

  const matters = (stop: Stop): boolean =>
    !stop.deadEnd && (isServedBy(stop.bound ?? stop.to) || (!flowIsKnown && !stop.inside));
  const stops = all.filter(matters).flatMap((stop) => {
    if (stop.cause !== causes.silent || stop.starves) return [stop];
    const sideways = exits.filter((exit) => context.reaches(stop.to, exit.to));
    // It did send something: to an error queue, a retry queue, or nowhere.
    const deadEnds = all.filter((other) => other.deadEnd && other.from === stop.to);
    const telling = deadEnds.filter((other) => other.cause !== causes.noConsumer);
    return sideways.length > 0 ? sideways : telling.length > 0 ? telling : [stop];
  });
  const firm = stops.filter((stop) => !stop.starves);
  if (firm.length === 0) {
    const deadEnds = all.filter((stop) => stop.deadEnd);
    const rest = [exits, stops, flowIsKnown ? [] : deadEnds].find((found) => found.length > 0);
    return rest && causesAmong(rest, context, flowIsKnown);
  }
  const roots = causesAmong(firm, context, flowIsKnown);
  // A join that merely waits points upstream, to whoever should have fed it.
  const starvers = stops.filter(
    ({ starves }) => starves && roots.some((root) => context.reaches(starves, root.to)),
  );
  const onlyWaiting = roots.every(
    (root) => isWaiting(root, context) && context.ledger.flow.joins.has(root.to),
  );
  const explaining = starvers.filter(
    (stop) => roots.every((root) => root.state === 'broken') || stop.cause !== causes.silent,
  );
  return onlyWaiting && explaining.length > 0 ? causesAmong(explaining, context, flowIsKnown) : roots;
}

/** Whether the stop is what a component looks like that lacks another input. */
function isWaiting(stop: Stop, context: JudgingContext): boolean {
  if (stop.cause === doubts.queued) return context.ledger.flow.joins.has(stop.to);
  return stop.cause === causes.silent || stop.cause === doubts.held;
}

/** The stops that no other stop accounts for. */
function causesAmong(stops: readonly Stop[], context: JudgingContext, flowIsKnown: boolean): Stop[] {
  const precedes = (a: Stop, b: Stop): boolean =>
    !a.deadEnd && !(a.inside && b.inside && a.to === b.to) && context.reaches(a.to, b.from);
  const explains = (a: Stop, b: Stop): boolean => {
    const isWaitingOnA = isWaiting(b, context) && !isWaiting(a, context) && !precedes(b, a);
    if (a.state === 'filtered') {
      const isJoin = context.ledger.flow.joins.has(b.to) || !flowIsKnown;
      return isWaitingOnA && isJoin && context.reaches(a.to, b.to);
    }
    if (a.state === 'broken' && isWaitingOnA && (context.reaches(a.to, b.to) || !flowIsKnown)) return true;
    // Behind a break, an open stop that is no waiting join came another way, and may still get through.
    if (b.state === 'open' && !isWaiting(b, context)) return false;
    return precedes(a, b) && !precedes(b, a);
  };
  const roots = stops.filter((stop) => !stops.some((other) => explains(other, stop)));
  return roots.length > 0 ? roots : [...stops];
}

/** While any way is open the lifecycle is not lost, and while any is broken it is not merely filtered. */
const urgency: Record<Stop['state'], number> = { open: 0, broken: 1, filtered: 2 };

function ranked(stops: readonly Stop[], context: JudgingContext): Stop[] {
  const isVague = (stop: Stop): number =>
    Number(stop.cause === causes.silent && context.ledger.flow.holds(stop.to));
  return stops.toSorted(
    (a, b) =>
      urgency[a.state] - urgency[b.state] ||
      isVague(a) - isVague(b) ||
      context.depthOf(a.from) - context.depthOf(b.from) ||
      byText(a.from, b.from) ||
      byText(a.to, b.to) ||
      byText(a.cause, b.cause),
  );
}

/** A component whose missing observations could tell another story. */
function blindSpot(
  stops: readonly Stop[],
  trail: Trail,
  context: JudgingContext,
  places: readonly Place[],
): string | undefined {
  const isBlind = (component: string): boolean => context.hasMissingObservations(component);
  const atStop = stops
    .flatMap((stop) => [stop.to, stop.bound ?? stop.to])
    .sort()
    .find(isBlind);
  if (atStop !== undefined) return atStop;
  // Further up, an unseen second attempt matters only if it could have ended unseen as well.
  const passed = trail.steps.flatMap((step) =>
    step.type === 'delivery' ? [step.from, step.component] : [step.component],
  );
  const endsUnseen = [...places, ...context.rules.mayEndAt].some((place) => isBlind(place.component));
  const isFiltered = stops.some((stop) => stop.state === 'filtered');
  return endsUnseen || isFiltered ? passed.sort().find(isBlind) : undefined;
}
