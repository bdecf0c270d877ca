import type { ObservationBatch, ObservationKind } from './generated.js';

const extendedDeclarations = [
  'queueUnbound',
  'exchangeUnbound',
  'queueDeleted',
  'exchangeDeleted',
  'policyApplied',
  'expirySeen',
  'streamRead',
  'linkDefined',
] as const;

/**
 * The kinds of observation about a dependency, which `peer` names. `connected` is noted once. `called` is laid out in call.ts. The `detail` of
 * `callHit` is the point at which its fault fired, such as `after commit`. That of `unreadable` says why writes may have
 * gone unseen, and that of `unreachable` why the proxy closed a connection.
 */
const aboutDependencies = ['connected', 'called', 'callHit', 'unreadable', 'unreachable'] as const;

/**
 * The kinds of observation that version 1 of the wire schema has no enum symbol for. Adding symbols would break
 * readers of that version. So each travels as a `queueDeclared`, with its real kind in the `group` column.
 */
export const extendedKinds = [...extendedDeclarations, ...aboutDependencies] as const;

export type Kind = ObservationKind | (typeof extendedKinds)[number];

/** The bits of an observation's `flags`. They travel and are stored, so a bit never changes its meaning. */
export const Flag = {
  redelivered: 1 << 0,
  autoAck: 1 << 1,
  /** The message has an `x-death` header, so the broker has dead-lettered it from some queue. */
  deadLettered: 1 << 2,
  /** The message was published on an AMQP channel in confirm mode. */
  confirming: 1 << 3,
  /** On `sent`: no delivery is known to have caused this publish. */
  root: 1 << 4,
  /** On `sent`: the keys were too many for the origin header, which carries one bundle key in their place. */
  bundled: 1 << 5,
  /** The message had no key, so the adapter made one up on delivery. A redelivery would get a different one. */
  anonymous: 1 << 6,
  /** The message's origin header names another run, so it is not counted in this one. */
  stale: 1 << 7,
  /** A fault stopped the message from reaching the broker, or from reaching the application's handler. */
  withheld: 1 << 8,
  /** The rules' `valid` expression is false for this message. */
  invalid: 1 << 9,
  /** The rules' `valid` expression could not be evaluated for this message. */
  unchecked: 1 << 10,
  /**
   * On a handler's end: the handler waited for something, such as I/O. Its end then shows that the work is done,
   * whereas a handler that returns at once may only have put the message aside.
   */
  waited: 1 << 11,
  /** The handler of this delivery had published a message by the time of this observation. */
  published: 1 << 12,
  /** With this observation, the delivery has been settled (acked, rejected or requeued) and its handler has ended. */
  closed: 1 << 13,
  /** On `queueDeclared`: the queue has a dead-letter exchange, which `exchange` and `routingKey` give. */
  deadLetters: 1 << 14,
  /** The proxy made this observation. It can't see a handler, so an ack has to stand for the end of the work. */
  wire: 1 << 15,
  /** On `faulted` and `severed`: the fault fired at a step of a message, which shows that it met traffic. */
  atStep: 1 << 16,
  /**
   * On `severed`: the named fault had already fired, and this lost connection is only a consequence, not another
   * hit.
   */
  aftereffect: 1 << 18,
  /**
   * On the workload's `sent`: the event went to an HTTP endpoint, which `routingKey` names, and not to the broker.
   */
  http: 1 << 17,
  /** A fault changed the message's body. */
  tampered: 1 << 19,
  /** On `received`: the adapter already had the run's rules when it read this message. */
  ruled: 1 << 20,
  /** On `queueDeclared`: the queue is a priority queue. */
  prioritized: 1 << 21,
  /** On `queueDeclared`: the queue has a single active consumer. */
  singleActive: 1 << 22,
  /** On `sent`: the message is not persistent. */
  transient: 1 << 23,
  /** On `received`: according to its `x-death` header, the message last left a queue because it expired. */
  expired: 1 << 24,
  /** On `received`: according to its `x-death` header, the message last left a queue because that queue was full. */
  overflowed: 1 << 25,
  /** On `severed`: the client's socket ended with no AMQP close, as when its process dies. */
  hungUp: 1 << 26,
  /**
   * On `received`: another connection of this client had just broken. Until a client hears of that, it publishes into the
   * broken connection, where the proxy sees nothing.
   */
  afterBreak: 1 << 27,
  /**
   * On `sent`: the delivery that caused it had already caused a publish with this routing key and this event's key. Only
   * an adapter that samples sets it.
   */
  sibling: 1 << 28,
  /** On `received`: according to its `x-death` header, the message had been rejected from this same queue. */
  cameBack: 1 << 29,
} as const;

