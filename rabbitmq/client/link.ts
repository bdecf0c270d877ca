import type { Socket } from 'node:net';
import amqp, { type ChannelModel, type ConfirmChannel } from 'amqplib';
import { exchanges } from '../../schemas/routing.js';
import { changeUrls, isCluster, urlsIn } from '../../base/broker-urls.js';
import { withTimeout } from '../../base/clock.js';
import { codeOf, InputError, messageOf } from '../../base/errors.js';
import { redact } from '../../base/secrets.js';

const connectTimeoutMs = 10_000;
/**
 * How long the set-up of a connection may take. A cluster node that is electing a queue's leader may never answer,
 * although it would on a new connection. So after a lost connection the timeout is short, and it doubles with each
 * failure.
 */
const setUpMs = { afterLoss: 3000, most: 30_000 };
const retryMs = { first: 100, most: 2000 };

/**
 * EventSim's own connections. The probe skips these, or it would observe the messages that carry its observations.
 */
export const ownConnections = new WeakSet<object>();

/**
 * Advice for each reason why a connection can fail. It is matched by amqplib's error text, because the error has no
 * code. For a refused vhost, amqplib even drops the broker's reason.
 */
const adviceOnRefusals: [RegExp, string][] = [
  [/ACCESS.REFUSED/, 'Check the user and the password. RabbitMQ lets guest in from loopback only.'],
  [/Expected ConnectionOpenOk/, 'Check that the vhost exists, and that the user may use it.'],
  [
    /SSL|TLS|certificate/,
    'Check that the port serves amqps://. Add a private authority with NODE_EXTRA_CA_CERTS.',
  ],
];
const adviceOnNoAnswer = 'Check that RabbitMQ is running, and that this is its AMQP port.';

/** For each kind of connection, how many attempts there have been. It picks the node to try next. */
const attempts = new Map<string, number>();

/**
 * Opens a connection that the broker lists under `name`. If that fails, it throws an InputError that says what to
 * check. Given the nodes of a cluster, it begins with the one after that which it used last, and tries each once.
 */
export async function connectToBroker(list: string, name: string): Promise<ChannelModel> {
  const urls = urlsIn(list);
  for (let left = urls.length; ; left--) {
    const attempt = attempts.get(name) ?? 0;
    if (urls.length > 1) attempts.set(name, attempt + 1);
    try {
      return await connectToNode(urls[attempt % urls.length] ?? list, name);
    } catch (error) {
      if (left === 1) throw error;
    }
  }
}

async function connectToNode(url: string, name: string): Promise<ChannelModel> {
  try {
    const model = await amqp.connect(url, {
      noDelay: true,
      keepAlive: true,
      keepAliveDelay: 10_000,
      timeout: connectTimeoutMs,
      clientProperties: { connection_name: name },
    });
    ownConnections.add(model.connection);
    // An 'error' with no listener would crash the process. We can ignore it: 'close' follows, and pending calls
    // reject.
    model.on('error', () => {});
    return model;
  } catch (error) {
    const reason = messageOf(error).trim();
    const [, advice = adviceOnNoAnswer] = adviceOnRefusals.find(([sign]) => sign.test(reason)) ?? [];
    throw new InputError(redact(`Cannot connect to the broker at ${url}: ${reason}. ${advice}`));
  }
}

const socketOf = (model: ChannelModel): Socket => (model.connection as unknown as { stream: Socket }).stream;

/**
 * Closes a connection. A blocked or dead broker never answers the close, so after two seconds the socket is
 * destroyed.
 */
export async function closeConnection(model: ChannelModel): Promise<void> {
  await withTimeout(model.close(), 2000, 'Closing').catch(() => socketOf(model).destroy(new Error('closed')));
}

const accessRefused = 403;

/**
 * Opens an AMQP channel, and declares EventSim's exchanges. If the broker's user is not allowed to declare them, it
 * goes on without, and relies on the Tool having declared them.
 */
async function channelWithExchanges(model: ChannelModel): Promise<ConfirmChannel> {
  const channel = (await model.createConfirmChannel()).on('error', () => {});
  try {
    for (const exchange of Object.values(exchanges)) await channel.assertExchange(exchange, 'topic');
    return channel;
  } catch (error) {
    if (codeOf(error) !== accessRefused) throw error;
    return model.createConfirmChannel();
  }
}

export interface LinkOptions {
  url: string;
  name: string;
  /**
   * Declares queues and starts consumers. It runs again on every new connection, after EventSim's exchanges are
   * declared.
   */
  setup: (channel: ConfirmChannel) => Promise<void>;
  onUp?: (channel: ConfirmChannel) => void;
  onDown?: (reason: string) => void;
  /** If true, the link does not keep the Node process alive. An adapter inside the user's application needs this. */
  background?: boolean;
}

