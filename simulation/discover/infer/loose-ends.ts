import { plain, quoted } from '../../../base/text.js';
import { queueFactsOf } from '../../../ledger/context/queue-facts.js';
import { replyQueue } from '../../testbed/fleet/drain.js';
import { isTemporary, type Traffic } from '../watch/traffic.js';
import type { End } from './ends.js';
import type { Flow } from './flow.js';
import type { Inference } from './inference.js';

/**
 * Finds the messages that reached no consumer, and the consumers that no event reached. Such a consumer may serve other
 * events. But if events vanish on the way, or stop with nothing to show for them, it is more likely cut off by a bug. It then
 * gets an entry in `endsAt`, so that the scenario does not end where the bug is.
 */
export function looseEndsOf(
  flow: Flow,
  ends: readonly End[],
  { topology, components, writes }: Traffic,
): { entries: Inference[]; doubts: string[] } {
  const messages = flow.events.flatMap((event) => event.messages).filter(({ request }) => !request);
  const isUnread = (queue: string): boolean => {
    const { consumers, isDelay } = queueFactsOf(queue, topology, null);
    return (
      consumers.length === 0 &&
      !isDelay &&
      !isTemporary(queue) &&
      queue !== replyQueue &&
      !flow.errorQueues.has(queue)
    );
  };
  const unread = new Set(messages.flatMap(({ queues }) => queues.filter(isUnread)));
  const unrouted = new Set(
    messages
      .filter(({ queues, deliveries }) => queues.length + deliveries.length === 0)
      .map(({ from }) => from),
  );
  const doubts = [
    ...[...unread].map(
      (queue) =>
        `Events are sent to queue ${quoted(queue)}, which nobody reads. If a worker is missing, the scenario ends too early.`,
    ),
    ...[...unrouted].map(
      (name) =>
        `${plain(name)} sends messages that no queue takes. If a binding or a worker is missing, the scenario ends too early.`,
    ),
  ];
  const stopsIdly = ends.some(
    ({ component, isLast }) => isLast && !writes.some((write) => write.component === component),
  );
  const isSuspect = doubts.length > 0 || stopsIdly;
  const idle = [...components]
    .filter(
      ([name, { queues }]) =>
        !flow.passages.has(name) &&
        queues.some((queue) => !flow.errorQueues.has(queue) && !queue.startsWith('amq.rabbitmq')),
    )
    .map(([name]) => name);
  const advice = isSuspect
    ? 'That may be a bug, so it is in endsAt. If it serves other events, delete it there.'
    : 'So it is not tested. If events should reach it, add it to endsAt.';
  return {
    entries: (isSuspect ? idle : []).map((name) => ({
      value: name,
      basis: `${plain(name)} consumes, and got no event.`,
      isGuess: true,
    })),
    doubts: [...doubts, ...idle.map((name) => `${plain(name)} consumes, and no event reached it. ${advice}`)],
  };
}
