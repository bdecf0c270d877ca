/** For a loss inside a component, both ends name it. */
export interface Hop {
  from: string;
  to: string;
}

export interface Loss extends Hop {
  cause: string;
}

export type Outcome =
  | { class: 'refused' }
  | {
      class: 'succeeded';
      duplicated: boolean;
      recovered: boolean;
      late: boolean;
      filtered: boolean;
      /** Undefined if its start or its end was not seen. */
      elapsedMs: number | undefined;
    }
  | { class: 'failed' | 'neverEntered'; loss: Loss }
  /** `loss` says where the evidence ends, and why. */
  | { class: 'unknown'; loss: Loss };

/** Beside these, a cause can be the kind of an injected fault. */
export const causes = {
  kill: 'kill',
  stop: 'stop',
  corrupt: 'corrupt',
  misroute: 'misroute',
  crash: 'crash',
  connectionLost: 'connection or channel lost',
  givenUp: 'requeued until the broker gave up',
  accepted: 'accepted with nothing sent',
  silent: 'acked with nothing sent',
  threw: 'handler error',
  rejected: 'rejected',
  refused: 'publish refused',
  unroutable: 'unroutable',
  parked: 'parked',
  noConsumer: 'no consumer',
  invalid: 'invalid result',
  notStored: 'acked but not stored',
  unexplained: 'unexplained',
} as const;

export const doubts = {
  queued: 'still queued',
  held: 'still being handled',
  moving: 'still moving',
  unproven: 'the work may or may not have been done',
  blind: 'observations are missing',
  unobserved: 'its consumer has no adapter',
  keyless: 'what it sends cannot be traced to its cause',
  moved: 'it may have gone to an error or retry queue',
  partial: 'it was split, and a part did not arrive',
  undecided: 'an expression could not be evaluated',
  tainted: 'a corrupted or misrouted message was accepted',
  cycling: 'it goes round in a cycle',
  sprawling: 'it has too many messages to tell where it stopped',
  unwatched: 'part of it came before the run could watch',
  repeated: 'its key was emitted more than once',
} as const;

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

export const partsOfSuccess = ['duplicated', 'recovered', 'late', 'filtered'] as const;

export function count(tally: Tally, outcome: Outcome): void {
  tally[outcome.class]++;
  if (outcome.class !== 'refused') tally.emitted++;
  if (outcome.class === 'failed' || outcome.class === 'neverEntered') tally.lost++;
  if (outcome.class === 'succeeded') for (const part of partsOfSuccess) if (outcome[part]) tally[part]++;
}
