/** The way from one component to the next. For a loss inside a component, `from` and `to` both name that component. */
export interface Hop {
  from: string;
  to: string;
}

export interface Loss extends Hop {
  cause: string;
  /** A sentence that explains the cause. It names the queue or the exchange, or quotes what the broker said. */
  detail?: string | undefined;
}

/**
 * How a lifecycle ended. It is `refused` if its source did not take the event on. A lost event `neverEntered` if no
 * component got it from its source, and otherwise it `failed`. It is `unknown` if the evidence does not settle it.
 */
export type Outcome =
  | { class: 'refused' }
  | {
      class: 'succeeded';
      duplicated: boolean;
      recovered: boolean;
      late: boolean;
      filtered: boolean;
      /** An end got the event again after a delivery that it had not acked, and may have done its work twice. */
      mayBeDuplicated?: true;
      /** The time from end to end. Undefined if no end was seen to handle the event. */
      elapsedMs: number | undefined;
    }
  | { class: 'failed' | 'neverEntered'; loss: Loss }
  /** `loss` says where the evidence ends, and why. Only one that got to a guessed end has `elapsedMs`. */
  | { class: 'unknown'; loss: Loss; elapsedMs?: number | undefined };

export const isLost = (outcome: Outcome): outcome is Extract<Outcome, { class: 'failed' | 'neverEntered' }> =>
  outcome.class === 'failed' || outcome.class === 'neverEntered';

/** Why an event was lost. The kind of an injected fault, such as `drop`, can also be a cause. */
export const causes = {
  kill: 'kill',
  stop: 'stop',
  corrupt: 'corrupt',
  misroute: 'misroute',
  crash: 'crash',
  connectionLost: 'connection or channel lost',
  closedByBroker: 'closed by the broker',
  givenUp: 'requeued until the broker gave up',
  accepted: 'accepted with nothing sent',
  silent: 'acked with nothing sent',
  threw: 'handler error',
  rejected: 'rejected',
  refused: 'publish refused',
  unroutable: 'unroutable',
  parked: 'parked',
  noConsumer: 'no consumer',
  expired: 'expired',
  overflow: 'overflow',
  queueExpired: 'queue expired',
  queueDeleted: 'queue deleted',
  noDeadLetterExchange: 'dead-letter exchange missing',
  alternate: 'sent to the alternate exchange',
  skippedOffset: 'stream offset skipped',
  classicQueue: 'classic queue on a failed node',
  neverConfirmed: 'publish never confirmed',
  invalid: 'invalid result',
  notStored: 'acked but not stored',
  neverStored: 'not stored',
  missingPart: 'a part is missing',
  unexplained: 'unexplained',
} as const;

/** These causes are inferred from a message being in no queue. It may yet turn up in the socket of a paused process. */
export const causesByAbsence: ReadonlySet<string> = new Set([
  causes.expired,
  causes.overflow,
  causes.skippedOffset,
  causes.unexplained,
]);

/** Why the outcome of a lifecycle is `unknown`. */
export const doubts = {
  queued: 'still queued',
  delayed: 'held in a delay queue or exchange',
  unseenPolicy: 'a policy or binding that EventSim cannot see may have moved it',
  shovel: 'a shovel or federation link would have moved it',
  held: 'still being handled',
  moving: 'still moving',
  unproven: 'the work may or may not have been done',
  unsureWrite: 'its writes do not show whether it is stored',
  blind: 'observations are missing',
  unobserved: 'its consumer has no adapter',
  polled: 'it was purged, or taken by a program with no adapter',
  keyless: 'what it sends cannot be traced to its cause',
  timer: 'its output may have come from a timer',
  moved: 'it may have gone to an error or retry queue',
  partial: 'it was split, and a part may be missing',
  swallowed: 'a part was acked, and not passed on',
  gathered: 'a part was acked, and may have died in memory',
  unseenJoin: 'it may be waiting in a join',
  unlearnt: 'too few keys have been followed to tell if it is whole',
  ignored: 'the entry sent nothing, which may be right',
  unread: 'it was sent where nobody reads, unlike other events',
  contradicted: 'it is stored, though no end got it',
  keyGap: 'the key does not find the events at every hop',
  spoiled: 'an instrument of the run failed',
  undecided: 'an expression could not be evaluated',
  tainted: 'a corrupted or misrouted message was accepted',
  cycling: 'it goes round in a cycle',
  sprawling: 'it has too many messages to tell where it stopped',
  unwatched: 'part of it came before the run could watch',
  repeated: 'its key was emitted more than once',
  guessedEnd: 'its end is a guess',
  unheardEnd: 'its end has not been heard from',
  overflowing: 'it may have overflowed',
  unknownRoute: 'no queue is known for its route',
} as const;

/**
 * Whether the event ended at a place that the scenario marks as a guess, or at a component that never publishes in a
 * system whose ends nobody has stated.
 */
export const isAtGuessedEnd = (outcome: Outcome): boolean =>
  outcome.class === 'unknown' && outcome.loss.cause === doubts.guessedEnd;

/** The time from end to end of an event that got to its end, be that stated or guessed. */
export const elapsedMsOf = (outcome: Outcome): number | undefined =>
  'elapsedMs' in outcome ? outcome.elapsedMs : undefined;

/** Turns a loss into a doubt about the same place, with another cause if one is given. Any other outcome stays. */
export const asDoubt = (outcome: Outcome, instead?: Pick<Loss, 'cause' | 'detail'>): Outcome =>
  isLost(outcome)
    ? {
        class: 'unknown',
        loss: instead ? { from: outcome.loss.from, to: outcome.loss.to, ...instead } : outcome.loss,
      }
    : outcome;

/**
 * Lifecycles counted by their outcome. `emitted` leaves out the refused ones, and `lost` is the sum of `failed` and
 * `neverEntered`. The order of `emptyTally`'s fields is part of the wire format of a partition's summary.
 */
export interface Tally {
  emitted: number;
  succeeded: number;
  failed: number;
  neverEntered: number;
  unknown: number;
  lost: number;
  duplicated: number;
  recovered: number;
  late: number;
  filtered: number;
  refused: number;
}

export const emptyTally = (): Tally => ({
  emitted: 0,
  succeeded: 0,
  failed: 0,
  neverEntered: 0,
  unknown: 0,
  lost: 0,
  duplicated: 0,
  recovered: 0,
  late: 0,
  filtered: 0,
  refused: 0,
});

/** The ways in which a success can be less than plain. Each is counted within `succeeded`. */
export const partsOfSuccess = ['duplicated', 'recovered', 'late', 'filtered'] as const;

/** Adds `step` lifecycles with this outcome to the tally. A negative step takes them out again. */
export function count(tally: Tally, outcome: Outcome, step = 1): void {
  tally[outcome.class] += step;
  if (outcome.class !== 'refused') tally.emitted += step;
  if (isLost(outcome)) tally.lost += step;
  if (outcome.class === 'succeeded')
    for (const part of partsOfSuccess) if (outcome[part]) tally[part] += step;
}
