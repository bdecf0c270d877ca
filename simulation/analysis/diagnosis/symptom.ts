import type { Judgement } from '../../../ledger/judge/judge.js';
import { causes } from '../../../ledger/outcome.js';
import { isConsumed } from '../../../ledger/fold/steps.js';
import type { JudgingContext } from '../../../ledger/context/judging-context.js';
import type { OrderReport } from '../../recording/report.js';
import type { Death, RecordedState } from '../../recording/manifest.js';
import type { Arrivals } from './arrivals.js';
import type { Injections, LifecycleEvidence } from './injections.js';
import type { Waits } from './waits.js';

/** All that diagnosis knows of a run. Only `injections` says what was injected. */
export interface Facts {
  context: JudgingContext;
  scene: Pick<RecordedState, 'clocks' | 'outages'>;
  injections: Injections;
  deaths: readonly Pick<Death, 'instance' | 'fault'>[];
  peakDepths: ReadonlyMap<string, number>;
  order: OrderReport | null;
  arrivals: Arrivals;
  /** When the last event moved or, if that is later, when the last sample was taken. */
  endMs: number;
}

/** And what is known once every lifecycle has been looked at. */
export interface RunFacts extends Facts {
  waits: Waits;
  /** An event is lost on a route that led to no queue, or with no known cause. */
  isAnyAstray: boolean;
}

export interface Case extends Judgement, LifecycleEvidence {
  key: string;
}

/** Where the evidence is more exact than the symptom, these take the place of the symptom's own. */
export interface Advice {
  remedy?: string;
  causes?: string[];
}

interface Particulars extends Advice {
  at: string;
  /** A sentence that follows the evidence, such as the broker's own words. */
  detail?: string | undefined;
  /** The kind of the fault that is known to have done it. */
  takenBy?: string | undefined;
}

/** Signs with the same place and wording add up to one finding. */
export interface Sign extends Particulars {
  /** The evidence, up to the number of events. */
  lead: string;
  /** And what became of them, such as "acked and never sent". */
  fate: string;
}

export interface Sighting extends Particulars {
  evidence: string;
  count: number;
  examples?: string[];
}

export interface Symptom {
  /** For the manual. */
  seenAs: string;
  remedy: string;
  /** The faults that give this symptom by themselves, even in a sound application. */
  stagedBy?: readonly string[];
  /** For when one of them did, if `remedy` would send the reader to look for another cause. */
  remedyIfStaged?: string;
  inLifecycle?(lifecycle: Case, facts: Facts): Sign[];
  inRun?(facts: RunFacts): Sighting[];
}

export const needsNoRemedy =
  'The run did this on purpose. It needs no remedy unless a check fails because of it.';

/** The broker had it back unacked when a connection broke, and never offered it again. */
export const wasForgotten = ({ loss, trail }: Case): boolean =>
  loss !== undefined &&
  loss.from !== loss.to &&
  [causes.crash, causes.connectionLost].some((cause) => cause === loss.cause) &&
  trail.deliveries.some((step) => step.component === loss.to && !isConsumed(step));

/** Whether its last hop led through a queue that is read with auto-ack. A component may read other queues that way. */
export const wasOnAutoAck = ({ loss, trail }: Case, context: JudgingContext): boolean =>
  trail.publishes
    .filter(({ component }) => component === loss?.from)
    .flatMap((publish) =>
      context.queuesOf(publish).flatMap((queue) => context.queuesAfter(queue, publish.routingKey)),
    )
    .some(
      (queue) =>
        context.ledger.topology.isAutoAcked(queue) &&
        context.ledger.topology.consumersOf(queue).includes(loss?.to ?? ''),
    );

export { hopName } from './hop-name.js';

export const signIf = (
  holds: unknown,
  at: string,
  lead: string,
  fate: string,
  more?: Omit<Particulars, 'at'>,
): Sign[] => (holds ? [{ at, lead, fate, ...more }] : []);
