import type { FaultOptions, Step } from '../../schemas/generated.js';

/** What is to become of one step of one message. The adapter carries it out within the protocol's rules. */
export interface Fate {
  /** How often the step goes on to the other side. With 0, whoever waits for an answer still gets one. */
  copies: 0 | 1 | 2;
  delayMs?: number;
  /** The answer to a withheld publish is a nack. */
  refused?: boolean;
  /** What happens once the step is through: the process is killed, or its connection reset or closed. */
  aftermath?: 'kill' | 'reset' | 'close';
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
  /** It needs to sit on the wire. */
  needsProxy?: true;
  /** `luck` is a seeded number from 0 to 1. */
  onStep?(step: Step, options: FaultOptions, luck: number): Fate;
  /** Strikes the connections that are open when it starts, and is then over. */
  once?(connection: ConnectionPort, strike: Strike): void;
  /** Applies to every connection, new ones too, until the returned function is called. */
  during?(connection: ConnectionPort, strike: Strike): () => void;
}
