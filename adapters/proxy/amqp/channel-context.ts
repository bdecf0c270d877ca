import type { Hit } from '../../faults/active.js';
import type { Client } from '../clients/client.js';
import type { HeldMessages } from '../../faults/held-messages.js';
import type { Frame } from './wire/frames.js';

/** What an AMQP channel needs of its connection. */
export interface ChannelContext {
  client: Client;
  isInRun: boolean;
  frameMax: number;
  toBroker: (frame: Frame) => void;
  /** Whether nothing has been sent to the broker since this frame, which has yet to be written. */
  isLastToBroker: (frame: Frame) => boolean;
  toClient: (frame: Frame) => void;
  /** Whether the client seems to have stopped reading its connection. */
  isStalled: () => boolean;
  /** Whether another connection of the client broke so shortly before this time that the client may not know yet. */
  isAfterBreak: (timeMs: number) => boolean;
  heldPublishes: HeldMessages;
  heldDeliveries: HeldMessages;
  /** What the faults do to a step. */
  hit: Client['hit'];
  /**
   * Records the faults that hit a step, unless its row already names them, and then does what the hit's `afterwards`
   * asks.
   */
  finishHit: (hit: Hit | undefined, isOnRow?: boolean) => void;
}
