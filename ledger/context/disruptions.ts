import { has, startOf } from '../fold/steps.js';
import type { JudgingContext, BrokerDisruption } from './judging-context.js';
import { Trail } from '../fold/trail.js';

/** When each message was sent that went to this queue and was never delivered from it, in order. */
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

/** If more have vanished than it took, it took the last that were sent before it: a queue loses its oldest first. */
export function narrowed(disruption: BrokerDisruption, context: JudgingContext): BrokerDisruption {
  const { queue, took, toMs } = disruption;
  if (!took || queue === null) return disruption;
  const times = undelivered(queue, context).filter((ms) => ms <= (toMs ?? Infinity));
  if (times.length <= took.count) return disruption;
  const end = Math.max(took.count, times.filter((ms) => ms <= took.atMs).length);
  return { ...disruption, fromMs: times[end - took.count] ?? null, toMs: times[end - 1] ?? toMs };
}
