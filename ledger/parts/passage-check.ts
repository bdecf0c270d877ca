import { isAt, ackProvesWork } from '../context/handling.js';
import { type HopTraffic, isFinished, type Passage, partsOn, publishesOn } from './hops.js';
import { isKnownToPassWhole, messagesOn, mostlyPassesWhole, type Norms } from './norms.js';
import { causes, doubts } from '../outcome.js';
import { breakMetBy, type Delivery, has, isConsumed, type TrailStep } from '../fold/steps.js';
import { inside, interruptionOfOutput, type Stop } from '../stops/stop.js';
import type { JudgingContext } from '../context/judging-context.js';
import type { Trail } from '../fold/trail.js';

export interface PartStop extends Stop {
  /** For a doubt: the loss that it becomes if a part turns out to be missing. */
  likely?: Stop;
}

/** The doubt that a part may be missing at this component. */
export const partial = (
  component: string,
  likely = inside(component, 'broken', causes.missingPart),
): PartStop => ({
  ...inside(component, 'open', doubts.partial),
  likely,
});

/** Finds the parts of one event that a component was given, or should have made, and did not pass on. */
export class PassageCheck {
  readonly #trail: Trail;
  readonly #context: JudgingContext;
  readonly #norms: Norms;
  readonly #leadsOn: (component: string) => boolean;

  /** `leadsOn` says whether a component is on the way to the end in question. */
  constructor(trail: Trail, context: JudgingContext, norms: Norms, leadsOn: (component: string) => boolean) {
    this.#trail = trail;
    this.#context = context;
    this.#norms = norms;
    this.#leadsOn = leadsOn;
  }

  /** Finds where a part stopped inside the component. `given` is how many parts got through to it. */
  stopIn(passage: Passage, given: number): PartStop | undefined {
    const [context, norms] = [this.#context, this.#norms];
    const { component, outputs } = passage;
    if (norms.isEmpty) return undefined;
    const isBatcher = context.ledger.flow.batchers.has(component);
    const gathered = isBatcher || norms.merges(component) ? this.#diedHolding(passage) : undefined;
    if (gathered || isBatcher) return gathered;

    const interruption = this.#interruptionOf(passage);
    const swallowed = this.#swallowed(passage, given, interruption);
    if (swallowed || !this.#splits(passage)) return swallowed;
    if (interruption !== undefined && messagesOn(outputs) < norms.mostSent(component))
      return partial(component, inside(component, 'broken', interruption));
    return !context.rules.parked && this.#hasSentAside(component)
      ? {
          ...inside(component, 'open', doubts.unread),
          likely: inside(component, 'broken', causes.missingPart),
        }
      : undefined;
  }

  /**
   * Finds that the component passed on fewer parts than it got. That is a loss only if it is known to pass on every
   * part, and an interruption explains why it did not.
   */
  #swallowed(passage: Passage, given: number, interruption: string | undefined): PartStop | undefined {
    const norms = this.#norms;
    const { component, inputs, outputs } = passage;
    const [sent, allowed] = [messagesOn(outputs), this.#allowedToEnd(passage, interruption)];
    const owed = inputs.length > 0 ? given - allowed : 0;
    const isShort = (hop: HopTraffic): boolean =>
      this.#leadsOn(hop.to) && hop.parts.length < owed && mostlyPassesWhole(norms.ofHop(hop));
    const hasSentTooFew = norms.merges(component)
      ? sent < Math.min(1, owed)
      : sent < owed || outputs.some(isShort);
    if (!hasSentTooFew) return undefined;
    const isProven =
      allowed === 0 &&
      outputs.some((hop) => isKnownToPassWhole(norms.ofHop(hop))) &&
      !this.#context.hasMissingObservations(component);
    return isProven && interruption !== undefined
      ? inside(component, 'broken', interruption)
      : {
          ...inside(component, 'open', doubts.swallowed),
          likely: inside(component, 'broken', causes.silent),
        };
  }

  /**
   * Raises a doubt if a component that gathers parts acked one, and died before it sent anything more for the event.
   * Its successor may have sent the result without that part. With `valid` there is no doubt, since that would show it.
   */
  #diedHolding({ component, inputs, outputs }: Passage): PartStop | undefined {
    const sent = publishesOn(outputs);
    const wasPassedOn = ({ incarnation, number, lastNumber }: Delivery): boolean => {
      const after =
        this.#norms.acksFirst(component) && this.#context.ledger.flow.batchers.has(component)
          ? lastNumber
          : number;
      return sent.some((publish) => publish.incarnation === incarnation && publish.number > after);
    };
    const isSafe = (step: Delivery): boolean => ackProvesWork(step, this.#context) || wasPassedOn(step);
    const taken = inputs
      .flatMap(({ parts }) => (parts.length > 1 ? parts : []))
      .map(({ deliveries }) => deliveries.filter((step) => isConsumed(step) && !has(step, 'withheld')));
    const held = taken.find((steps) => steps.length > 0 && !steps.some(isSafe))?.[0];
    return held && this.#context.rules.valid === null
      ? inside(component, 'open', doubts.gathered)
      : undefined;
  }

  #splits({ outputs }: Passage): boolean {
    return outputs.some((hop) => this.#norms.ofHop(hop)?.multiplies);
  }

  #hasSentAside(component: string): boolean {
    return this.#trail.publishes.some(
      (step) => step.component === component && this.#norms.sideQueueOf(step, this.#trail) !== undefined,
    );
  }

  /** How many of the component's parts `mayEndAt` allows to stop here. */
  #allowedToEnd({ inputs }: Passage, interruption: string | undefined): number {
    const { mayEndAt } = this.#context.rules;
    // After an interruption, only a `where` shows that a part was meant to stop, and was not being worked on at the
    // time.
    const places = interruption === undefined ? mayEndAt : mayEndAt.filter(({ where }) => where);
    return partsOn(inputs).filter(({ deliveries }) => deliveries.some((delivery) => isAt(delivery, places)))
      .length;
  }

  /**
   * The interruption that may have cut the component's work short, at a point when the event would not be delivered
   * again.
   */
  #interruptionOf({ component, inputs, outputs, attempts }: Passage): string | undefined {
    if (inputs.length === 0)
      return attempts.length > 0 && !attempts.some(isFinished) ? causes.accepted : undefined;
    const { rules, system } = this.#context;
    const isEarly =
      rules.earlyAckers.includes(component) ||
      (this.#norms.acksFirst(component) && !system.final?.lateAckers.includes(component));
    const isUnconfirmed = publishesOn(outputs).some((publish) => !has(publish, 'confirming'));
    const wasAtRisk = (step: TrailStep): step is Delivery => {
      if (step.type === 'publish' || !isConsumed(step)) return false;
      // Its ack may have got through on one connection while the connection that carries its publishes was broken.
      const brokeMeanwhile = (breakMetBy(step) ?? Infinity) < step.lastNumber;
      return isEarly || !step.handler || (isUnconfirmed && brokeMeanwhile);
    };
    return attempts.filter(wasAtRisk).flatMap((step) => interruptionOfOutput(step) ?? [])[0];
  }
}
