import type { Judgement } from '../../../ledger/judge/judge.js';
import { causes } from '../../../ledger/outcome.js';
import { isConsumed } from '../../../ledger/fold/steps.js';
import type { JudgingContext } from '../../../ledger/context/judging-context.js';
import type { OrderReport } from '../../recording/report.js';
import type { Comparison, Death, RecordedState } from '../../recording/manifest.js';
import type { AbsentConsumer } from '../measures/absent-consumers.js';
import type { Arrivals } from './arrivals.js';
import type { Injections, LifecycleEvidence } from './injections.js';
import type { Waits } from './waits.js';

/** All that a symptom may read about a run. Only `injections` and `deaths` reveal which faults were injected. */
export interface Facts {
  context: JudgingContext;
  finalState: Pick<RecordedState, 'clocks' | 'outages' | 'cluster'>;
  injections: Injections;
  deaths: readonly Pick<Death, 'instance' | 'fault'>[];
  absentConsumers: readonly AbsentConsumer[];
  /** For each queue, the most messages that any sample found in it. */
  peakDepths: ReadonlyMap<string, number>;
  order: OrderReport | null;
  /** For each event whose outputs differ from those without faults, where they do. */
  differences: ReadonlyMap<string, Comparison['different']>;
  arrivals: Arrivals;
  /** The components that were seen to ack some event before they committed it. */
  ackersBeforeCommit: ReadonlySet<string>;
  /** When the last event moved or, if that is later, when the last sample was taken. */
  endMs: number;
}

/** The facts, with those that are known only after every lifecycle has been looked at. */
export interface RunFacts extends Facts {
  waits: Waits;
  /**
   * Whether any event was lost on a route that led to no queue, or vanished, without an injected fault having taken it.
   */
  hasRoutingLoss: boolean;
}

export interface DiagnosedLifecycle extends Judgement, LifecycleEvidence {
  key: string;
}

/**
 * A remedy and causes for one finding. Where the evidence is specific, they replace the general ones of its symptom.
 */
export interface Advice {
  remedy?: string;
  causes?: string[];
}

interface Particulars extends Advice {
  /** The component, instance, hop or queue at which the symptom shows. */
  at: string;
  /** A sentence that follows the evidence, such as the broker's own words. */
  detail?: string | undefined;
  /** The kind of the injected fault that is known to have taken the message. */
  takenBy?: string | undefined;
}

/**
 * A symptom as it shows in one lifecycle. Signs with the same wording are counted together, and become one finding
 * whose evidence reads "LEAD: 3 events were FATE."
 */
export interface Sign extends Particulars {
  /** The start of the evidence, such as "billing acks before it publishes". */
  lead: string;
  /** What became of the events, such as "acked and never sent". */
  fate: string;
  /** Tells this event's steps in order. It is called for one event of each finding. */
  story?: (() => string) | undefined;
}

/** A symptom as it shows at one place over the whole run, with its count and its finished sentence of evidence. */
export interface Sighting extends Particulars {
  evidence: string;
  count: number;
  examples?: string[];
}

/**
 * One recognisable way of going wrong. To add one, list it in symptoms.ts, and under each of its causes in taxonomy.ts.
 */
export interface Symptom {
  /** How the symptom is recognised, for the table in the manual. */
  seenAs: string;
  remedy: string;
  /** The kinds of fault that bring this symptom about by themselves, even in a correct application. */
  stagedBy?: readonly string[];
  /**
   * Replaces `remedy` when an injected fault explains the finding, so that the reader is not sent to look for another
   * cause.
   */
  remedyIfStaged?: string;
  /** The vaguer symptoms, later in the list, that are not looked for in a lost lifecycle which shows this one. */
  replaces?: readonly string[];
  /** Looks for the symptom in one lifecycle. */
  inLifecycle?(lifecycle: DiagnosedLifecycle, facts: Facts): Sign[];
  /** Looks for the symptom in the run as a whole, after `inLifecycle` has seen every lifecycle. */
  inRun?(facts: RunFacts): Sighting[];
}

export const needsNoRemedy =
  'The run did this on purpose. It needs no remedy unless a check fails because of it.';

/**
 * Whether the message was still unacked when its consumer died or lost its connection, and was never delivered again.
 */
export const wasForgotten = ({ loss, trail }: DiagnosedLifecycle): boolean =>
  loss !== undefined &&
  loss.from !== loss.to &&
  [causes.crash, causes.connectionLost].some((cause) => cause === loss.cause) &&
  trail.deliveries.some((step) => step.component === loss.to && !isConsumed(step));

/**
 * Whether the hop on which the event was lost leads through a queue that is consumed with auto-ack. It goes by the
 * queue, because one component may use auto-ack on some queues and not on others.
 */
export const wasOnAutoAck = ({ loss, trail }: DiagnosedLifecycle, context: JudgingContext): boolean =>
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

/** Gives a list with one sign if `holds` is truthy, and otherwise an empty list. */
export const signIf = (
  holds: unknown,
  at: string,
  lead: string,
  fate: string,
  more?: Omit<Sign, 'at' | 'lead' | 'fate'>,
): Sign[] => (holds ? [{ at, lead, fate, ...more }] : []);
