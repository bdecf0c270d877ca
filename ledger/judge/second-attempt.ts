import type { JudgingContext } from '../context/judging-context.js';
import { has } from '../fold/steps.js';
import type { Trail } from '../fold/trail.js';

/** Whether some message of the event got through only when it was sent or delivered again. */
export function hadSecondAttempt(trail: Trail, context: JudgingContext): boolean {
  const passed = trail.deliveries.filter((delivery) => !has(delivery, 'withheld'));
  return trail.steps.some((step) => {
    if (step.type === 'publish' && has(step, 'http'))
      return step.refused && trail.publishes.some((other) => other !== step && has(other, 'http'));
    if (step.type === 'publish') {
      const isSentAgain = (from: string, queue: string): boolean =>
        from === step.component && context.queuesOf(step).includes(queue);
      return (
        (has(step, 'withheld') || step.refused) && passed.some(({ from, queue }) => isSentAgain(from, queue))
      );
    }
    const again = passed.filter((other) => other !== step && other.queue === step.queue);
    const wasGivenUp = has(step, 'withheld') || step.settled === 'rejected';
    // A delay queue also dead-letters, so that flag shows a retry only if the event came through the same queue twice.
    return has(step, 'redelivered') || ((wasGivenUp || has(step, 'deadLettered')) && again.length > 0);
  });
}
