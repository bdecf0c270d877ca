import { workloadComponent } from '../../schemas/routing.js';
import type { Source } from './source.js';
import { has, type TrailStep } from '../fold/steps.js';
import type { JudgingContext } from '../context/judging-context.js';
import type { Trail } from '../fold/trail.js';

/**
 * A run that joins a running system cannot judge every lifecycle. One that is `outside` is ignored. One that is
 * `unwatched` belongs to the run, but was not fully observed, and so is counted as unknown.
 */
export type Standing = 'judged' | 'outside' | 'unwatched';

/** Whether the step, or what led to it, was observed before the number that `firstOf` gives for that incarnation. */
export function reachesBackBefore(step: TrailStep, firstOf: (incarnation: string) => number): boolean {
  const first = firstOf(step.incarnation.id);
  if (step.number < first) return true;
  if (step.type === 'publish') return step.parents.some((parent) => parent < first);
  const at = step.message.lastIndexOf(':');
  return Number(step.message.slice(at + 1)) < firstOf(step.message.slice(0, at));
}

/** The proxy does not see what caused a publish, so the next hop of an event whose start we missed looks like a new one. */
export const mayBeNextHop = (trail: Trail, source: Source, { ledger }: JudgingContext): boolean =>
  ledger.flow.receivers.has(source.component) &&
  trail.publishes.some(
    (step) => step.component === source.component && has(step, 'wire') && trail.causesOf(step).length === 0,
  );

export function standingOf(trail: Trail, source: Source, context: JudgingContext): Standing {
  const { cutoffMs = Infinity, followedMs = -Infinity, settledMs } = context.system;
  // An event that we sent, or that one of our faults hit, must be accounted for whenever it began.
  const isOurs = (): boolean =>
    trail.steps.some(
      (step) => step.component === workloadComponent || has(step, 'withheld') || has(step, 'tampered'),
    );
  if ((source.startMs > cutoffMs || source.startMs < followedMs) && !isOurs()) return 'outside';
  if (settledMs === undefined) return 'judged';
  const mayBeUnderWay = source.startMs < settledMs && mayBeNextHop(trail, source, context);
  const baselineOf = (id: string): number => context.ledger.incarnations.get(id)?.baseline ?? 0;
  if (mayBeUnderWay || trail.steps.some((step) => reachesBackBefore(step, baselineOf)))
    return isOurs() ? 'unwatched' : 'outside';
  // An adapter that starts during the run may get deliveries before it gets the run's rules, and cannot evaluate those.
  return context.system.adaptersUseOwnRules || trail.deliveries.every((delivery) => has(delivery, 'ruled'))
    ? 'judged'
    : 'unwatched';
}
