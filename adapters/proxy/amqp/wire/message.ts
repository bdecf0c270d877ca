import type { Message } from '../../../../base/messages/message-variables.js';
import type { Outlet } from '../../relay/outlet.js';
import type { Content } from './assembler.js';
import type { Frame } from './frames.js';

/** A message as expressions and faults see it. Its body frames are joined only when something reads the body. */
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

export const send = (outlet: Outlet, { bytes, from, to }: Frame): void => outlet.send(bytes, from, to);

export function sendContent(
  sendFrame: (frame: Frame) => void,
  method: Frame,
  header: Frame,
  { bodies }: Content,
): void {
  sendFrame(method);
  sendFrame(header);
  for (const body of bodies) sendFrame(body);
}
