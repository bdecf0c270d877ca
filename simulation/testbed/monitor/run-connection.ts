import type { ConfirmChannel, ConsumeMessage } from 'amqplib';
import { nowMs, until } from '../../../base/clock.js';
import { leavingFrozenNodes, Link, replicatedOn } from '../../../rabbitmq/client/link.js';
import { type OutboundMessage, Outbox, outboundMessage } from '../../../rabbitmq/client/outbox.js';
import type { RecordName } from '../../../schemas/codec.js';
import type { Records, Subscribe } from '../../../schemas/generated.js';
import { exchanges, routingKey, type Scope } from '../../../schemas/routing.js';

export interface RunConnectionOptions {
  scope: Scope;
  /** Tells this run from every other. The scope can't, since an attached system's scope has no run. */
  runId: string;
  brokerUrl: string;
  /** Gets each message of the run's queue, and calls `ack` once the message is safe. */
  onMessage: (message: ConsumeMessage, ack: () => void) => void;
  /** Called when the connection opens, and again after each outage. */
  onUp: () => void;
}

/** A time in which the run had no broker. `toMs` is null while it lasts. */
export interface Outage {
  fromMs: number;
  toMs: number | null;
}

export const runQueuePrefix = 'eventsim.run.';

const maxPendingBytes = 256 * 2 ** 20;
const prefetch = 256;
/** If the Simulation is killed, the broker removes its queue after this long. */
const queueExpiryMs = 60_000;

/**
 * The run's connection to EventSim's exchanges. It consumes what adapters, the Tool and the detector publish about one
 * system, and publishes for the run. It reconnects by itself, and what is published meanwhile waits in its outbox.
 */
export class RunConnection {
  readonly scope: Scope;
  readonly runId: string;
  readonly outbox = new Outbox(maxPendingBytes);
  readonly #outages: Outage[] = [];
  readonly #link: Link;
  readonly #queue: string;
  readonly #queueArguments: object;

  constructor({ scope, runId, brokerUrl, onMessage, onUp }: RunConnectionOptions) {
    this.scope = scope;
    this.runId = runId;
    this.#queue = runQueuePrefix + runId;
    this.#queueArguments = replicatedOn(brokerUrl);
    this.#link = new Link({
      url: leavingFrozenNodes(brokerUrl),
      name: 'eventsim run',
      setup: (channel) => this.#consume(channel, onMessage),
      onUp: (channel) => {
        this.outbox.use(channel);
        for (const outage of this.#outages) outage.toMs ??= nowMs();
        onUp();
      },
      onDown: () => {
        this.outbox.use(undefined);
        if (this.#outages.at(-1)?.toMs !== null) this.#outages.push({ fromMs: nowMs(), toMs: null });
      },
    });
  }

  get isUp(): boolean {
    return this.#link.channel !== undefined;
  }

  /** The outages so far, as a copy that later outages don't change. */
  get outages(): Outage[] {
    return this.#outages.map((outage) => ({ ...outage }));
  }

  open(): Promise<void> {
    return this.#link.open();
  }

  async close(): Promise<void> {
    await until(() => this.outbox.isEmpty || !this.isUp, { timeoutMs: 2000, everyMs: 5 });
    await this.#link.close((channel) => channel.deleteQueue(this.#queue));
  }

  /** `topic` is the part of the routing key after the system's name and version. */
  publish<Name extends RecordName>(exchange: string, topic: string, name: Name, value: Records[Name]): void {
    this.outbox.send(outboundMessage(exchange, routingKey(this.scope, topic), name, value));
  }

  /** Sends the Tool a request, whose answers come to the run's queue. */
  subscribe(request: Subscribe): void {
    const key = routingKey(this.scope, 'subscriptions');
    this.outbox.send({
      ...outboundMessage(exchanges.mutations, key, 'Subscribe', request),
      replyTo: this.#queue,
    });
  }

  /** Publishes a message that was received, to the same exchange and with the same address for an answer. */
  republish({ fields: { exchange, routingKey: key }, properties, content }: ConsumeMessage): void {
    const { type, replyTo, correlationId } = properties as Pick<
      OutboundMessage,
      'type' | 'replyTo' | 'correlationId'
    >;
    this.outbox.send({ exchange, routingKey: key, type, replyTo, correlationId, body: content });
  }

  async #consume(channel: ConfirmChannel, onMessage: RunConnectionOptions['onMessage']): Promise<void> {
    await channel.assertQueue(this.#queue, { expires: queueExpiryMs, arguments: this.#queueArguments });
    for (const exchange of [exchanges.mutations, exchanges.heartbeats, exchanges.partitions])
      await channel.bindQueue(this.#queue, exchange, routingKey(this.scope, '#'));
    await channel.bindQueue(this.#queue, exchanges.changes, routingKey(this.scope, 'Violation.*'));
    await channel.bindQueue(this.#queue, exchanges.situations, '#');
    await channel.prefetch(prefetch);
    await channel.consume(this.#queue, (message) => {
      if (!message) return;
      onMessage(message, () => {
        try {
          channel.ack(message);
        } catch {
          // The AMQP channel has closed meanwhile. The message comes again, and a repeat does no harm.
        }
      });
    });
  }
}
