import type { Damage, FaultCommand, FaultOptions } from './generated.js';

/** The directions of a connection that a fault applies to. A dependency takes the place of the broker in these names. */
export interface FaultDirections {
  toBroker: boolean;
  fromBroker: boolean;
}

/**
 * What an adapter can be told to do. A `FaultCommand` carries one of these, and its other fields say which messages or
 * connections it applies to.
 *
 * The actions in simulation/actions send these values, and adapters/faults carries them out. A kind that is added here
 * does not compile until it has an entry in `parsers` below and in the table of adapters/faults.
 */
export type Fault =
  // Faults on one step of a message.
  | { kind: 'drop' }
  | { kind: 'duplicate' }
  | { kind: 'delay'; delayMs: number; jitterMs: number }
  | { kind: 'slow'; delayMs: number; jitterMs: number }
  /** The message waits until `behind` later ones have passed it, for at most `delayMs`. */
  | { kind: 'reorder'; behind: number; delayMs: number }
  | { kind: 'corrupt'; damage: Exclude<Damage, 'field'> }
  /** `field` is a path such as `order.total`, and `value` is JSON. */
  | { kind: 'corrupt'; damage: 'field'; field: string; value: string }
  /** Null keeps the message's own exchange or routing key. */
  | { kind: 'misroute'; exchange: string | null; routingKey: string | null }
  | { kind: 'loseAck' }
  | { kind: 'loseConfirm' }
  | { kind: 'nackPublish' }
  | { kind: 'kill' }
  | { kind: 'killBefore' }
  | { kind: 'disconnectBefore'; clean: boolean }
  /** The client's traffic with the broker waits at the step, so that the run can strike elsewhere at that very point. */
  | { kind: 'stall' }
  | { kind: 'stallBefore' }
  // Faults on one step of a call to a dependency.
  /** `value` is the name of the error, or empty for the protocol's usual one. */
  | { kind: 'failCall'; value: string }
  | { kind: 'delayReply'; delayMs: number }
  // Faults on connections.
  /** `clean` asks for a connection.close with code 320 instead of a TCP reset. */
  | { kind: 'disconnect'; clean: boolean }
  | { kind: 'closeChannel' }
  /** Null stands for the consumers of every queue. */
  | { kind: 'cancelConsumer'; queue: string | null }
  | ({ kind: 'blackhole' } & FaultDirections)
  | ({ kind: 'throttle'; bytesPerSecond: number } & FaultDirections)
  | ({ kind: 'latency'; delayMs: number } & FaultDirections)
  | { kind: 'refuse' }
  | { kind: 'block' }
  // Faults on a whole component or process.
  | { kind: 'isolate' }
  /** `delayMs` is how long the process stands still. */
  | { kind: 'pause'; delayMs: number }
  | { kind: 'skewClock'; offsetMs: number };

export type FaultKind = Fault['kind'];

/** The members of `Fault` that have the given kind. */
export type FaultOf<Kind extends FaultKind> = Extract<Fault, { kind: Kind }>;

/** On the wire, every command has the options of all kinds. These values fill those that its own kind lacks. */
const unusedOptions: FaultOptions = {
  delayMs: 0,
  jitterMs: 0,
  clean: false,
  toBroker: true,
  fromBroker: true,
  bytesPerSecond: 0,
  queue: null,
  behind: 0,
  damage: 'bitFlip',
  field: '',
  value: '',
  exchange: null,
  routingKey: null,
  offsetMs: 0,
};

const parsers: { [Kind in FaultKind]: (options: FaultOptions) => FaultOf<Kind> } = {
  drop: () => ({ kind: 'drop' }),
  duplicate: () => ({ kind: 'duplicate' }),
  delay: ({ delayMs, jitterMs }) => ({ kind: 'delay', delayMs, jitterMs }),
  slow: ({ delayMs, jitterMs }) => ({ kind: 'slow', delayMs, jitterMs }),
  reorder: ({ behind, delayMs }) => ({ kind: 'reorder', behind, delayMs }),
  corrupt: ({ damage, field, value }) =>
    damage === 'field' ? { kind: 'corrupt', damage, field, value } : { kind: 'corrupt', damage },
  misroute: ({ exchange, routingKey }) => ({ kind: 'misroute', exchange, routingKey }),
  loseAck: () => ({ kind: 'loseAck' }),
  loseConfirm: () => ({ kind: 'loseConfirm' }),
  nackPublish: () => ({ kind: 'nackPublish' }),
  kill: () => ({ kind: 'kill' }),
  killBefore: () => ({ kind: 'killBefore' }),
  stall: () => ({ kind: 'stall' }),
  stallBefore: () => ({ kind: 'stallBefore' }),
  disconnectBefore: ({ clean }) => ({ kind: 'disconnectBefore', clean }),
  failCall: ({ value }) => ({ kind: 'failCall', value }),
  delayReply: ({ delayMs }) => ({ kind: 'delayReply', delayMs }),
  latency: ({ delayMs, toBroker, fromBroker }) => ({ kind: 'latency', delayMs, toBroker, fromBroker }),
  disconnect: ({ clean }) => ({ kind: 'disconnect', clean }),
  closeChannel: () => ({ kind: 'closeChannel' }),
  cancelConsumer: ({ queue }) => ({ kind: 'cancelConsumer', queue }),
  blackhole: ({ toBroker, fromBroker }) => ({ kind: 'blackhole', toBroker, fromBroker }),
  throttle: ({ bytesPerSecond, toBroker, fromBroker }) => ({
    kind: 'throttle',
    bytesPerSecond,
    toBroker,
    fromBroker,
  }),
  refuse: () => ({ kind: 'refuse' }),
  block: () => ({ kind: 'block' }),
  isolate: () => ({ kind: 'isolate' }),
  pause: ({ delayMs }) => ({ kind: 'pause', delayMs }),
  skewClock: ({ offsetMs }) => ({ kind: 'skewClock', offsetMs }),
};

const isFaultKind = (kind: string): kind is FaultKind => Object.hasOwn(parsers, kind);

/** Returns the two fields of a `FaultCommand` that carry the fault. */
export function faultToWire({ kind, ...options }: Fault): Pick<FaultCommand, 'kind' | 'options'> {
  return { kind, options: { ...unusedOptions, ...options } };
}

/** Returns the fault that a command carries, or undefined if this release does not know its kind. */
export function faultFromWire({ kind, options }: Pick<FaultCommand, 'kind' | 'options'>): Fault | undefined {
  return isFaultKind(kind) ? parsers[kind](options) : undefined;
}
