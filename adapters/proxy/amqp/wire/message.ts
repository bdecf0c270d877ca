import type { Message } from '../../../../base/messages/message-variables.js';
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
