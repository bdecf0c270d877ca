import type { JudgingContext } from '../../../ledger/context/judging-context.js';
import { endOf, has, startOf, type TrailStep } from '../../../ledger/fold/steps.js';
import { callStepsOf } from '../../../ledger/trace/call-steps.js';

type Moment = [timeMs: number, words: string];

const maxMoments = 10;

function momentsOf(step: TrailStep): Moment[] {
  if (step.type === 'publish') {
    const words = has(step, 'withheld')
      ? 'its publish was cut off'
      : step.refused
        ? 'its publish was refused'
        : 'published';
    return [[startOf(step), words]];
  }
  if (has(step, 'withheld')) return [];
  const received: Moment = [startOf(step), has(step, 'redelivered') ? 'got it again' : 'got it'];
  if (has(step, 'autoAck')) return [[startOf(step), 'got it with auto-ack']];
  return step.settled && step.settled !== 'abandoned' ? [received, [endOf(step), step.settled]] : [received];
}

/** One sentence with what a component did about an event, in order, on the broker and in its dependencies. */
export function storyOf(key: string, component: string, context: JudgingContext): string {
  const steps = context.ledger.stepsOf(key).filter((step) => step.component === component);
  const calls = callStepsOf(key, context).filter((call) => call.component === component);
  const moments = [
    ...steps.flatMap(momentsOf),
    ...calls.map(({ endMs, route, fact, isHit }): Moment => [
      endMs,
      isHit ? fact : `${route.replace(': ', ' ')} ${fact}`,
    ]),
  ].sort(([a], [b]) => a - b);
  const words = moments.slice(0, maxMoments).map(([, each]) => each);
  return `For ${key}, in ${component}: ${[...words, ...(moments.length > maxMoments ? ['…'] : [])].join(' → ')}.`;
}
