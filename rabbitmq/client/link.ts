import type { Socket } from 'node:net';
import amqp, { type ChannelModel, type ConfirmChannel } from 'amqplib';
import { exchanges } from '../../schemas/routing.js';
import { withTimeout } from '../../base/clock.js';
import { codeOf, InputError, messageOf } from '../../base/errors.js';
import { redact } from '../../base/secrets.js';

const connectTimeoutMs = 10_000;
/** A node that is electing a leader may never answer, though it would on a new connection. So we ask again soon, and then more patiently. */
const setUpMs = { afterLoss: 3000, most: 30_000 };
const retryMs = { first: 100, most: 2000 };

/** The probe must not observe the connection that carries its observations. */
export const ownConnections = new WeakSet<object>();

/** amqplib says why only in its text, and drops the reason that comes with a refused vhost. */
const adviceOnRefusals: [RegExp, string][] = [
  [/ACCESS.REFUSED/, 'Check the user and the password. RabbitMQ lets guest in from loopback only.'],
  [/Expected ConnectionOpenOk/, 'Check that the vhost exists, and that the user may use it.'],
  [
    /SSL|TLS|certificate/,
    'Check that the port serves amqps://. Add a private authority with NODE_EXTRA_CA_CERTS.',
  ],
];
const adviceOnNoAnswer = 'Check that RabbitMQ is running, and that this is its AMQP port.';

export async function connect(url: string, name: string): Promise<ChannelModel> {
  try {
    const model = await amqp.connect(url, {
      noDelay: true,
      keepAlive: true,
      keepAliveDelay: 10_000,
      timeout: connectTimeoutMs,
      clientProperties: { connection_name: name },
    });
    ownConnections.add(model.connection);
    // A 'close' follows each error, and pending calls are rejected.
    model.on('error', () => {});
    return model;
  } catch (error) {
    const reason = messageOf(error).trim();
    const [, advice = adviceOnNoAnswer] = adviceOnRefusals.find(([sign]) => sign.test(reason)) ?? [];
    throw new InputError(redact(`Cannot connect to the broker at ${url}: ${reason}. ${advice}`));
  }
}

const socketOf = (model: ChannelModel): Socket => (model.connection as unknown as { stream: Socket }).stream;

/** A blocked or dead broker never answers a close. */
export async function disconnect(model: ChannelModel): Promise<void> {
  await withTimeout(model.close(), 2000, 'Closing').catch(() => socketOf(model).destroy(new Error('closed')));
}

const accessRefused = 403;

/** A user who may not declare them relies on a Tool having done so. */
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
  /** Restores queues and consumers. It runs on every connection, after our exchanges are declared. */
  setup: (channel: ConfirmChannel) => Promise<void>;
  onUp?: (channel: ConfirmChannel) => void;
  onDown?: (reason: string) => void;
  /** The link does not keep the process alive. */
  background?: boolean;
}

/** A connection and AMQP channel that come back by themselves. amqplib's own recovery misses channel errors. */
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

  /** Undefined while the link is down. */
  get channel(): ConfirmChannel | undefined {
    return this.#channel;
  }

  /** Rejects if this first attempt fails. */
  async open(): Promise<void> {
    const { url, name, setup, onUp, background } = this.#options;
    // amqplib's heartbeat timer can't be unreferenced; TCP keep-alive finds a dead peer in its place.
    const model = await connect(background ? withoutHeartbeat(url) : url, name);
    try {
      const channel = await withTimeout(channelWithExchanges(model), this.#setUpMs, 'It');
      let reason = 'the connection closed';
      channel.on('error', (error) => (reason = error.message));
      channel.on('close', () => this.reset(channel, reason));
      // The broker cancels a consumer whose queue was deleted.
      channel.on('cancel', () => this.reset(channel, 'a queue was deleted'));
      await withTimeout(setup(channel), this.#setUpMs, 'It');
      if (this.#closed) return await disconnect(model);
      if (background) socketOf(model).unref();
      this.#model = model;
      this.#channel = channel;
      this.#retryMs = retryMs.first;
      this.#setUpMs = setUpMs.afterLoss;
      onUp?.(channel);
    } catch (error) {
      this.#setUpMs = Math.min(2 * this.#setUpMs, setUpMs.most);
      await disconnect(model);
      throw new InputError(`The broker refused our set-up: ${messageOf(error)}`);
    }
  }

  /** Keeps trying, and tells `onDown` of each failure. */
  start(): void {
    this.open().catch((error: unknown) => this.#tryAgain(messageOf(error)));
  }

  async close(last?: (channel: ConfirmChannel) => Promise<unknown>): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#retry);
    const channel = this.#channel;
    this.#channel = undefined;
    if (channel && last) await withTimeout(last(channel), 2000, 'Closing').catch(() => {});
    // A connection's close can overtake frames that are still buffered on its AMQP channels.
    if (channel) await withTimeout(channel.close(), 2000, 'Closing').catch(() => {});
    if (this.#model) await disconnect(this.#model);
  }

  /** Connects afresh, unless that AMQP channel is no longer ours. */
  reset(channel: ConfirmChannel, reason: string): void {
    if (this.#channel !== channel) return;
    const model = this.#model;
    this.#channel = this.#model = undefined;
    if (model) setImmediate(() => void disconnect(model));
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

function withoutHeartbeat(url: string): string {
  const address = new URL(url);
  address.searchParams.set('heartbeat', '0');
  return address.href;
}
