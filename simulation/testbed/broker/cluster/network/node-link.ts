import { connect, type Socket } from 'node:net';
import { listen } from './listen.js';
import { Splice } from './splice.js';

/** In a `silent` partition the packets are dropped. In one by `reset`, connections are closed and refused. */
export type PartitionKind = 'silent' | 'reset';

/** Carries the connections that one node of a cluster opens to another, so that the two can be cut off from each other. */
export class NodeLink {
  readonly #distributionPort: number;
  readonly #open = new Set<Splice>();
  #partition: PartitionKind | undefined;

  /** `distributionPort` is that of the node which is connected to. */
  constructor(distributionPort: number) {
    this.#distributionPort = distributionPort;
  }

  /** Resolves with its port. */
  async open(): Promise<number> {
    return (await listen((client) => this.#accept(client))).port;
  }

  /** Without a kind, it ends the partition. */
  partition(kind: PartitionKind | undefined): void {
    this.#partition = kind;
    for (const splice of this.#open) this.#apply(splice);
  }

  #accept(client: Socket): void {
    const server = connect({ host: '127.0.0.1', port: this.#distributionPort });
    const splice: Splice = new Splice(client, server, () => this.#open.delete(splice));
    this.#open.add(splice);
    this.#apply(splice);
  }

  #apply(splice: Splice): void {
    if (this.#partition === 'reset') splice.cut();
    else if (this.#partition === 'silent') splice.stall();
    else splice.resume();
  }
}
