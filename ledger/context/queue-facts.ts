import { matchesGlob } from '../../rabbitmq/model/topic.js';
import type { Topology } from '../../rabbitmq/model/topology.js';

export const isErrorName = (name: string): boolean =>
  /error|fail|dlq|poison|dead.?letter|(^|[^a-z])(dead|dlx)($|[^a-z])|(^|[^a-z])park/i.test(name);
export const isWaitingName = (name: string): boolean => /retry|delay/i.test(name);

/** What a queue is for, to judge by its readers, its settings and its name. */
export interface QueueFacts {
  consumers: readonly string[];
  isDelay: boolean;
  isError: boolean;
}

/** `parked` are the scenario's patterns for error queues, if it gives any. */
export function queueFactsOf(
  queue: string,
  topology: Topology,
  parked: readonly string[] | null,
): QueueFacts {
  const consumers = topology.consumersOf(queue);
  const isListed = parked?.some((pattern) => matchesGlob(pattern, queue)) ?? false;
  const passesOn =
    topology.deadLetterRoute(queue, '') !== undefined || topology.isExpiring(queue) || isWaitingName(queue);
  const isDelay = consumers.length === 0 && !isListed && passesOn;
  return {
    consumers,
    isDelay,
    isError: parked ? isListed : isErrorName(queue) && !isDelay && consumers.length === 0,
  };
}
