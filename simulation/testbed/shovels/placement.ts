// A run has one vhost, which stands for every broker of the system. This decides whether a shovel between two brokers, or
// two vhosts, still does the same job when both of its ends are put there.
import { closure } from '../../../base/sets.js';
import { quoted } from '../../../base/text.js';
import type { Topology } from '../../../rabbitmq/model/topology.js';
import type { ShovelSpec } from '../../scenario/shovels.js';

/** The run's vhost, once the components have declared what they need. */
export interface Vhost {
  topology: Topology;
  /** Whether anything but a shovel consumes from the queue. */
  isRead: (queue: string) => boolean;
}

interface Reach {
  exchanges: string[];
  queues: string[];
}

/** Where the shovel's messages may go, whatever their routing keys. */
function widestReach({ destination: { exchange, key } }: ShovelSpec, topology: Topology): Reach {
  if (exchange === undefined) return { exchanges: [], queues: [] };
  if (exchange === '') return { exchanges: [], queues: key === undefined ? [] : [key] };
  const { exchangeBindings } = topology;
  const exchanges = closure([exchange], (from) =>
    exchangeBindings.flatMap((binding) => (binding.exchange === from ? binding.target : [])),
  );
  const queues = [...topology.queues].filter((queue) =>
    topology.bindingsOf(queue).some((binding) => exchanges.has(binding.exchange)),
  );
  return { exchanges: [...exchanges], queues };
}

/** Whether one shovel may take what the other has published. */
function feeds(from: ShovelSpec, { source }: ShovelSpec, topology: Topology): boolean {
  const { exchange, key: routingKey } = from.destination;
  if (exchange === undefined || routingKey === undefined) {
    const { exchanges, queues } = widestReach(from, topology);
    return source.queue === undefined
      ? exchanges.includes(source.exchange ?? '')
      : queues.includes(source.queue);
  }
  const route = { exchange, routingKey };
  if (source.queue !== undefined) return topology.queuesOf(route).includes(source.queue);
  const binding = { exchange: source.exchange ?? '', routingKey: source.key, target: '', condition: '' };
  return topology.mayPass(route, binding);
}

/** Why the shovel can't have both of its ends on this vhost. `all` are the shovels that may run there, itself included. */
export function obstacleToJoining(
  shovel: ShovelSpec,
  all: readonly ShovelSpec[],
  { topology, isRead }: Vhost,
): string | undefined {
  const { source, destination } = shovel;
  const next = (from: ShovelSpec): ShovelSpec[] => all.filter((to) => feeds(from, to, topology));
  const keepsExchange = destination.exchange === undefined;
  if (keepsExchange || closure(next(shovel), next).has(shovel))
    return "its messages could come back to it on the run's one vhost";
  if (source.queue !== undefined && isRead(source.queue))
    return `a component also reads a queue named ${quoted(source.queue)}, which may be another broker's`;
  const { exchanges, queues } = widestReach(shovel, topology);
  const passesOn = (queue: string): boolean =>
    isRead(queue) || topology.deadLetterRoute(queue, '') !== undefined;
  const isAwaited =
    queues.some(passesOn) ||
    all.some(({ source: other }) =>
      other.queue === undefined ? exchanges.includes(other.exchange ?? '') : queues.includes(other.queue),
    );
  return isAwaited ? undefined : 'nothing in the run reads from its destination';
}
