import type { Place } from '../../schemas/generated.js';
import { ChannelStops } from '../stops/channel-stops.js';
import { isAt, isUndecidedAt } from '../context/handling.js';
import {
  type HopTraffic,
  isFinished,
  type EventPart,
  type Passage,
  passagesOf,
  wasRestartedOver,
  publishesOn,
} from './hops.js';
import { isConstant, type Norms } from './norms.js';
import { causes, doubts } from '../outcome.js';
import { partial, type PartStop, PassageCheck } from './passage-check.js';
import { type Delivery, has, isConsumed, type Publish, type TrailStep } from '../fold/steps.js';
import { inside } from '../stops/stop.js';
import type { PartRange } from '../context/store.js';
import type { JudgingContext } from '../context/judging-context.js';
import { Trail } from '../fold/trail.js';

/** How many parts of an event got to an end, and where any others were left behind. */
export interface PartCount extends PartRange {
  /** Where parts were left behind, upstream ones first. */
  stops: PartStop[];
  /** The parts that reached the end, whatever it then did with them. */
  arrived: EventPart[];
  /** A component on the way sent several messages for this event, and only one for some other event. */
  isSometimesSingle: boolean;
}

const onePart: PartRange = { least: 1, most: 1 };

/** Whether every attempt to send the part was returned or went unconfirmed, so that its sender knew to try again. */
const wasTurnedAway = ({ publishes }: EventPart): boolean =>
  publishes.every((publish) => publish.returned || (has(publish, 'confirming') && !publish.confirmed));

/** Whether the event may have taken more than one message to get anywhere. Most don't, and need no counting. */
export function mayHaveParts(trail: Trail, context: JudgingContext, norms: Norms): boolean {
  const senders = new Set(trail.publishes.map(({ component }) => component));
  return norms.hasSplitter || context.ledger.flow.joins.size > 0 || senders.size < trail.publishes.length;
}

/**
 * Counts the parts of one event, hop by hop, on their way to one entry of `endsAt`. A component that got some parts
 * must pass on as many as it usually does for that number. A part can go missing in three ways: it is lost on a hop, a
 * component acks it and sends nothing, or a splitter dies before it has sent it.
 */
export class PartCounter {
  readonly #trail: Trail;
  readonly #context: JudgingContext;
  readonly #norms: Norms;
  readonly #places: readonly Place[];
  readonly #stops: PartStop[] = [];
  /** How many parts got through to each component. */
  readonly #given = new Map<string, PartRange>();

  constructor(places: readonly Place[], trail: Trail, context: JudgingContext, norms: Norms) {
    this.#trail = trail;
    this.#context = context;
    this.#norms = norms;
    this.#places = places;
  }

