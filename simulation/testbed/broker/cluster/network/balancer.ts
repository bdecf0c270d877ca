import { once } from 'node:events';
import { connect, isIP, type Server, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import type { BrokerAddress } from '../../../../../base/broker-urls.js';
import { listen } from './listen.js';
import { Splice } from './splice.js';

/** A node of the cluster, numbered from 1, and where it takes AMQP. */
export interface NodeAddress extends BrokerAddress {
  node: number;
}

/** One connection through a balancer. `clientPort` is the port that it comes from. */
export interface BalancedConnection {
  node: number;
  clientPort: number | undefined;
}

const connectTimeoutMs = 3000;

async function connectTo({ host, port, tls }: BrokerAddress): Promise<Socket | undefined> {
  const socket = tls
    ? connectTls({ host, port, ...(!isIP(host) && { servername: host }) })
    : connect({ host, port });
  socket.on('error', () => {});
  return once(socket, tls ? 'secureConnect' : 'connect', {
    signal: AbortSignal.timeout(connectTimeoutMs),
  }).then(
    () => socket,
    () => void socket.destroy(),
  );
}

/**
 * A port that behaves as a TCP load balancer does. It gives each new connection to the next node in turn, and passes over
 * a node that refuses. It never moves a connection, and can't tell that a node is frozen or cut off from the others.
 */
export class Balancer {
  readonly #nodes: readonly NodeAddress[];
  readonly #open = new Map<Splice, BalancedConnection>();
  #avoided: readonly number[] = [];
  #turn: number;
  #server: Server | undefined;

  /** `turn` is the index of the node that gets the first connection. */
  constructor(nodes: readonly NodeAddress[], turn: number) {
    this.#nodes = nodes;
    this.#turn = turn;
  }

  get connections(): BalancedConnection[] {
    return [...this.#open.values()];
  }

  /** Resolves with its port. */
  async open(): Promise<number> {
    const { server, port } = await listen((client) => void this.#accept(client));
    this.#server = server;
    return port;
  }

  /** Closes the connections to these nodes, and gives them no new ones. The list replaces any earlier one. */
  avoid(nodes: readonly number[]): void {
    this.#avoided = nodes;
    for (const [splice, { node }] of this.#open) if (nodes.includes(node)) splice.cut();
  }

  close(): void {
    this.#server?.close();
    this.avoid(this.#nodes.map(({ node }) => node));
  }

  async #accept(client: Socket): Promise<void> {
    const first = this.#turn++ % this.#nodes.length;
    const isAvoided = ({ node }: NodeAddress): boolean => this.#avoided.includes(node);
    for (const address of [...this.#nodes.slice(first), ...this.#nodes.slice(0, first)]) {
      const server = isAvoided(address) ? undefined : await connectTo(address);
      if (!server) continue;
      const splice: Splice = new Splice(client, server, () => this.#open.delete(splice));
      this.#open.set(splice, { node: address.node, clientPort: client.remotePort });
      return isAvoided(address) ? splice.cut() : splice.resume();
    }
    client.resetAndDestroy();
  }
}
