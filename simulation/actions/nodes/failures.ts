import type { NodeFault } from '../../testbed/broker/cluster/node-control.js';
import { type Action, type ActionKind, defineAction } from '../core/action.js';
import { nodeOptions, type NodeTarget, onNode } from './target.js';

/** An action that keeps one node under a fault until it is healed. Healing it waits until the cluster is whole. */
export const failNode = (target: NodeTarget, fault: NodeFault): Action =>
  onNode(target, 'state', async (node, activation, nodes) => {
    const { failure, heal } = await nodes.strike(node, fault);
    activation.onHeal(heal);
    activation.fired({
      detail: `node ${node}`,
      atMs: failure.fromMs,
      metTraffic: activation.step !== undefined,
    });
  });

const plainFault = (fault: NodeFault, description: string, needsEnd = false): ActionKind =>
  defineAction({
    description,
    options: nodeOptions,
    plan: (target) => ({ ...failNode(target, fault), needsEnd }),
  });

export const killNode = plainFault(
  { kind: 'kill' },
  'Sends a node SIGKILL, and starts it again with its data when the fault ends',
);

export const stopNode = plainFault(
  { kind: 'stop' },
  'Shuts a node down with SIGTERM, and starts it again when the fault ends',
);

export const pauseNode = plainFault(
  { kind: 'pause' },
  'Freezes a node with SIGSTOP. Its connections stay open, and fall silent',
);

export const memoryAlarm = plainFault(
  { kind: 'memoryAlarm' },
  "Raises a node's memory alarm, which blocks the publishers on every node",
  true,
);

export const diskAlarm = plainFault(
  { kind: 'diskAlarm' },
  "Raises a node's disk alarm, which blocks the publishers on every node",
  true,
);