  count(): PartCount {
    const passages = passagesOf(this.#trail, this.#context, this.#norms.flow, (name) =>
      this.#norms.sendsCopies(name),
    );
    const check = new PassageCheck(this.#trail, this.#context, this.#norms, (name) => this.#leadsOn(name));
    const arrived: EventPart[] = [];
    for (const passage of passages) {
      if (this.#isEnd(passage.component) || !this.#leadsOn(passage.component)) continue;
      const given = passage.inputs.length > 0 ? this.#given.get(passage.component) : onePart;
      const stop = given?.most ? check.stopIn(passage, given.least) : undefined;
      if (stop) this.#stops.push(stop);
      for (const hop of passage.outputs.filter(({ to }) => this.#leadsOn(to))) {
        const through = this.#cross(this.#matching(hop), passage, given?.least ? given : onePart);
        if (this.#isEnd(hop.to)) arrived.push(...through);
      }
    }
    const atEnds = [...this.#given].flatMap(([name, range]) => (this.#isEnd(name) ? [range] : []));
    return {
      least: atEnds.reduce((sum, { least }) => sum + least, 0),
      most: atEnds.reduce((sum, { most }) => sum + most, 0),
      stops: this.#stops,
      arrived,
      isSometimesSingle: passages.some(({ outputs }) => outputs.some((hop) => this.#isSometimesSingle(hop))),
    };
  }

  #isSometimesSingle(hop: HopTraffic): boolean {
    const norm = this.#norms.ofHop(hop);
    return hop.parts.length > 1 && norm?.least === 1 && norm.multiplies;
  }

  #isEnd(component: string): boolean {
    return this.#places.some((place) => place.component === component);
  }

  #leadsOn(component: string): boolean {
    return this.#places.some((place) => this.#norms.flow.reaches(component, place.component));
  }

  /** The hop without the messages that fail the `where` of the end, since those are not parts that it must get. */
  #matching(hop: HopTraffic): HopTraffic {
    const counts = (delivery: Delivery): boolean =>
      isAt(delivery, this.#places) || isUndecidedAt(delivery, this.#places);
    const matters = ({ deliveries }: EventPart): boolean =>
      deliveries.length === 0 || deliveries.some(counts);
    return this.#isEnd(hop.to) ? { ...hop, parts: hop.parts.filter(matters) } : hop;
  }

  /** Notes what the hop brought to its receiver, and any part that it lost. Returns the parts that got through. */
  #cross(hop: HopTraffic, sender: Passage, given: PartRange): EventPart[] {
    const isOneForOne = hop.parts.length === 1 && !this.#norms.splits(hop.to);
    const isThrough = (part: EventPart): boolean =>
      part.deliveries.some(
        (step) => isConsumed(step) && !has(step, 'withheld') && step.handler !== 'threw',
      ) ||
      (isOneForOne && this.#wasPassedOn(part));
    const [through, missing] = [hop.parts.filter(isThrough), hop.parts.filter((part) => !isThrough(part))];
    const { least, most } = this.#sent(hop, missing, sender, given);
    const { least: leastBefore = 0, most: mostBefore = 0 } = this.#given.get(hop.to) ?? {};
    this.#given.set(hop.to, {
      least: leastBefore + Math.min(least, through.length),
      most: mostBefore + Math.min(most, through.length),
    });
    if (missing.length === 0 || this.#isSentElsewhere(hop, missing) || this.#isRerouted(missing, sender))
      return through;

    const isReplaced = (part: EventPart): boolean => wasTurnedAway(part) || this.#wasGivenUp(part, sender);
    if (through.length < least) this.#stops.push(this.#whereItStopped(hop, missing));
    else if (most > 1 && !(least === most && missing.every(isReplaced))) this.#stops.push(partial(hop.from));
    return through;
  }

  /** Whether the receiver sent something on for the part, towards the end. It may do so and then never ack the part. */
  #wasPassedOn({ deliveries }: EventPart): boolean {
    const trail = this.#trail;
    const isNextHop = ({ from, component }: Delivery): boolean =>
      this.#norms.flow.follows(from, component) && this.#leadsOn(component);
    return deliveries.some(
      (step) =>
        !this.#isEnd(step.component) &&
        trail.publishesOf(step).some((publish) => trail.deliveriesOf(publish).some(isNextHop)),
    );
  }

  /**
   * How many of the messages on a hop are parts, and not resends. This is a range, because a resend looks like another
   * part if its body differs, for example by a timestamp.
   */
  #sent(hop: HopTraffic, missing: readonly EventPart[], sender: Passage, given: PartRange): PartRange {
    const [count, norm] = [hop.parts.length, this.#norms.ofHop(hop)];
    const publishes = publishesOn([hop]);
    const isRepeated = sender.attempts.length > given.least || wasRestartedOver(sender);
    const last = publishes.reduce((latest, { number }) => Math.max(latest, number), -1);
    const followed = missing.filter((part) => part.publishes.every(({ number }) => number < last));

    if (isRepeated || followed.some(wasTurnedAway)) {
      const usual = norm && !norm.multiplies ? given : isConstant(norm) ? norm : undefined;
      const cap = Math.min(count, norm && this.#norms.merges(hop.from) ? norm.most : count);
      if (usual) return { least: Math.min(cap, usual.least), most: Math.min(cap, usual.most) };
    }
    // A sender may also resend on its own when it gets no answer. We assume so only if its usual number of parts still
    // got through.
    const hasSurplus = count - missing.length >= (norm?.most ?? 0);
    const resent = followed.filter((part) => hasSurplus || wasTurnedAway(part)).length;
    if (!isRepeated) return { least: Math.max(1, count - resent), most: count };
    const kept = hop.parts.filter((part) => !this.#wasGivenUp(part, sender)).length;
    const mayHaveSent = (attempt: TrailStep): boolean =>
      isFinished(attempt) && !(given.least === 1 && this.#sentNoneOf(publishes, attempt, sender));
    const rounds = Math.max(1, sender.attempts.filter(mayHaveSent).length / given.least);
    const ofKeptRounds = publishes.filter((step) => !step.refused && !this.#isFromUnfinished(step, sender));
    const least = Math.min(kept - resent, Math.ceil(ofKeptRounds.length / rounds));
    return { least: Math.min(count, Math.max(1, least)), most: count };
  }

  /**
   * Whether we know that none of these publishes came from this attempt. The probe says what caused each. Behind the
   * proxy we know it only of an attempt that put the message back, to be tried again later.
   */
  #sentNoneOf(publishes: readonly Publish[], attempt: TrailStep, { attempts }: Passage): boolean {
    if (attempt.type !== 'delivery') return false;
    const own = this.#trail.publishesOf(attempt);
    if (own.some((publish) => publishes.includes(publish))) return false;
    return (
      publishes.every(({ parents }) => parents.length > 0) ||
      own.some((publish) => this.#trail.deliveriesOf(publish).some((retry) => attempts.includes(retry)))
    );
  }

  #isFromUnfinished(publish: TrailStep, { inputs, attempts }: Passage): boolean {
    if (inputs.length > 0) return this.#trail.causesOf(publish).every((cause) => !isFinished(cause));
    // Nothing ties a publish to an HTTP request. But if the request was repeated, a process that died had the
    // unfinished one.
    return attempts.length > 1 && publish.incarnation.died;
  }

  /** Whether the part was sent during an attempt that its sender did not finish, and that was then made again. */
  #wasGivenUp({ publishes }: EventPart, sender: Passage): boolean {
    return (
      sender.attempts.some(isFinished) && publishes.every((step) => this.#isFromUnfinished(step, sender))
    );
  }

  #whereItStopped(hop: HopTraffic, missing: readonly EventPart[]): PartStop {
    const context = this.#context;
    const attempts = missing.flatMap(({ deliveries }) => deliveries);
    if (context.hasMissingObservations(hop.from) || context.hasMissingObservations(hop.to))
      return inside(hop.to, 'open', doubts.blind);
    // The message is not needed if another alternative of `anyOf` could take its place, if there is a copy of it, or if
    // its receiver had already done its work.
    const isNeeded =
      (this.#places.length === 1 || this.#isEnd(hop.to)) &&
      !missing.every((part) => this.#hasTwin(part, hop) || this.#wasPassedOn(part));
    const mayNotMatch =
      this.#isEnd(hop.to) && attempts.length === 0 && this.#places.some(({ where }) => where);
    const publishes = [...new Set(missing.flatMap((part) => part.publishes))];
    const own = new Trail([...publishes, ...publishes.flatMap((step) => this.#trail.deliveriesOf(step))]);
    const stops = new ChannelStops(own, context)
      .all()
      .filter((stop) => (stop.destination ?? stop.to) === hop.to);
    const threw =
      attempts.some(({ handler }) => handler === 'threw') && inside(hop.to, 'broken', causes.threw);
    const stop =
      stops.find(({ state }) => state === 'broken') ??
      stops[0] ??
      (threw || inside(hop.to, 'open', doubts.held));
    return stop.state !== 'broken' || (isNeeded && !mayNotMatch) ? stop : partial(hop.from, stop);
  }

  #hasTwin(part: EventPart, { parts }: HopTraffic): boolean {
    const digest = part.publishes[0]?.digest;
    return parts.some(
      (other) => other !== part && (other.isCopy || part.isCopy) && other.publishes[0]?.digest === digest,
    );
  }

  /** Whether a sender that never splits an event gave this message up, and chose another alternative of `anyOf` when it tried again. */
  #isRerouted(missing: readonly EventPart[], sender: Passage): boolean {
    return (
      this.#places.length > 1 &&
      this.#norms.mostSent(sender.component) === 1 &&
      missing.every((part) => this.#wasGivenUp(part, sender))
    );
  }

  /** Whether another alternative of `anyOf` took the same bodies. */
  #isSentElsewhere(hop: HopTraffic, missing: readonly EventPart[]): boolean {
    const taken = this.#trail.deliveries
      .filter((step) => step.component !== hop.to && isAt(step, this.#places))
      .filter((step) => isConsumed(step) && !has(step, 'withheld'))
      .flatMap((step) => this.#trail.causesOf(step).map(({ digest }) => digest));
    return missing.every(({ publishes }) => publishes.some(({ digest }) => taken.includes(digest)));
  }
}
