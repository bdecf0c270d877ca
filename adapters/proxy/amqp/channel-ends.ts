import type { Message } from '../../../base/messages/message-variables.js';
import type { Hit } from '../../faults/active.js';
import type { Client } from '../clients/client.js';
import type { Holding } from '../../faults/holding.js';
import type { Content } from './wire/assembler.js';
import type { Frame } from './wire/frames.js';

/** What an AMQP channel needs of its connection. */
export interface ChannelEnds {
  client: Client;
  frameMax: number;
  toBroker: (frame: Frame) => void;
  toClient: (frame: Frame) => void;
  heldPublishes: Holding;
  heldDeliveries: Holding;
  /** Notes the hit, unless a withheld row has done so, and carries out its afterwards. */
  conclude: (hit: Hit | undefined, isOnRow?: boolean) => void;
}

/** The body is put together only if an expression reads it. */
export class WireMessage implements Message {
  readonly exchange: string;
  readonly routingKey: string;
  readonly properties: Message['properties'];
  readonly #content: Content;

  constructor(content: Content, exchange: string, routingKey: string) {
    this.#content = content;
    this.exchange = exchange;
    this.routingKey = routingKey;
    this.properties = content.header.properties;
  }

  get content(): Buffer {
    return this.#content.body;
  }
}

export function sendContent(
  send: (frame: Frame) => void,
  method: Frame,
  header: Frame,
  { bodies }: Content,
): void {
  send(method);
  send(header);
  for (const body of bodies) send(body);
}