/**
 * A connection with one AMQP channel in confirm mode, which reconnects whenever either of them closes. amqplib's
 * own recovery is not enough, because it misses errors that close only the AMQP channel.
 */
export class Link {
  readonly #options: LinkOptions;
  #model: ChannelModel | undefined;
  #channel: ConfirmChannel | undefined;
  #retry: NodeJS.Timeout | undefined;
  #retryMs = retryMs.first;
  #setUpMs = setUpMs.most;
  #closed = false;

  constructor(options: LinkOptions) {
    this.#options = options;
  }

  /** The AMQP channel, or undefined while the link is down. */
  get channel(): ConfirmChannel | undefined {
    return this.#channel;
  }

  /** Makes one attempt to connect, and rejects if it fails. Once it has succeeded, the link reconnects by itself. */
  async open(): Promise<void> {
    const { url, name, setup, onUp, background } = this.#options;
    // amqplib's heartbeat timer would keep the process alive, so a background link has no heartbeats. TCP
    // keep-alive detects a dead broker instead.
    const model = await connectToBroker(background ? withoutHeartbeat(url) : url, name);
    try {
      const channel = await withTimeout(channelWithExchanges(model), this.#setUpMs, 'The set-up');
      let reason = 'the connection closed';
      channel.on('error', (error) => (reason = error.message));
      channel.on('close', () => this.reset(channel, reason));
      // The broker cancels a consumer whose queue was deleted.
      channel.on('cancel', () => this.reset(channel, 'a queue was deleted'));
      await withTimeout(setup(channel), this.#setUpMs, 'The set-up');
      if (this.#closed) return await closeConnection(model);
      if (background) socketOf(model).unref();
      this.#model = model;
      this.#channel = channel;
      this.#retryMs = retryMs.first;
      this.#setUpMs = setUpMs.afterLoss;
      onUp?.(channel);
    } catch (error) {
      this.#setUpMs = Math.min(2 * this.#setUpMs, setUpMs.most);
      await closeConnection(model);
      throw new InputError(`The broker refused our set-up: ${messageOf(error)}`);
    }
  }

  /** Connects in the background. It keeps trying until it succeeds, and calls `onDown` after each failure. */
  start(): void {
    this.open().catch((error: unknown) => this.#tryAgain(messageOf(error)));
  }

  /** Closes the link for good. If it is up, `last` first gets two seconds to use the AMQP channel. */
  async close(last?: (channel: ConfirmChannel) => Promise<unknown>): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#retry);
    const channel = this.#channel;
    this.#channel = undefined;
    if (channel && last) await withTimeout(last(channel), 2000, 'Closing').catch(() => {});
    // Close the AMQP channel first. The connection's close could overtake messages that amqplib still buffers for
    // it.
    if (channel) await withTimeout(channel.close(), 2000, 'Closing').catch(() => {});
    if (this.#model) await closeConnection(this.#model);
  }

  /** Drops the connection and makes a new one. It does nothing if `channel` belongs to an earlier connection. */
  reset(channel: ConfirmChannel, reason: string): void {
    if (this.#channel !== channel) return;
    const model = this.#model;
    this.#channel = this.#model = undefined;
    if (model) setImmediate(() => void closeConnection(model));
    this.#tryAgain(reason);
  }

  #tryAgain(reason: string): void {
    if (this.#closed) return;
    this.#options.onDown?.(reason);
    this.#retry = setTimeout(() => this.start(), this.#retryMs);
    if (this.#options.background) this.#retry.unref();
    this.#retryMs = Math.min(this.#retryMs * 2, retryMs.most);
  }
}

const withoutHeartbeat = (list: string): string =>
  changeUrls(list, (url) => url.searchParams.set('heartbeat', '0'));

/** Asks for heartbeats unless the URL does, so that a node which has frozen is left after two such intervals. */
export const withHeartbeat = (list: string, seconds: number): string =>
  changeUrls(list, ({ searchParams }) => {
    if (!searchParams.has('heartbeat')) searchParams.set('heartbeat', String(seconds));
  });

const failOverHeartbeatS = 3;

/** With one node there is nowhere else to go, and a heartbeat that a busy machine misses would only do harm. */
export const leavingFrozenNodes = (list: string): string =>
  isCluster(list) ? withHeartbeat(list, failOverHeartbeatS) : list;

/** The arguments of a queue of ours that must outlive the failure of any one node. */
export const replicatedOn = (list: string): object => (isCluster(list) ? { 'x-queue-type': 'quorum' } : {});
