import { workloadComponent } from '../../schemas/routing.js';
import type { Source } from './source.js';
import { has, type TrailStep } from '../fold/steps.js';
import type { JudgingContext } from '../context/judging-context.js';
import type { Trail } from '../fold/trail.js';

/** A lifecycle is judged, is none of the run's business, or is its business though not all of it was seen. */
export type Standing = 'judged' | 'outside' | 'unwatched';

function followsTheUnseen(step: TrailStep, { ledger }: JudgingContext): boolean {
  const { baseline } = step.incarnation;
  if (step.number < baseline) return true;
  if (step.type === 'publish') return step.parents.some((parent) => parent < baseline);
  const at = step.message.lastIndexOf(':');
  return (
    Number(step.message.slice(at + 1)) < (ledger.incarnations.get(step.message.slice(0, at))?.baseline ?? 0)
  );
}

export function standingOf(trail: Trail, source: Source, context: JudgingContext): Standing {
  const { cutoffMs = Infinity, followedMs = -Infinity, settledMs } = context.system;
  // What we sent or harmed ourselves must be accounted for, whenever it began.
  const isOurs = (): boolean =>
    trail.steps.some(
      (step) => step.component === workloadComponent || has(step, 'withheld') || has(step, 'tampered'),
    );
  if ((source.startMs > cutoffMs || source.startMs < followedMs) && !isOurs()) return 'outside';
  if (settledMs === undefined) return 'judged';
  // The proxy sees no causes, so an old event's next hop looks like a new event.
  const mayBeUnderWay =
    source.startMs < settledMs &&
    context.ledger.flow.receivers.has(source.component) &&
    trail.publishes.some(
      (step) => step.component === source.component && has(step, 'wire') && trail.causesOf(step).length === 0,
    );
  if (mayBeUnderWay || trail.steps.some((step) => followsTheUnseen(step, context)))
    return isOurs() ? 'unwatched' : 'outside';
  // An adapter that starts during the run has its backlog before it has the rules.
  return context.system.adaptersUseOwnRules || trail.deliveries.every((delivery) => has(delivery, 'ruled'))
    ? 'judged'
    : 'unwatched';
}
