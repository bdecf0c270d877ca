import type { ChannelModel } from 'amqplib';
import { until } from '../../../base/clock.js';
import type { BrokerDisruption } from '../../../ledger/context/judging-context.js';
import { Inspector } from '../../../rabbitmq/client/inspector.js';
import { connectToBroker, closeConnection, withHeartbeat } from '../../../rabbitmq/client/link.js';
import type { QueueState } from '../../../rabbitmq/model/topology.js';
import type { Cleanup } from '../processes/cleanup.js';
import type { Broker } from './broker.js';
import { MajorityReader } from './cluster/majority.js';

/** A part of the run that must not publish while the broker restarts. */
export interface Publisher {
  suspend: () => Promise<void>;
  resume: () => void;
}

export interface ApplicationBrokerOptions extends Pick<
  Broker,
  'takeDown' | 'cluster' | 'nodes' | 'namedNodes'
> {
  url: string;
  /** The vhost of EventSim's own exchanges. */
  monitoringUrl: string;
  /** Whether the run's own connection is up. */
  isConnected: () => boolean;
  /** Whether an adapter says that its program is consuming from this queue. */
  isConsumed: (queue: string) => boolean;
  cleanup: Cleanup;
  signal: AbortSignal;
}

const reconnectTimeoutMs = 30_000;
/** On a cluster that we can't look into, only a missed heartbeat shows that a node has frozen. */
const heartbeatS = 5;

/** The vhost that the application uses in one run: what the run asks it, and what faults do to it. */
export class ApplicationBroker {
  readonly url: string;
  readonly cluster: Broker['cluster'];
  readonly nodes: Broker['nodes'];
  readonly inspector: Inspector;
  /** Asks about EventSim's own queues, which may be on another broker. */
  readonly monitoringInspector: Inspector;
  readonly #options: ApplicationBrokerOptions;
  /** The address for the run's own connections. */
  readonly #runUrl: string;
  /** Only the cluster of a `--broker` has one. */
  readonly #majority: MajorityReader | undefined;
  readonly #publishers: Publisher[] = [];
  readonly #disruptions: BrokerDisruption[] = [];
  #lastRestart: Promise<unknown> = Promise.resolve();

  constructor(options: ApplicationBrokerOptions) {
    const { url, monitoringUrl, cluster, nodes, cleanup } = options;
    const isNamedCluster = cluster !== undefined && !nodes;
    this.#options = options;
    this.url = url;
    this.cluster = cluster;
    this.nodes = nodes;
    this.#runUrl = isNamedCluster ? withHeartbeat(cluster.runUrl, heartbeatS) : (cluster?.runUrl ?? url);
    this.inspector = new Inspector(this.#runUrl);
    this.monitoringInspector = monitoringUrl === url ? this.inspector : new Inspector(monitoringUrl);
    this.#majority = isNamedCluster ? new MajorityReader(this.inspector) : undefined;
    cleanup.add(() => Promise.all([this.inspector.close(), this.monitoringInspector.close()]));
    cleanup.add(() => this.#majority?.close());
  }

  /** Whether faults may do anything to it, unasked. */
  get isPrivate(): boolean {
    return this.#options.takeDown !== undefined;
  }

  /** Reads a queue's depth and consumers. Throws if the broker's answer is no evidence, as that of a minority is not. */
  async queue(name: string): Promise<QueueState | 'exclusive'> {
    const check = (holds = true): void => {
      if (!holds) throw new Error(`the queue ${name} may have no leader`);
    };
    check(this.nodes?.watch.canVouchFor(name));
    const state = await (this.#majority ?? this.inspector).queue(name);
    check(this.nodes?.watch.canVouchFor(name));
    // This is also what a majority says of a quorum queue until it has elected a leader.
    if (this.#majority && state !== 'exclusive' && state.exists && state.depth + state.consumers === 0)
      check(!this.#options.isConsumed(name));
    return state;
  }

  /** Says why the cluster is not whole, if it is still not after a long wait. */
  async whyNotWhole(): Promise<string | undefined> {
    const { cluster, nodes, namedNodes = [], signal } = this.#options;
    return (
      cluster?.network.failure ??
      (await (nodes?.awaitWhole() ?? this.#majority?.whyNotWhole(namedNodes, signal)))
    );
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
    const connection = await connectToBroker(this.#runUrl, name);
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
      .finally(() => this.#publishers.forEach((publisher) => publisher.resume()));
    this.#lastRestart = resumed.catch(() => {});
    await resumed;
  }
}