/** A broken connection is blamed only for the events that its program handled within this time before or after the break. */
export const breakNoticeMs = 1000;

/** The kinds of observation that describe the broker's topology, and not a step of a message. */
export const declarations: ReadonlySet<Kind> = new Set([
  'queueDeclared',
  'exchangeDeclared',
  'queueBound',
  'exchangeBound',
  'consuming',
  ...extendedDeclarations,
]);

export const dependencyKinds: ReadonlySet<Kind> = new Set(aboutDependencies);

/**
 * One thing that an adapter saw happen, such as a publish, a delivery, an ack or a declaration. Code often calls it
 * a row, since it travels as one row of a batch. A follow-up (a confirm, an ack, a handler's end) repeats the
 * fields of the `sent` or `received` that it is about, so that it can be understood even if that one is lost.
 */
export interface Observation {
  kind: Kind;
  timeMs: number;
  /**
   * For a `sent` or `received`, its own number. For a follow-up, the number of the `sent` or `received` that it is
   * about.
   */
  subject: number;
  /** For a follow-up, the microseconds since the `sent` or `received` that it is about. */
  ageUs: number;
  component: string;
  queue: string;
  exchange: string;
  routingKey: string;
  /**
   * Its meaning depends on the kind:
   * - for a delivery, the component that sent the message;
   * - for a publish, the field in which a known key was found although the rules' key expression missed it;
   * - for an exchange, its alternate exchange;
   * - for a binding between exchanges, its destination;
   * - for a call, or a fault on a dependency's connection, that dependency.
   */
  peer: string;
  /**
   * For a delivery, the incarnation that published the message and the number of its `sent`, from the origin
   * header.
   */
  originIncarnation: string;
  originNumber: number;
  flags: number;
  /** Each `where` condition in the rules has a bit, which is set here if the condition is true for this message. */
  matches: number;
  /** The bits of the `where` conditions that could not be evaluated for this message. */
  undecided: number;
  /** The id of the fault that fired at this step. */
  fault: string;
  /**
   * Further text, whose meaning depends on the kind: an exchange's type, a queue's settings, a binding's arguments,
   * a publish's envelope, a consumer's prefetch, or why an expression could not be evaluated for a delivery.
   */
  detail: string;
  /**
   * The CRC-32 of the body. Messages with the same key but different digests are different parts of an event, not
   * repeats. A delivery has a digest only during a run.
   */
  digest: number;
  /** A hash of the group within which the order of messages is checked. */
  group: string;
  /** The keys of the lifecycles that the message belongs to. */
  keys: readonly string[];
  /** For a publish, the numbers of the deliveries that caused it. */
  parents: readonly number[];
  /** On `received`: the size of the body as it was delivered. An adapter of release 1 does not report it. */
  bytes: number | undefined;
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

/** Creates an observation, with every field that is not given set to empty or zero. */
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
    bytes: fields.bytes,
  };
}

/** Creates a follow-up, such as a confirm or an ack, to the `sent` or `received` observation `first`. */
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
  row.bytes = undefined;
  return row;
}

/** The kind in a fault's id: `drop` for `drop#1`. */
export const faultKind = (id: string): string => id.replace(/#.*/, '');
/**
 * The scenario's fault that an id belongs to: `drop#1` for `drop#1.3@RUN`, which is its third start in the run RUN.
 */
export const faultOf = (id: string): string => id.replace(/[.@].*/, '');
