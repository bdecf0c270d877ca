// The narrow interfaces through which an action reaches the system. run/injection/ports.ts builds them on a testbed.
import type { BrokerDisruption } from '../../../ledger/context/judging-context.js';
import type { Ledger } from '../../../ledger/fold/ledger.js';
import type { Inspector } from '../../../rabbitmq/client/inspector.js';
import type { Fault } from '../../../schemas/fault.js';
import type { AnyFaultCommand } from '../../../schemas/fault-command.js';
import type { DependencyAim } from '../../scenario/fault-plan.js';
import type { Heartbeat } from '../../../schemas/generated.js';
import type { WorkloadSpec } from '../../scenario/workload-section.js';
import type { ApplicationBroker } from '../../testbed/broker/application-broker.js';
import type { Cluster } from '../../testbed/broker/cluster/cluster.js';
import type { NodeFault, Strike } from '../../testbed/broker/cluster/node-control.js';
import type { Worker } from '../../testbed/fleet/worker.js';
import type { Shell } from '../../testbed/processes/shell.js';
import type { WorkloadEvent } from '../../workload/events.js';

/** Which messages or connections a fault applies to. A field that is left out selects them all. */
export type FaultSelection = Pick<AnyFaultCommand, 'components' | 'step'> & {
  dependency?: DependencyAim | undefined;
} & Partial<
    Pick<
      AnyFaultCommand,
      'from' | 'instance' | 'queue' | 'routingKey' | 'where' | 'threshold' | 'limit' | 'nth' | 'everyNth'
    >
  >;

/** An `instance` option: a number from 1, or an instance's name. */
export type InstanceOption = number | string | undefined;

export interface Adapters {
  /** Has the adapters apply the fault until it is healed. */
  inject(fault: Fault, selection: FaultSelection): void;
  /** A component's name stands for itself. The name of a process that hosts components stands for all of them. */
  componentsNamed(name: string): string[];
  /** Null if no instance is given. */
  instanceNamed(component: string | undefined, instance: InstanceOption): string | null;
  /** The last heartbeat of each process that is running and not paused. */
  alive(): Heartbeat[];
  /** Only an attached system has it. See `AttachedSystem.followPause`. */
  followPause?: (faultId: string, pauseMs: number) => () => Promise<void>;
}

export type Instance = Readonly<
  Pick<
    Worker,
    'instance' | 'spec' | 'state' | 'isRunning' | 'start' | 'kill' | 'terminate' | 'retire' | 'pause'
  >
>;

export interface Processes {
  /** The instances that the run has for a component, including dead ones and spares. */
  instancesOf(component: string): Instance[];
  instanceNamed: Adapters['instanceNamed'];
}

export interface BrokerControl extends Pick<ApplicationBroker, 'url' | 'connect' | 'restart'> {
  inspector: Pick<Inspector, 'queue' | 'hasQueue' | 'hasExchange' | 'ask'>;
  /** Tells the judge that the fault may have made messages vanish. Returns the record, so that its end can be set later. */
  noteDisruption(disruption: Omit<BrokerDisruption, 'cause'>): BrokerDisruption;
}

/** The nodes of a private cluster, numbered from 1. */
export interface Nodes extends Pick<Cluster, 'nodesOf'> {
  all: number[];
  /** Those that are under no fault. */
  healthy(): number[];
  /** The node that leads a quorum queue or a stream, or has a classic queue. Undefined during an election. */
  leaderOf(queue: string): number | undefined;
  strike(node: number, fault: NodeFault): Promise<Strike>;
}

/** Runs commands in the scenario's folder. */
export type Commands = Pick<Shell, 'stepSpec' | 'start' | 'ownUndo' | 'problemOf' | 'noteFailure' | 'folder'>;

/** What the adapters have observed so far. */
export type Observed = Pick<Ledger, 'topology' | 'flow'>;

/** Makes events that look like the workload's and belong to no lifecycle. */
export interface ExtraEvents {
  workloadSpec: WorkloadSpec | undefined;
  make(spec: WorkloadSpec & { count: number }): WorkloadEvent[];
  /** Writes each body in the format of the queue that it goes to. */
  encode(events: readonly WorkloadEvent[]): void;
  /** Whether a real event has this key. */
  isKeyTaken(key: string): boolean;
}

export interface Ports {
  adapters: Adapters;
  processes: Processes;
  broker: BrokerControl;
  /** Only a private cluster has them. */
  nodes: Nodes | undefined;
  commands: Commands;
  observed: Observed;
  extraEvents: ExtraEvents;
}
