import { Flag, type Kind, type Observation } from '../../schemas/observation.js';
import { isAt } from '../context/handling.js';
import type { LifecycleRules } from '../context/judging-context.js';
import { has, isConsumed, type TrailStep } from '../fold/steps.js';

const kindsWithoutAck = new Set<Kind>(['received', 'requeued', 'rejected', 'abandoned', 'finished', 'threw']);

/** Whether the observation is of a message that is delivered again, and does not show that it was consumed. */
export const isOfRetry = ({ kind, flags }: Observation): boolean =>
  (flags & (Flag.redelivered | Flag.deadLettered)) !== 0 &&
  !(flags & Flag.autoAck) &&
  kindsWithoutAck.has(kind);

/**
 * Whether the lifecycle can't end before another of its messages is consumed. That is so if one of its ends has consumed
 * none, and no component that may filter it has either.
 */
export function awaitsAck(steps: readonly TrailStep[], { endsAt, mayEndAt }: LifecycleRules): boolean {
  // A bundle's ack is observed under the bundle's key, so this lifecycle would not hear of it.
  if (steps.some((step) => has(step, 'bundled'))) return false;
  const consumed = steps.filter((step) => step.type === 'delivery').filter(isConsumed);
  return endsAt.some((places) => !consumed.some((step) => isAt(step, places) || isAt(step, mayEndAt)));
}
