import type { ObservationBatch, ObservationKind } from './generated.js';

/**
 * Kinds for which version 1 of the wire schema has no symbol. Each travels as a `queueDeclared` whose `group` names it,
 * so that a program which was written against that schema can still decode the batch.
 */
export const extendedKinds = [
  'queueUnbound',
  'exchangeUnbound',
  'queueDeleted',
  'exchangeDeleted',
  'policyApplied',
  'expirySeen',
  'streamRead',
  'linkDefined',
] as const;

export type Kind = ObservationKind | (typeof extendedKinds)[number];

export const Flag = {
  redelivered: 1 << 0,
  autoAck: 1 << 1,
  /** The broker moved the message here from another queue. */
  deadLettered: 1 << 2,
  /** Published on an AMQP channel with confirms. */
  confirming: 1 << 3,
  /** Nothing that we saw caused this message. */
  root: 1 << 4,
  /** The header carries a bundle key in place of these keys. */
  bundled: 1 << 5,
  /** The key was made up on delivery, so a redelivery would get another. */
  anonymous: 1 << 6,
  /** Left over from another run. */
  stale: 1 << 7,
  /** A fault kept the message from the broker, or from the handler. */
  withheld: 1 << 8,
  invalid: 1 << 9,
  /** `valid` could not be evaluated. */
  unchecked: 1 << 10,
  /** The handler waited for something, so its end says that the work is done, not merely put aside. */
  waited: 1 << 11,
  /** The handler had published by now. */
  published: 1 << 12,
  /** The delivery is now both settled and worked off. */
  closed: 1 << 13,
  /** On `queueDeclared`: `exchange` and `routingKey` say where its dead letters go. */
  deadLetters: 1 << 14,
  /** Seen by a proxy, which can't see a handler. An ack then stands for the end of the work. */
  wire: 1 << 15,
  /** On `faulted` and `severed`: the fault struck at a step of an event, and so met traffic. */
  atStep: 1 << 16,
  /** On `severed`: the fault that it names had fired before, and this only follows from it. */
  aftereffect: 1 << 18,
  /** On the workload's `sent`: it went to an HTTP entry, which `routingKey` names. */
  http: 1 << 17,
  /** A fault changed the body. */
  tampered: 1 << 19,
  /** On `received`: it was read by the rules of a run. */
  ruled: 1 << 20,
  /** On `queueDeclared`. */
  prioritized: 1 << 21,
  singleActive: 1 << 22,
  /** On `sent`: the message is not persistent. */
  transient: 1 << 23,
  /** On `received`: its `x-death` header says that it last left a queue because it had expired, or the queue was full. */
  expired: 1 << 24,
  overflowed: 1 << 25,
  /** On `severed`: the client's socket ended with no AMQP close, as when its process dies. */
  hungUp: 1 << 26,
} as const;

/** Kinds that say how exchanges and queues are connected. */
export const declarations: ReadonlySet<Kind> = new Set([
  'queueDeclared',
  'exchangeDeclared',
  'queueBound',
  'exchangeBound',
  'consuming',
  ...extendedKinds,
]);

/**
 * One row of a batch. A follow-up (a confirm, an ack, a handler's end) repeats the fields of the `sent` or
 * `received` that it is about, so that it can be understood if that one is lost.
 */
export interface Observation {
  kind: Kind;
  timeMs: number;
  /** The number of the `sent` or `received` that this is, or follows up. */
  subject: number;
  ageUs: number;
  component: string;
  queue: string;
  exchange: string;
  routingKey: string;
  /** A delivery's sender; the field of a publish that holds a key which the rules miss; an exchange's alternate; the destination of an exchange's binding. */
  peer: string;
  originIncarnation: string;
  originNumber: number;
  flags: number;
  /** A bit for each `where` of the rules that holds, and for each that could not be evaluated. */
  matches: number;
  undecided: number;
  /** The id of the fault that fired at this step. */
  fault: string;
  /** An exchange's type, a queue's settings, a binding's arguments, a publish's envelope, a consumer's prefetch, or why an expression could not be evaluated. */
  detail: string;
  /** The CRC-32 of the body, which tells the parts of an event from its repeats. A delivery has it only in a run. */
  digest: number;
  /** The group within which order matters. */
  group: string;
  keys: readonly string[];
  /** The numbers of the deliveries that caused a publish. */
  parents: readonly number[];
}

export type BatchHeader = Pick<
  ObservationBatch,
  | 'system'
  | 'systemVersion'
  | 'run'
  | 'instance'
  | 'incarnation'
  | 'components'
  | 'first'
  | 'ending'
  | 'sentAtMs'
>;

const none: readonly never[] = [];

export function observation(fields: Pick<Observation, 'kind'> & Partial<Observation>): Observation {
  return {
    kind: fields.kind,
    timeMs: fields.timeMs ?? 0,
    subject: fields.subject ?? 0,
    ageUs: fields.ageUs ?? 0,
    component: fields.component ?? '',
    queue: fields.queue ?? '',
    exchange: fields.exchange ?? '',
    routingKey: fields.routingKey ?? '',
    peer: fields.peer ?? '',
    originIncarnation: fields.originIncarnation ?? '',
    originNumber: fields.originNumber ?? 0,
    flags: fields.flags ?? 0,
    matches: fields.matches ?? 0,
    undecided: fields.undecided ?? 0,
    fault: fields.fault ?? '',
    detail: fields.detail ?? '',
    digest: fields.digest ?? 0,
    group: fields.group ?? '',
    keys: fields.keys ?? none,
    parents: fields.parents ?? none,
  };
}

/** What happened next to the message that `first` observed. */
export function followUp(
  first: Observation,
  kind: ObservationKind,
  timeMs: number,
  flags = 0,
  fault = '',
): Observation {
  const ageUs = Math.round((timeMs - first.timeMs) * 1000);
  const row = observation(first);
  row.kind = kind;
  row.timeMs = timeMs;
  row.ageUs = ageUs;
  row.flags |= flags;
  row.fault = fault;
  return row;
}

/** A fault's id is `drop#1`, and that of its third start in some run `drop#1.3@RUN`. */
export const faultKind = (id: string): string => id.replace(/#.*/, '');
export const faultOf = (id: string): string => id.replace(/[.@].*/, '');
