import { has, startOf } from '../fold/steps.js';
import type { JudgingContext, BrokerDisruption } from './judging-context.js';
import { Trail } from '../fold/trail.js';

/** The send times, in order, of the messages that went to this queue and were never delivered from it. */
function undelivered(queue: string, context: JudgingContext): number[] {
  const times = new Map<string, number>();
  for (const key of context.ledger.keys()) {
    const trail = new Trail(context.ledger.stepsOf(key));
    for (const publish of trail.publishes) {
      const isOwed =
        !has(publish, 'withheld') && !publish.refused && context.queuesOf(publish).includes(queue);
      if (isOwed && !trail.deliveriesOf(publish).some((delivery) => delivery.queue === queue))
        times.set(publish.id, startOf(publish));
    }
  }
  return [...times.values()].sort((a, b) => a - b);
}

/**
 * Narrows the time window of a fault that removed a known number of messages from a queue.
 *
 * If more messages are missing than the fault removed, blame it only for the latest ones sent before it fired. The
 * earlier ones must have left the queue in another way, since expiry and overflow take the oldest first.
 */
export function narrowDisruption(disruption: BrokerDisruption, context: JudgingContext): BrokerDisruption {
  const { queue, took, toMs } = disruption;
  if (!took || queue === null) return disruption;
  const times = undelivered(queue, context).filter((ms) => ms <= (toMs ?? Infinity));
  if (times.length <= took.count) return disruption;
  const end = Math.max(took.count, times.filter((ms) => ms <= took.atMs).length);
  return { ...disruption, fromMs: times[end - took.count] ?? null, toMs: times[end - 1] ?? toMs };
}
