import { until } from '../../../base/clock.js';
import { draw } from '../../../base/draw.js';
import type { Values } from '../../scenario/fault-options.js';
import { OptionError } from '../../scenario/fault-plan.js';
import type { Action, Activation } from '../core/action.js';
import { aimOf, aimOptions } from '../core/aim.js';
import type { Nodes, Ports } from '../core/ports.js';
import { onStep } from '../core/target.js';

/** The options with which a fault is aimed at a node and, if wanted, at a step of one event. */
export const nodeOptions = {
  node: { type: 'integer', min: 1, description: 'This node, counted from 1' },
  leaderOf: {
    type: 'route',
    description: 'The node that leads this queue, or has it if it is a classic queue',
  },
  connectedTo: { type: 'component', description: 'A node that this component is connected to' },
  component: { type: 'component', description: 'The component whose step `before` or `after` names' },
  ...aimOptions,
} as const;

export type NodeTarget = Values<typeof nodeOptions>;

const electionTimeoutMs = 30_000;
const connectionTimeoutMs = 5000;

/** Resolves with the node to strike, or with the reason why there is none. */
async function nodeFor(
  { node, leaderOf, connectedTo }: NodeTarget,
  { salt, step, ending }: Activation,
  { processes, broker }: Ports,
  nodes: Nodes,
): Promise<number | string> {
  const pick = (some: readonly number[]): number | undefined =>
    some[Math.floor(draw(salt, 'node') * some.length)];
  async function awaitNode(
    find: () => Promise<number | undefined>,
    timeoutMs: number,
  ): Promise<number | undefined> {
    let found: number | undefined;
    await until(async () => (found = await find()) !== undefined || ending.aborted, { timeoutMs });
    return found;
  }
  if (node !== undefined) return node;
  if (leaderOf !== undefined) {
    if (!nodes.leaderOf(leaderOf) && !(await broker.inspector.hasQueue(leaderOf).catch(() => true)))
      return `there was no queue ${leaderOf}`;
    const leader = await awaitNode(() => Promise.resolve(nodes.leaderOf(leaderOf)), electionTimeoutMs);
    return leader ?? `the queue ${leaderOf} had no leader`;
  }
  if (connectedTo === undefined) return pick(nodes.healthy()) ?? 'every node was under another fault';
  const instances = processes.instancesOf(connectedTo).map(({ instance }) => instance);
  const connected = async (): Promise<number | undefined> => {
    const all =
      step && instances.includes(step.instance)
        ? [nodes.nodesOf(step.instance, step.port)]
        : instances.map((each) => nodes.nodesOf(each));
    return pick((await Promise.all(all)).flat().filter((each) => nodes.healthy().includes(each)));
  };
  return (
    (await awaitNode(connected, connectionTimeoutMs)) ??
    `${connectedTo} was connected to no node that was in service`
  );
}

function targetInWords({ node, leaderOf, connectedTo }: NodeTarget): string {
  if (node !== undefined) return `node ${node}`;
  if (leaderOf !== undefined) return `leader of ${leaderOf}`;
  return connectedTo === undefined ? '' : `node of ${connectedTo}`;
}

/** An action on a private cluster. `act` is called with the node that the options name, or else one that the seed picks. */
export function onNode(
  stated: NodeTarget,
  timing: Action['timing'],
  act: (node: number, activation: Activation, nodes: Nodes) => Promise<void>,
): Action {
  const named = (['node', 'leaderOf', 'connectedTo'] as const).filter((name) => stated[name] !== undefined);
  if (named.length > 1) throw new OptionError(`Give ${named[0]} or ${named[1]}, not both.`);
  const [aim, component] = [aimOf(stated), stated.component ?? stated.connectedTo];
  if (aim && component === undefined) throw new OptionError('Say with component whose step it is.');
  if (!aim && (stated.component ?? stated.dependency) !== undefined)
    throw new OptionError(
      'Say with before or after at which step. To aim at the node of a component, give connectedTo.',
    );
  const target = named.length > 0 ? stated : { ...stated, connectedTo: component };
  const stall =
    aim && component !== undefined
      ? onStep(component, aim.step, {}, { kind: aim.isBefore ? 'stallBefore' : 'stall' }, aim.dependency)
      : undefined;
  const when = aim && (component === target.connectedTo ? aim.label : `${aim.label} at ${component}`);
  return {
    ...stall,
    label: [targetInWords(target), when].filter(Boolean).join(' '),
    timing,
    planned: undefined,
    demands: 'ownBroker',
    leastNodes: stated.node ?? 1,
    holdsMs: timing === 'state' ? Infinity : 0,
    needs: stall && { component: stall.label, adapter: 'proxy' },
    trigger: stall && ((activation, ports) => stall.start(activation, ports)),
    async start(activation, ports) {
      const { nodes } = ports;
      if (!nodes) return activation.failed('the broker is no private cluster');
      const node = await nodeFor(target, activation, ports, nodes);
      return typeof node === 'string' ? activation.missed(node) : act(node, activation, nodes);
    },
  };
}
