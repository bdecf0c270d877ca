import type { ChannelModel } from 'amqplib';
import { until } from '../../../base/clock.js';
import type { BrokerDisruption } from '../../../ledger/context/judging-context.js';
import { Inspector } from '../../../rabbitmq/client/inspector.js';
import { connectToBroker, closeConnection } from '../../../rabbitmq/client/link.js';
import type { Cleanup } from '../processes/cleanup.js';
import type { Broker } from './broker.js';

/** A part of the run that must not publish while the broker restarts. */
export interface Publisher {
  suspend: () => Promise<void>;
  resume: () => Promise<void>;
}

export interface ApplicationBrokerOptions {
  url: string;
  takeDown: Broker['takeDown'];
  /** Whether the run's own connection is up. */
  isConnected: () => boolean;
  cleanup: Cleanup;
  signal: AbortSignal;
}

const reconnectTimeoutMs = 30_000;

/** The vhost that the application uses in one run: what the run asks it, and what faults do to it. */
export class ApplicationBroker {
  readonly url: string;
  readonly inspector: Inspector;
  readonly #options: ApplicationBrokerOptions;
  readonly #publishers: Publisher[] = [];
  readonly #disruptions: BrokerDisruption[] = [];
  #lastRestart: Promise<unknown> = Promise.resolve();

  constructor(options: ApplicationBrokerOptions) {
    this.#options = options;
    this.url = options.url;
    this.inspector = new Inspector(options.url);
    options.cleanup.add(() => this.inspector.close());
  }

  /** Whether faults may do anything to it, unasked. */
  get isPrivate(): boolean {
    return this.#options.takeDown !== undefined;
  }

  /** What faults have done to the broker or its queues. The judge blames these for messages that vanish. */
  get disruptions(): readonly BrokerDisruption[] {
    return this.#disruptions;
  }

  noteDisruption(disruption: BrokerDisruption): void {
    this.#disruptions.push(disruption);
  }

  /** Opens a connection, which is closed when the run ends. */
  async connect(name: string): Promise<ChannelModel> {
    const connection = await connectToBroker(this.url, name);
    this.#options.cleanup.add(() => closeConnection(connection));
    return connection;
  }

  suspendDuringRestarts(publisher: Publisher): void {
    this.#publishers.push(publisher);
  }

  /** Resolves when the broker is back and the run is connected to it. Restarts that overlap take turns. */
  async restart(how: 'stop' | 'kill', whileDown: () => Promise<void>): Promise<void> {
    const { takeDown, isConnected, signal } = this.#options;
    const restarted = this.#lastRestart.then(async () => {
      await Promise.all(this.#publishers.map((publisher) => publisher.suspend()));
      const bringBack = await takeDown?.(how);
      await whileDown();
      await bringBack?.();
    });
    this.inspector.holdUntil(restarted);
    const resumed = restarted
      .then(() => until(isConnected, { timeoutMs: reconnectTimeoutMs, signal }))
      .finally(() => Promise.all(this.#publishers.map((publisher) => publisher.resume())));
    this.#lastRestart = resumed.catch(() => {});
    await resumed;
  }
}
