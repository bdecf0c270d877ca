// What the nodes of a private cluster say about themselves, and what follows from that. Pure.
import { z } from 'zod';

export const nodeStatus = z.object({
  atMs: z.number(),
  isRunning: z.boolean(),
  /** The Erlang applications that it booted with. Each plug-in is one. */
  applications: z.array(z.string()),
  /** How many other nodes it is connected to. */
  peers: z.number(),
  /** Before Khepri, a node that has seen a partition stays apart from the others until one side restarts. */
  isSplit: z.boolean(),
  /** `memory` and `disk`, for any node of the cluster. */
  alarms: z.array(z.string()),
  /** Its part in Khepri, the metadata store. `none` if the cluster doesn't use it. */
  metadataRole: z.string(),
  /**
   * Its part in each queue: `leader`, `follower`, `none`, or a passing state of Raft. The node that has a classic queue
   * counts as its leader.
   */
  queues: z.array(z.object({ name: z.string(), isClassic: z.boolean(), role: z.string() })),
});

export type NodeStatus = z.output<typeof nodeStatus>;

/** The latest status of each node, by its number. */
export type Statuses = ReadonlyMap<number, NodeStatus>;

/** For each queue that these nodes know of, which of them lead it. */
export function leadersIn(statuses: Statuses): Map<string, number[]> {
  const leaders = new Map<string, number[]>();
  for (const [node, { queues }] of statuses)
    for (const { name, role } of queues)
      leaders.set(name, [...(leaders.get(name) ?? []), ...(role === 'leader' ? [node] : [])]);
  return leaders;
}

/**
 * The quorum queues and streams that can take no message, going by the nodes that are in service. A node that has been
 * cut off may still believe that it leads, so its status must be left out.
 */
export function leaderless(inService: Statuses, size: number, known: Iterable<string>): string[] {
  const leaders = leadersIn(inService);
  const hasMajority = inService.size > size / 2;
  return [...known].filter((name) => !hasMajority || leaders.get(name)?.length === 0);
}

const isSettled = (role: string): boolean => ['leader', 'follower', 'none'].includes(role);

/** Says what keeps a cluster of this size from being whole. Undefined if it is whole. */
export function whyNotWhole(statuses: Statuses, size: number): string | undefined {
  for (let node = 1; node <= size; node++) {
    const status = statuses.get(node);
    if (!status?.isRunning) return `node ${node} is not running`;
    if (status.peers < size - 1 || status.isSplit) return `node ${node} is cut off from another`;
    if (status.alarms.length > 0) return `there is a ${status.alarms[0]} alarm`;
    if (![status.metadataRole, ...status.queues.map(({ role }) => role)].every(isSettled))
      return `node ${node} has not caught up with the others`;
  }
  const roles = [...statuses.values()]
    .map(({ metadataRole }) => metadataRole)
    .filter((role) => role !== 'none');
  if (roles.length > 0 && roles.filter((role) => role === 'leader').length !== 1)
    return 'the nodes agree on no leader';
  const [unled] = [...leadersIn(statuses)].find(([, nodes]) => nodes.length !== 1) ?? [];
  return unled === undefined ? undefined : `the nodes agree on no leader for the queue ${unled}`;
}
