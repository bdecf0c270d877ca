import type { Route } from '../../rabbitmq/model/topology.js';
import type { Identity } from '../../reporting/batcher.js';
import type { BodyCodec } from '../../schemas/body-codec.js';
import type { Message } from '../../base/messages/message-variables.js';
import type { FaultDirections } from '../../schemas/fault.js';
import type { AnyStep } from '../../schemas/fault-command.js';
import type { Observation } from '../../schemas/observation.js';

/**
 * What one fault does. Each file in this folder builds one of these from a `Fault` and its options, and fills in only
 * the members that it needs. A behavior touches no frames: it says what is to happen, and the probe or the proxy
 * carries that out within the rules of AMQP.
 */
export interface FaultBehavior {
  /** The only adapter that can carry out the fault. If this is left out, both can. */
  needs?: 'probe' | 'proxy';
  /**
   * Says what happens to a step that the command selects, or returns undefined if the fault cannot affect this message.
   * `random` is a number from 0 to 1 that depends only on the seed and the event's key.
   */
  onStep?(step: MessageStep, random: number): FaultEffect | undefined;
  /** What happens to every message that the component receives or publishes, whatever the command's count or percent. */
  onEveryMessage?: FaultEffect;
  /** Acts once on each connection that is open when the fault starts. */
  once?(connection: FaultableConnection, faultId: string, onFired: () => void): void;
  /** Acts on every connection while the fault lasts, including new ones. It may return a function that undoes it. */
  during?(connection: FaultableConnection, faultId: string, onFired: () => void): (() => void) | undefined;
  /** Acts on the probe's own process. A fault that lasts returns a function that undoes it. */
  inProcess?(): (() => void) | undefined;
}

/** One step of one message (its delivery, publish, ack or confirm) or of a call, which a fault may hit. */
export interface MessageStep {
  step: AnyStep;
  /** For a step of a call, its dependency and what it writes to. */
  call?: { dependency: string; targets: readonly string[] } | undefined;
  identity: Pick<Identity, 'instance' | 'incarnation'>;
  row: Pick<Observation, 'component' | 'peer' | 'keys' | 'queue' | 'routingKey'>;
  /** Undefined for an ack or a confirm, which carry no message. */
  message?: Message | undefined;
  /** Reads the message's body. Undefined for JSON. */
  codec?: BodyCodec | undefined;
  /** Whether AMQP allows an effect here. A fault whose effect is not allowed does not use up one of its hits. */
  allows?: ((effect: FaultEffect) => boolean) | undefined;
}

/** What a fault does to one step of one message. */
export interface FaultEffect {
  /** How many times the step is passed on. With 0 and no `afterwards`, a side that waits for an answer still gets one. */
  copies: 0 | 1 | 2;
  hold?: Hold;
  /** The body to send instead of the message's own. */
  body?: Buffer;
  /** Where a withheld message is published instead. */
  divertTo?: Route;
  /** The withheld publish is answered with a nack instead of an ack. */
  refused?: boolean;
  /** The withheld call to a dependency is answered with this error. */
  error?: string;
  /** What happens after the step: the process is killed, or its connection is reset or closed. */
  afterwards?: 'kill' | 'reset' | 'close';
  /** The client's traffic with the broker waits from just before or just after the step, until the fault is healed. */
  stalls?: 'before' | 'after';
}

/** How long a message is held back. It is released at once if the fault is healed. */
export interface Hold {
  ms: number;
  /** It is released early, as soon as this many later messages have overtaken it. */
  behind?: number;
  /** Later messages queue up behind it, and its time starts only when it is at the head of that line. */
  keepsOrder?: true;
}

export type BrokerDirection = keyof FaultDirections;

/**
 * What a fault can do to a connection through the proxy. `onFired` is called whenever the fault has an effect, and
 * `stall`, `pace`, `delay` and `block` each return a function that undoes them.
 */
export interface FaultableConnection {
  /** False until the handshake is complete. */
  readonly isOpen: boolean;
  cut(how: 'reset' | 'close', faultId: string): void;
  stall(direction: BrokerDirection, onFired: () => void): () => void;
  pace(direction: BrokerDirection, bytesPerSecond: number, onFired: () => void): () => void;
  delay(direction: BrokerDirection, delayMs: number, onFired: () => void): () => void;
  /** Only a connection to the broker has these three. */
  block?(onFired: () => void): () => void;
  cancelConsumers?(queue: string | null, onFired: () => void): void;
  breakChannels?(faultId: string): void;
}

/** Calls `apply` for each direction that a fault names, and returns one function that undoes all the calls. */
export function inDirections(
  directions: FaultDirections,
  apply: (direction: BrokerDirection) => () => void,
): () => void {
  const undos = (['toBroker', 'fromBroker'] as const).filter((each) => directions[each]).map(apply);
  return () => undos.forEach((undo) => undo());
}
