import { ByteBuffer } from '../dependency/byte-buffer.js';
import { clientStartedTls, startsTls } from '../dependency/plain-or-tls.js';
import type { Link, Reader } from '../dependency/protocol.js';
import { Body, framingOf } from './body.js';
import { maxBodyBytes } from './content.js';
import { Exchange } from './exchange.js';
import { Head } from './head.js';
import type { Origin } from './origin.js';
import type { Responses } from './responses.js';

const requestLine = /^([\w!#$%&'*+.^`|~-]+) +([^ ]+) +HTTP\/(1\.\d)$/;
/** A request starts with its method, or with an empty line. */
const firstCharacter = /[\w!#$%&'*+.^`|~\r\n-]/;

const reasons = {
  foreign: 'the client does not speak HTTP/1.1. If it uses HTTP/2, make it use HTTP/1.1',
  early:
    'the client asked to change to another protocol, and went on before it had the answer. Make the client stay with HTTP/1.1',
};

/** The request that is arriving. */
interface Current {
  exchange: Exchange;
  body: Body;
  bodyBytes: number;
  /** What has been taken from the buffer and not yet forwarded. */
  unsent: ByteBuffer;
  /** Nothing is forwarded until the request is whole or over the limit, so that a fault can see its keys first. */
  isCollected: boolean;
  hasPassedRequestStep: boolean;
  /** The status that a fault wants in place of the request, whose bytes are then dropped. */
  refusal?: number;
}

/** Reads the client's requests, asks the faults about each, and forwards it with the service's own Host. */
export class Requests implements Reader {
  readonly buffer: Reader['buffer'];
  readonly #input = new ByteBuffer();
  readonly #link: Link;
  readonly #origin: Origin;
  readonly #responses: Responses;
  #head = new Head();
  #current: Current | undefined;
  /** The last request, if it asked to change to another protocol. */
  #upgrade: Exchange | undefined;
  #isUnread = false;

  constructor(link: Link, origin: Origin, responses: Responses) {
    this.#link = link;
    this.#origin = origin;
    this.#responses = responses;
    const waiting = (): number => this.#input.bufferedBytes + (this.#current?.unsent.bufferedBytes ?? 0);
    this.buffer = {
      push: (chunk) => this.#input.push(chunk),
      get bufferedBytes() {
        return waiting();
      },
    };
  }

  forwardNext(preferredBytes: number): number {
    let taken = 0;
    if (!this.#current && !this.#isUnread && !this.#responses.isTunnel) taken = this.#readHead();
    const current = this.#current;
    if (!current) {
      if (!this.#isUnread && !this.#responses.isTunnel) return 0;
      return this.#input.passOn(preferredBytes, (bytes) => this.#link.toServer(bytes));
    }
    taken += this.#readBody(current, preferredBytes);
    if (current.isCollected && !current.body.isWhole && current.bodyBytes <= maxBodyBytes) return taken;
    if (!this.#mayForward(current)) return 0;
    this.#forward(current);
    // A request that was held has been counted already, but 0 would mean that nothing can follow it.
    return current.body.isWhole ? Math.max(1, taken) : taken;
  }

  /** Returns the length of the head if it is whole, and otherwise 0. */
  #readHead(): number {
    const [input, head] = [this.#input, this.#head];
    const first = input.at(0);
    if (first === undefined) return 0;
    if (this.#upgrade && !this.#upgrade.isSettled) return this.#stopReading(reasons.early);
    if (startsTls(first)) return this.#stopReading(clientStartedTls);
    if (!firstCharacter.test(String.fromCharCode(first))) return this.#stopReading(reasons.foreign);
    const hadStartLine = head.startLine !== undefined;
    if (!head.readStartLine(input)) return 0;
    if (!hadStartLine && !requestLine.test(head.startLine ?? '')) return this.#stopReading(reasons.foreign);
    if (!head.readHeaders(input)) return 0;
    input.take(head.length);
    this.#head = new Head();
    this.#begin(head);
    return head.length;
  }

  #begin(head: Head): void {
    const [, method = '', target = '', version = ''] = requestLine.exec(head.startLine ?? '') ?? [];
    const body = new Body(framingOf(head, 'request'));
    const exchange = new Exchange(this.#link, head, { method, target, version });
    const unsent = new ByteBuffer();
    unsent.push(head.bytesWith('host', () => this.#origin.host));
    const isCollected = this.#link.mayIntervene;
    this.#current = { exchange, body, bodyBytes: 0, unsent, isCollected, hasPassedRequestStep: false };
    this.#upgrade = method === 'CONNECT' || head.values('upgrade').length > 0 ? exchange : undefined;
    this.#responses.expect(exchange);
    // The service cannot ask for the body of a request that we are keeping from it, so we do.
    if (isCollected && !body.isWhole && version !== '1.0' && head.list('expect').includes('100-continue')) {
      exchange.ownContinue = 'due';
      this.#responses.sendOwn();
    }
  }

  #readBody(current: Current, preferredBytes: number): number {
    const { body, exchange, unsent } = current;
    let taken = 0;
    for (let piece; taken < preferredBytes && (piece = body.next(this.#input, preferredBytes - taken));) {
      taken += piece.bytes.length;
      unsent.push(piece.bytes);
      if (piece.isContent) exchange.addContent(piece.bytes);
    }
    current.bodyBytes += taken;
    if (current.bodyBytes > maxBodyBytes) exchange.describe('unread');
    else if (body.isWhole) exchange.describe('whole');
    return taken;
  }

  /** The request step comes before the first byte is forwarded, and the commit step before the last. */
  #mayForward(current: Current): boolean {
    const { exchange, body } = current;
    if (!current.hasPassedRequestStep) {
      const intervention = this.#link.before('request', [exchange.operation]);
      if (intervention === 'hold') return false;
      current.hasPassedRequestStep = true;
      if (intervention) {
        current.refusal = /^[45]\d\d$/.test(intervention.error) ? Number(intervention.error) : 503;
        exchange.settle('failed');
      }
    }
    const commits = body.isWhole && exchange.isWrite && !exchange.isSettled;
    return !commits || this.#link.before('commit', [exchange.operation]) !== 'hold';
  }

  #forward({ exchange, body, unsent, refusal }: Current): void {
    const bytes = unsent.take();
    if (body.isWhole) this.#current = undefined;
    if (refusal === undefined) {
      exchange.forwarded = body.isWhole ? 'all' : 'part';
      if (bytes.length > 0) this.#link.toServer(bytes);
    } else if (body.isWhole) {
      // A client that is answered while it is still sending would close the connection.
      exchange.injected = refusal;
      this.#responses.sendOwn();
    }
  }

  #stopReading(reason: string): 0 {
    this.#isUnread = true;
    this.#responses.passTheRestUnread();
    this.#link.unreadable(reason);
    return 0;
  }
}
