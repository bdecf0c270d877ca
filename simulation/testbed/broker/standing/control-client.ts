import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { withTimeout } from '../../../../base/clock.js';
import { InputError, messageOf } from '../../../../base/errors.js';
import {
  controlPathsFor,
  type ControlReply,
  controlReply,
  type ControlRequest,
  readLines,
  sendLine,
} from './control.js';

/** Longer than a node may take to start, and then to be cleared. */
const slowReplyMs = 180_000;
const quickReplyMs = 15_000;

/** The port of a URL that could be the one which `eventsim broker` prints. */
function portOf(text: string): string | undefined {
  if (!URL.canParse(text)) return undefined;
  const { protocol, hostname, port, pathname, username, password } = new URL(text);
  const isDefault =
    /^(\/(%2f)?)?$/i.test(pathname) && [username, password].every((part) => /^(guest)?$/.test(part));
  const isLocal = protocol === 'amqp:' && ['127.0.0.1', 'localhost'].includes(hostname);
  return isLocal && isDefault && port !== '' ? port : undefined;
}

/** A run's connection to `eventsim broker`. Its requests take turns. */
export class ControlClient {
  /** The broker's address as its owner gives it, since `localhost` could lead to another. */
  url = '';
  readonly #socket: Socket;
  readonly #signal: AbortSignal;
  readonly #gone = new AbortController();
  #onReply: ((reply: ControlReply) => void) | undefined;
  #lastTurn: Promise<unknown> = Promise.resolve();

  /** Gives undefined unless the URL is that of a broker which this user's `eventsim broker` is serving. */
  static async find(url: string, signal: AbortSignal): Promise<ControlClient | undefined> {
    const port = portOf(url);
    for (const path of port === undefined ? [] : controlPathsFor(port)) {
      const socket = connect(path);
      const isUp = await once(socket, 'connect').then(
        () => true,
        () => false,
      );
      if (!isUp) continue;
      const client = new ControlClient(socket, signal);
      const { url: own = '' } = await client.ask({ do: 'describe' }, quickReplyMs);
      client.url = own + new URL(url).search;
      if (portOf(own) === port) return client;
      await client.close();
    }
    return undefined;
  }

  private constructor(socket: Socket, signal: AbortSignal) {
    this.#socket = socket;
    this.#signal = AbortSignal.any([signal, this.#gone.signal]);
    readLines(socket, controlReply, (reply) => this.#onReply?.(reply));
    socket.on('close', () =>
      this.#gone.abort(new InputError('`eventsim broker` has stopped, so this run has no verdict.')),
    );
  }

  /** Aborted when the connection has ended. */
  get gone(): AbortSignal {
    return this.#gone.signal;
  }

  async ask(request: ControlRequest, timeoutMs = slowReplyMs): Promise<ControlReply> {
    const turn = this.#lastTurn.then(() => this.#exchange(request, timeoutMs));
    this.#lastTurn = turn.catch(() => {});
    const reply = await turn;
    if (reply.error !== undefined) throw new InputError(reply.error);
    return reply;
  }

  async close(): Promise<void> {
    if (this.gone.aborted) return;
    this.#socket.end();
    await withTimeout(once(this.gone, 'abort'), 2000, 'Closing').catch(() => this.#socket.destroy());
  }

  async #exchange(request: ControlRequest, timeoutMs: number): Promise<ControlReply> {
    const signal = this.#signal;
    signal.throwIfAborted();
    let onAbort = (): void => {};
    const reply = new Promise<ControlReply>((resolve, reject) => {
      this.#onReply = resolve;
      onAbort = (): void => reject(new Error('aborted'));
    });
    signal.addEventListener('abort', onAbort);
    sendLine(this.#socket, request);
    try {
      return await withTimeout(reply, timeoutMs, 'The answer of `eventsim broker`');
    } catch (error) {
      // A reply that came later would be taken for that of the next request.
      this.#socket.destroy();
      throw signal.aborted ? signal.reason : new InputError(`${messageOf(error)}. Is it suspended?`);
    } finally {
      signal.removeEventListener('abort', onAbort);
    }
  }
}
