import { isAlarm, type NodeFailure } from '../../../../ledger/context/node-failure.js';
import type { PrivateNode } from '../private-node.js';
import { runClient } from './cluster.js';
import type { NetworkThread } from './network/network-thread.js';
import type { PartitionKind } from './network/node-link.js';
import type { NodeAgent } from './node-agent.js';
import { NodeWatch } from './node-watch.js';

/** What a fault does to a node. `drain` stops it as an upgrade does, after it has handed over its queues and its clients. */
export type NodeFault =
  | { kind: 'kill' | 'stop' | 'drain' | 'pause' | 'memoryAlarm' | 'diskAlarm' }
  | { kind: 'partition'; how: PartitionKind };

export interface Member {
  node: PrivateNode;
  agent: NodeAgent;
}

/** A failure that has begun. `heal` resolves when the node is back, and the cluster is whole unless another fault is on. */
export interface Strike {
  failure: NodeFailure;
  heal: () => Promise<void>;
}

const inWords: Record<NodeFault['kind'], NodeFailure['how']> = {
  kill: 'killed',
  stop: 'stopped',
  drain: 'stopped',
  pause: 'paused',
  partition: 'cut off',
  memoryAlarm: 'short of memory',
  diskAlarm: 'short of disk space',
};

const alarmTimeoutMs = 15_000;
/** A cluster that is split gets this long to mend itself, as it does under `autoheal` and `pause_minority`. */
const selfRepairMs = 20_000;
/** A replica that has fallen behind may wait for 30 s before it asks its leader again. */
const wholeTimeoutMs = 90_000;

/** Makes the nodes of a private cluster fail, and brings them back. */
export class NodeControl {
  readonly watch: NodeWatch;
  readonly #members: readonly Member[];
  readonly #network: NetworkThread;
  readonly #signal: AbortSignal;
  readonly #cutOff = new Map<number, PartitionKind>();
  /** The failures that have not been undone yet. */
  readonly #inForce = new Set<NodeFailure>();

  constructor(members: readonly Member[], network: NetworkThread, signal: AbortSignal) {
    this.watch = new NodeWatch(members.map(({ agent }) => agent));
    this.#members = members;
    this.#network = network;
    this.#signal = signal;
  }

  get numbers(): number[] {
    return this.#members.map((_, index) => index + 1);
  }

  /** Resolves when the fault is in force. `faultName` is the kind of the scenario's fault. A node takes one at a time. */
  async strike(node: number, fault: NodeFault, faultName: string): Promise<Strike> {
    const earlier = this.watch.failures.find((failure) => failure.node === node);
    if (earlier) throw new Error(`node ${node} was not yet back from ${earlier.fault}`);
    const failure = this.watch.begin({ fault: faultName, node, how: inWords[fault.kind] });
    this.#inForce.add(failure);
    const heal = (): Promise<void> => this.#heal(failure, fault);
    try {
      await this.#keepRunAway();
      await this.#apply(node, fault);
    } catch (error) {
      await heal();
      throw error;
    }
    if (!isAlarm(failure)) this.watch.unreachable.add(node);
    return { failure, heal };
  }

  /** Resolves when the cluster is whole, or else with the reason why it is not. */
  awaitWhole(): Promise<string | undefined> {
    return this.watch.awaitWhole({ timeoutMs: wholeTimeoutMs, signal: this.#signal });
  }

  #member(node: number): Member {
    const member = this.#members[node - 1];
    if (!member) throw new Error(`there is no node ${node}`);
    return member;
  }

  #keepRunAway(): Promise<void> {
    return this.#network.call('avoid', runClient, this.watch.outOfService);
  }

  async #apply(number: number, fault: NodeFault): Promise<void> {
    const { node, agent } = this.#member(number);
    switch (fault.kind) {
      case 'drain':
        await agent.order('drain', this.#signal);
        return node.takeDown('stop');
      case 'kill':
      case 'stop':
        return node.takeDown(fault.kind);
      case 'pause':
        return node.signal('SIGSTOP');
      case 'partition':
        return this.#network.call('partition', this.#cutOff.set(number, fault.how));
      case 'memoryAlarm':
      case 'diskAlarm': {
        await agent.order(fault.kind === 'diskAlarm' ? 'raiseDiskAlarm' : 'raiseMemoryAlarm', this.#signal);
        const wait = { timeoutMs: alarmTimeoutMs, signal: this.#signal };
        if (!(await this.watch.awaitStatus(number, ({ alarms }) => alarms.length > 0, wait)))
          throw new Error(`node ${number} raised no alarm`);
      }
    }
  }

  async #undo(number: number, { kind }: NodeFault): Promise<void> {
    const { node, agent } = this.#member(number);
    if (this.#cutOff.delete(number)) await this.#network.call('partition', this.#cutOff);
    if (kind === 'pause') node.signal('SIGCONT');
    if (kind === 'memoryAlarm') await agent.order('clearMemoryAlarm', this.#signal);
    if (kind === 'diskAlarm') await agent.order('clearDiskAlarm', this.#signal);
    if (!node.isRunning) await node.start();
  }

  /** Before Khepri, the sides of a partition stay apart until one is restarted. An operator would do the same. */
  async #rejoin({ fault, node: number }: NodeFailure): Promise<void> {
    const { node } = this.#member(number);
    const restart = this.watch.begin({ fault, node: number, how: 'stopped' });
    try {
      await node.takeDown('stop');
      await node.start();
    } finally {
      this.watch.end(restart);
    }
  }

  async #heal(failure: NodeFailure, fault: NodeFault): Promise<void> {
    const { watch } = this;
    try {
      await this.#undo(failure.node, fault).finally(() => this.#inForce.delete(failure));
      watch.unreachable.delete(failure.node);
      // With another fault in force the cluster can't be whole. Healing that one will wait for it.
      const awaitWhole = (timeoutMs: number): Promise<unknown> =>
        watch.awaitWhole({ timeoutMs, signal: this.#signal }, () => this.#inForce.size > 0);
      if ((await awaitWhole(selfRepairMs)) === undefined) return;
      if (watch.isSplit) await this.#rejoin(failure);
      await awaitWhole(wholeTimeoutMs);
    } finally {
      watch.end(failure);
      await this.#keepRunAway();
    }
  }
}
