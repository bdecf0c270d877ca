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

/** The search is quadratic in a lifecycle's messages, so a larger lifecycle is left in doubt. */
const maxMessagesSearched = 10_000;

/**
 * Finds the stop that kept a lifecycle from one entry of `endsAt`. It lists all stops of the trail, keeps those that
 * lead towards that entry, and sets aside those that another stop explains. For example, if one input of a join was
 * dropped, the join also stops, but the drop is returned.
 */
export function firstStop(trail: Trail, context: JudgingContext, places: readonly Place[]): Stop {
  if (trail.publishes.length > maxMessagesSearched)
    return inside(places[0]?.component ?? '', 'open', doubts.sprawling);
  const isServedBy = (component: string): boolean =>
    places.some((end) => context.reaches(component, end.component));
  // If no event has ever got through, or part of the way is not AMQP, we do not know which branch leads to the end. The
  // search then widens to any component that sends, and at last to all components.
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
  const withGap = componentWithGapOn(stops.length > 0 ? stops : [first], trail, context, places);
  return withGap === undefined ? first : inside(withGap, 'open', doubts.blind);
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
    !stop.deadEnd && (isServedBy(stop.destination ?? stop.to) || (!flowIsKnown && !stop.inside));
  const stops = all.filter(matters).flatMap((stop) => {
    if (stop.cause !== causes.silent || stop.deprived) return [stop];
    const sideways = exits.filter((exit) => context.reaches(stop.to, exit.to));
    // The component did send something, to an error queue, a retry queue or no queue. That explains more than its
    // silence.
    const deadEnds = all.filter((other) => other.deadEnd && other.from === stop.to);
    const specific = deadEnds.filter(({ cause }) => cause !== causes.noConsumer && cause !== causes.overflow);
    return sideways.length > 0 ? sideways : specific.length > 0 ? specific : [stop];
  });
  const decisive = stops.filter((stop) => !stop.deprived);
  if (decisive.length === 0) {
    const deadEnds = all.filter((stop) => stop.deadEnd);
    const rest = [exits, stops, flowIsKnown ? [] : deadEnds].find((found) => found.length > 0);
    return rest && causesAmong(rest, context, flowIsKnown);
  }
  const roots = causesAmong(decisive, context, flowIsKnown);
  // A join that is only waiting is not the cause. Blame the component upstream that should have sent its other input.
  const depriving = stops.filter(
    ({ deprived }) => deprived && roots.some((root) => context.reaches(deprived, root.to)),
  );
  const onlyWaiting = roots.every(
    (root) => isWaiting(root, context) && context.ledger.flow.joins.has(root.to),
  );
  const explaining = depriving.filter(
    (stop) => roots.every((root) => root.state === 'broken') || stop.cause !== causes.silent,
  );
  return onlyWaiting && explaining.length > 0 ? causesAmong(explaining, context, flowIsKnown) : roots;
}

/** Whether a component that is waiting for another input would show this stop. */
function isWaiting(stop: Stop, context: JudgingContext): boolean {
  if (stop.cause === doubts.queued) return context.ledger.flow.joins.has(stop.to);
  return stop.cause === causes.silent || stop.cause === doubts.held;
}

/** The root causes among these stops, which are those that no other stop explains. */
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
    // An open stop downstream of a loss came by another way, and may still get through, unless it is a waiting join.
    if (b.state === 'open' && !isWaiting(b, context)) return false;
    return precedes(a, b) && !precedes(b, a);
  };
  const roots = stops.filter((stop) => !stops.some((other) => explains(other, stop)));
  return roots.length > 0 ? roots : [...stops];
}

/**
 * The order in which stops are preferred. While any is open the event is not lost, and with a broken one it is not
 * filtered.
 */
const urgency: Record<Stop['state'], number> = { open: 0, broken: 1, filtered: 2 };

function ranked(stops: readonly Stop[], context: JudgingContext): Stop[] {
  const isVague = (stop: Stop): number =>
    Number(stop.cause === causes.silent && context.ledger.flow.mayKeepInMemory(stop.to));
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

/** A component on the trail whose missing observations could show that the event did get further. */
function componentWithGapOn(
  stops: readonly Stop[],
  trail: Trail,
  context: JudgingContext,
  places: readonly Place[],
): string | undefined {
  const hasGap = (component: string): boolean => context.hasMissingObservations(component);
  const atStop = stops
    .flatMap((stop) => [stop.to, stop.destination ?? stop.to])
    .sort()
    .find(hasGap);
  if (atStop !== undefined) return atStop;
  // A gap further upstream could hide a second attempt. That matters only if the attempt could also have ended unseen.
  const passed = trail.steps.flatMap((step) =>
    step.type === 'delivery' ? [step.from, step.component] : [step.component],
  );
  const endsUnseen = [...places, ...context.rules.mayEndAt].some((place) => hasGap(place.component));
  const isFiltered = stops.some((stop) => stop.state === 'filtered');
  return endsUnseen || isFiltered ? passed.sort().find(hasGap) : undefined;
}
