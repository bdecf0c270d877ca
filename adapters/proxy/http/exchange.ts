import type { OperationKind } from '../../../schemas/call.js';
import { ByteBuffer } from '../dependency/byte-buffer.js';
import type { Ending, Field, Link, Operation } from '../dependency/protocol.js';
import { asUtf8, formDecoded, percentDecoded, textOf } from './content.js';
import type { Head } from './head.js';

const kinds = new Map<string, OperationKind>([
  ['GET', 'read'],
  ['HEAD', 'read'],
  ['OPTIONS', 'read'],
  ['TRACE', 'read'],
  ['CONNECT', 'read'],
  ['POST', 'insert'],
  ['PUT', 'upsert'],
  ['PATCH', 'update'],
  ['DELETE', 'delete'],
]);
const idempotencyHeaders = ['idempotency-key', 'x-idempotency-key', 'paypal-request-id'];

interface RequestLine {
  method: string;
  target: string;
  version: string;
}

/** One request and its response. It makes the request's operation, and settles it once. */
export class Exchange {
  readonly head: Head;
  readonly method: string;
  readonly operation: Operation;
  /** The client asked for the connection to be closed after the response. */
  readonly isLast: boolean;
  /** How much of the request the service has been sent. */
  forwarded: 'nothing' | 'part' | 'all' = 'nothing';
  /** Whether the proxy has to say, or has said, "100 Continue" in place of the service. */
  ownContinue: 'none' | 'due' | 'sent' = 'none';
  /** The status with which the proxy answers in place of the service. */
  injected: number | undefined;
  isSettled = false;
  readonly #link: Link;
  readonly #fields: Field[];
  /** Undefined once the row has been added. */
  #content: ByteBuffer | undefined = new ByteBuffer();

  constructor(link: Link, head: Head, { method, target, version }: RequestLine) {
    this.#link = link;
    this.head = head;
    this.method = method;
    const options = head.list('connection');
    this.isLast = options.includes('close') || (version === '1.0' && !options.includes('keep-alive'));

    // A client that takes us for a forward proxy sends the whole URL.
    const [, stated, query] = /^(?:https?:\/\/[^/?]*)?([^?]*)\??(.*)$/is.exec(asUtf8(target)) ?? [];
    const path = stated || '/';
    const idempotencyKey = idempotencyHeaders.flatMap((name) => head.values(name)).find(Boolean);
    const verb = kinds.has(method) ? method : 'OTHER';
    this.operation = link.operation({
      kind: kinds.get(method) ?? 'function',
      verb,
      target: `${method} ${path}`,
      shape: method,
      idempotencyKey: method === 'POST' || method === 'PATCH' ? idempotencyKey : undefined,
    });
    this.#fields = [['path', percentDecoded(path)]];
    if (query) this.#fields.push(['query', formDecoded(query)]);
    if (idempotencyKey) this.#fields.push(['idempotency-key', asUtf8(idempotencyKey)]);
  }

  get isWrite(): boolean {
    return this.operation.kind !== 'read';
  }

  addContent(bytes: Buffer): void {
    this.#content?.push(bytes);
  }

  /** Adds the operation's row. A part of a body is left out, because a key that is cut short may be another event's. */
  describe(body: 'whole' | 'unread'): void {
    const content = this.#content;
    if (!content) return;
    this.#content = undefined;
    const text = body === 'whole' ? textOf(this.head, content.take()) : undefined;
    if (text === undefined) this.operation.isPartlyUnread = true;
    this.operation.addRow(text ? [...this.#fields, ['body', text]] : this.#fields);
  }

  settle(ending: Ending): void {
    if (this.isSettled) return;
    this.isSettled = true;
    this.describe('unread');
    this.#link.settle([this.operation], ending);
  }
}
