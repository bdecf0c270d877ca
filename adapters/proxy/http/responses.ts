import { STATUS_CODES } from 'node:http';
import { ByteBuffer, ProtocolViolation } from '../dependency/byte-buffer.js';
import type { Ending, Link, Reader } from '../dependency/protocol.js';
import { Body, framingOf } from './body.js';
import type { Exchange } from './exchange.js';
import { Head } from './head.js';
import type { Origin } from './origin.js';

const maxUnanswered = 1024;

const reasons = {
  upgrade:
    'the connection changed to another protocol, such as WebSocket or HTTP/2. Make the client stay with HTTP/1.1',
  redirect:
    'the service redirected a write to another origin, which leads around the proxy. Give the dependency the URL that it redirects to',
};

/** After any other 3xx or 5xx, such as a 303 or a gateway's 504, the service may well have acted. */
function endingOf(status: number): Ending {
  if (status >= 200 && status < 300) return 'committed';
  return (status >= 400 && status < 500) || [307, 308, 501, 503].includes(status) ? 'failed' : 'unknown';
}

function injectedResponse(status: number, { method, isLast }: Exchange): Buffer {
  const reason = STATUS_CODES[status] ?? 'Error';
  const body = JSON.stringify({ error: { message: reason } });
  const lines = [
    `HTTP/1.1 ${status} ${reason}`,
    'Content-Type: application/json',
    `Content-Length: ${body.length}`,
    `Connection: ${isLast ? 'close' : 'keep-alive'}`,
  ];
  return Buffer.from(`${lines.join('\r\n')}\r\n\r\n${method === 'HEAD' ? '' : body}`);
}

/** Forwards the service's responses as they come, pairs them with requests, and puts the proxy's own in between. */
export class Responses implements Reader {
  readonly buffer = new ByteBuffer();
  /** The connection no longer carries HTTP/1.1. */
  isTunnel = false;
  readonly #link: Link;
  readonly #origin: Origin;
  readonly #hangUp: () => void;
  /** The exchanges that have had no final response, oldest first. */
  readonly #unanswered: Exchange[] = [];
  #head = new Head();
  #body: Body | undefined;
  #passesUnread = false;

  constructor(link: Link, origin: Origin, hangUp: () => void) {
    this.#link = link;
    this.#origin = origin;
    this.#hangUp = hangUp;
  }

  get awaitsOutcome(): boolean {
    return this.#unanswered.some(({ isWrite, forwarded }) => isWrite && forwarded === 'all');
  }

  expect(exchange: Exchange): void {
    if (this.#unanswered.push(exchange) > maxUnanswered)
      throw new ProtocolViolation(`more than ${maxUnanswered} requests are waiting for a response`);
  }

  /** No further request will be read. The responses to those that were are still paired with them. */
  passTheRestUnread(): void {
    this.#passesUnread = true;
  }

  /** Sends what the proxy has to say in place of the service, as far as its turn has come. */
  sendOwn(): void {
    for (let oldest; !this.#body && (oldest = this.#unanswered[0]);) {
      if (oldest.ownContinue === 'due') {
        this.#link.toClient(Buffer.from('HTTP/1.1 100 Continue\r\n\r\n'));
        oldest.ownContinue = 'sent';
      }
      if (oldest.injected === undefined) return;
      this.#link.toClient(injectedResponse(oldest.injected, oldest));
      this.#unanswered.shift();
      if (oldest.isLast) this.#hangUp();
    }
  }

  forwardNext(preferredBytes: number): number {
    if (this.#body) return this.#forwardBody(this.#body, preferredBytes);
    if (this.isTunnel || (this.#passesUnread && this.#unanswered.length === 0))
      return this.buffer.passOn(preferredBytes, (bytes) => this.#link.toClient(bytes));
    const head = this.#head;
    if (!head.readStartLine(this.buffer)) return 0;
    const status = /^HTTP\/1\.\d {1,8}([1-9]\d\d)(?: |$)/.exec(head.startLine ?? '')?.[1];
    if (!status) throw new ProtocolViolation('a response is not in HTTP/1.1');
    if (!head.readHeaders(this.buffer)) return 0;
    this.buffer.take(head.length);
    this.#head = new Head();
    this.#forwardHead(head, Number(status));
    return head.length;
  }

  end(): void {
    for (const exchange of this.#unanswered.splice(0))
      if (exchange.forwarded !== 'nothing')
        exchange.settle(exchange.forwarded === 'all' ? 'unknown' : 'rolledBack');
  }

  #forwardHead(head: Head, status: number): void {
    // A service may also speak unasked, as with a 408 before it closes an idle connection.
    const exchange = this.#unanswered[0]?.forwarded === 'nothing' ? undefined : this.#unanswered[0];
    const bytes = head.bytesWith('location', (location) => this.#relocated(location, status, exchange));
    if (status < 200 && status !== 101) {
      const hasHadContinue = status === 100 && exchange?.ownContinue === 'sent';
      if (!hasHadContinue) this.#link.toClient(bytes);
      return;
    }
    this.isTunnel = status === 101 || (exchange?.method === 'CONNECT' && status < 300);
    const hasNoBody = this.isTunnel || exchange?.method === 'HEAD' || status === 204 || status === 304;
    const body = new Body(hasNoBody ? 0 : framingOf(head, 'response'));
    if (this.isTunnel) this.#link.unreadable(reasons.upgrade);
    if (exchange) this.#conclude(exchange, endingOf(status));
    this.#link.toClient(bytes);
    if (!body.isWhole) this.#body = body;
    else if (!this.isTunnel) this.sendOwn();
  }

  #conclude(exchange: Exchange, ending: Ending): void {
    this.#unanswered.shift();
    exchange.settle(ending);
    if (ending !== 'committed') return;
    this.#link.after('request', [exchange.operation]);
    if (exchange.isWrite) this.#link.after('commit', [exchange.operation]);
  }

  #relocated(location: string, status: number, exchange: Exchange | undefined): string {
    const relocated = this.#origin.throughProxy(location, exchange?.head.values('host')[0]);
    const isSentAgain = exchange?.isWrite && (status === 307 || status === 308);
    if (relocated === undefined && isSentAgain) this.#link.unreadable(reasons.redirect);
    return relocated ?? location;
  }

  #forwardBody(body: Body, preferredBytes: number): number {
    const piece = body.next(this.buffer, preferredBytes);
    if (!piece) return 0;
    this.#link.toClient(piece.bytes);
    if (body.isWhole) {
      this.#body = undefined;
      this.sendOwn();
    }
    return piece.bytes.length;
  }
}
