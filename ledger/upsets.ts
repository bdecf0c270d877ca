import { has, startOf } from './steps.js';
import type { Survey, Upset } from './survey.js';
import { Trail } from './trail.js';

/** When each message was sent that went to this queue and was never delivered from it, in order. */
function undelivered(queue: string, survey: Survey): number[] {
  const times = new Map<string, number>();
  for (const key of survey.ledger.keys()) {
    const trail = new Trail(survey.ledger.stepsOf(key));
    for (const publish of trail.publishes) {
      const isOwed =
        !has(publish, 'withheld') && !publish.refused && survey.queuesOf(publish).includes(queue);
      if (isOwed && !trail.deliveriesOf(publish).some((delivery) => delivery.queue === queue))
        times.set(publish.id, startOf(publish));
    }
  }
  return [...times.values()].sort((a, b) => a - b);
}

/** If more have vanished than it took, it took the last that were sent before it: a queue loses its oldest first. */
export function narrowed(upset: Upset, survey: Survey): Upset {
  const { queue, took, toMs } = upset;
  if (!took || queue === null) return upset;
  const times = undelivered(queue, survey).filter((ms) => ms <= (toMs ?? Infinity));
  if (times.length <= took.count) return upset;
  const end = Math.max(took.count, times.filter((ms) => ms <= took.atMs).length);
  return { ...upset, fromMs: times[end - took.count] ?? null, toMs: times[end - 1] ?? toMs };
}
