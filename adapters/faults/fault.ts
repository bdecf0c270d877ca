import type { BodyCodec } from '../../schemas/bodies/body-codec.js';
import type { Message } from '../../schemas/bodies/message-variables.js';
import type { FaultOptions, Step } from '../../schemas/generated.js';
import type { Route } from '../../rabbitmq/model/topology.js';

/** How a message is kept back. Healing lets it go at once. */
export interface Hold {
  ms: number;
  /** It goes as soon as this many later ones have passed it. */
  behind?: number;
  /** Later ones wait behind it, and its time counts only from when it is first in line. */
  inLine?: true;
}

/** What is to become of one step of one message. The adapter carries it out within the protocol's rules. */
export interface Fate {
  /** How often the step goes on to the other side. With 0, whoever waits for an answer still gets one. */
  copies: 0 | 1 | 2;
  hold?: Hold;
  /** What goes on in place of the body. */
  body?: Buffer;
  /** Where a withheld message is published instead. */
  detour?: Route;
  /** The answer to a withheld publish is a nack. */
  refused?: boolean;
  /** What happens once the step is through: the process is killed, or its connection reset or closed. */
  aftermath?: 'kill' | 'reset' | 'close';
}

/** A message that is being delivered or published, and how to read it. */
export interface Passing {
  message: Message;
  codec: BodyCodec | undefined;
}

/** What a fault can do to a client's connection. Each `fired` is called when the fault first takes effect. */
export interface ConnectionPort {
  /** False while the handshake is going on. */
  readonly isOpen: boolean;
  sever(how: 'reset' | 'close', fault: string): void;
  /** Each returns how to undo it. */
  stall(direction: 'toBroker' | 'fromBroker', fired: () => void): () => void;
  pace(direction: 'toBroker' | 'fromBroker', bytesPerSecond: number, fired: () => void): () => void;
  block(fired: () => void): () => void;
  cancelConsumers(queue: string | null, fired: () => void): void;
  breakChannels(fault: string): void;
}

export interface Strike {
  id: string;
  options: FaultOptions;
  fired: () => void;
}

export interface Fault {
  /** The one adapter that can carry it out, if not both. */
  needs?: 'probe' | 'proxy';
  /** `luck` is a seeded number from 0 to 1. Undefined if it can do nothing to this message. */
  onStep?(step: Step, options: FaultOptions, luck: number, passing: Passing | undefined): Fate | undefined;
  /** The fate of all that the component gets or sends, with no dose. */
  onAll?: Fate;
  /** Strikes the connections that are open when it starts, and is then over. */
  once?(connection: ConnectionPort, strike: Strike): void;
  /** Applies to every connection, new ones too, until the returned function is called. */
  during?(connection: ConnectionPort, strike: Strike): () => void;
  /** Acts on the probe's own process. If it returns how to undo it, it lasts; if not, it strikes once. */
  inProcess?(options: FaultOptions): (() => void) | undefined;
}
