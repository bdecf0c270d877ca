import { type BalancedConnection, Balancer, type NodeAddress } from './balancer.js';
import { registerNode } from './epmd.js';
import { NodeLink, type PartitionKind } from './node-link.js';

/** How a node finds the others, and is found by them. `name` is the part of its name before the @. */
export interface Peer {
  node: number;
  name: string;
  distributionPort: number;
  epmdPort: number;
}

/** The load balancers in front of a cluster, and the links between its nodes. */
export class Network {
  /** By the name of the client that each is for. */
  readonly #balancers = new Map<string, Balancer[]>();
  readonly #links: { ends: number[]; link: NodeLink }[] = [];

  /** Resolves with the port of a new balancer for this client. */
  openBalancer(client: string, nodes: readonly NodeAddress[], turn: number): Promise<number> {
    const balancer = new Balancer(nodes, turn);
    this.#balancers.set(client, [...(this.#balancers.get(client) ?? []), balancer]);
    return balancer.open();
  }

  closeBalancers(client: string): void {
    for (const balancer of this.#balancers.get(client) ?? []) balancer.close();
    this.#balancers.delete(client);
  }

  connectionsOf(client: string): BalancedConnection[] {
    return this.#balancers.get(client)?.flatMap(({ connections }) => connections) ?? [];
  }

  /** Keeps this client away from these nodes, and from no others. */
  avoid(client: string, nodes: readonly number[]): void {
    for (const balancer of this.#balancers.get(client) ?? []) balancer.avoid(nodes);
  }

  /** Has each node reach each other one through a link of its own. The nodes must not have started yet. */
  async link(peers: readonly Peer[]): Promise<void> {
    for (const from of peers)
      for (const to of peers.filter((peer) => peer !== from)) {
        const link = new NodeLink(to.distributionPort);
        this.#links.push({ ends: [from.node, to.node], link });
        await registerNode(from.epmdPort, to.name, await link.open());
      }
  }

  /** Cuts each of these nodes off from all others, and joins the rest. */
  partition(cutOff: ReadonlyMap<number, PartitionKind>): void {
    for (const { ends, link } of this.#links)
      link.partition(ends.map((node) => cutOff.get(node)).find(Boolean));
  }
}
