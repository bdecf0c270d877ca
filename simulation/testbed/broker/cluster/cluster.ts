import { atLocalPort } from '../../../../base/broker-urls.js';
import type { NodeAddress } from './network/balancer.js';
import type { NetworkThread } from './network/network-thread.js';

/** Where one client finds the cluster. */
export interface ClientUrls {
  /** It leads to a load balancer. */
  url: string;
  /** Each leads to one node. They are for a client that takes a list. */
  nodeUrls: string[];
}

/** The names of the two clients that are no instance. An instance's name ends in a number. */
const anyClient = 'any';
export const runClient = 'run';

/**
 * The ways into a cluster, be it a private one or that of `--broker`. Each instance gets ports of its own, which is how
 * the run knows the nodes that it is connected to.
 */
export class Cluster {
  readonly network: NetworkThread;
  /** For a client that is no instance, such as `system.setup`. */
  readonly shared: ClientUrls;
  /** For the run's own workload and questions. On a private cluster it keeps away from the nodes under a fault. */
  readonly runUrl: string;
  readonly #nodes: readonly NodeAddress[];

  /** `url` has the account and the vhost. */
  static async open(network: NetworkThread, nodes: readonly NodeAddress[], url: string): Promise<Cluster> {
    const runUrl = atLocalPort(url, await network.call('openBalancer', runClient, nodes, 0));
    return new Cluster(network, nodes, await openUrls(network, nodes, url, anyClient, 0), runUrl);
  }

  private constructor(
    network: NetworkThread,
    nodes: readonly NodeAddress[],
    shared: ClientUrls,
    runUrl: string,
  ) {
    this.network = network;
    this.shared = shared;
    this.runUrl = runUrl;
    this.#nodes = nodes;
  }

  get size(): number {
    return this.#nodes.length;
  }

  /** `turn` picks the node that gets the instance's first connection. */
  admit(instance: string, turn: number): Promise<ClientUrls> {
    return openUrls(this.network, this.#nodes, this.shared.url, instance, turn);
  }

  dismiss(instance: string): Promise<void> {
    return this.network.call('closeBalancers', instance);
  }

  /** The nodes that the instance is connected to. Given the port that one of its connections comes from, that one's node. */
  async nodesOf(instance: string, port?: number): Promise<number[]> {
    const all = await this.network.call('connectionsOf', instance);
    const meant = all.filter(({ clientPort }) => clientPort === port);
    return (meant.length > 0 ? meant : all).map(({ node }) => node);
  }
}

async function openUrls(
  network: NetworkThread,
  nodes: readonly NodeAddress[],
  url: string,
  client: string,
  turn: number,
): Promise<ClientUrls> {
  const open = async (some: readonly NodeAddress[]): Promise<string> =>
    atLocalPort(url, await network.call('openBalancer', client, some, turn));
  return { url: await open(nodes), nodeUrls: await Promise.all(nodes.map((node) => open([node]))) };
}
