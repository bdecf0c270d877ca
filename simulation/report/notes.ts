import { causes } from '../../ledger/outcome.js';
import { counted, quoted } from '../../runtime/text.js';
import type { Evidence } from '../checks/evidence.js';

/** What a reader should know before trusting, or chasing, the numbers. */
export function notesOn({ manifest, measured, activity, survey }: Evidence, strangeKeys: number): string[] {
  const notes = [];
  const died = new Set(manifest.deaths.flatMap((death) => death.components));
  for (const { component } of survey.scene.stored ? [] : survey.rules.endsAt.flat()) {
    if (
      !died.has(component) ||
      !activity.proxied.has(component) ||
      survey.rules.earlyAckers.includes(component)
    )
      continue;
    notes.push(
      `${component} died behind the proxy, which cannot see whether an ack came before the work. Its acks were taken at their word: give lifecycle.effects to check them.`,
    );
  }
  for (const { instance, how, fault } of manifest.deaths.slice(0, 50)) {
    if (fault === null) notes.push(`${instance} ${how} during the run, with no fault of ours.`);
  }
  for (const { kind, label, fired, planned } of measured.faults) {
    if (planned !== null && fired > 0 && fired < planned) {
      notes.push(
        `${kind} ${label} fired ${fired} of ${planned} times: the other events did not come that way.`,
      );
    }
  }
  for (const [queue, { depth }] of survey.scene.queues ?? []) {
    const isUnread = survey.ledger.topology.consumersOf(queue).length === 0;
    if (
      depth > 0 &&
      isUnread &&
      !survey.rules.parked &&
      !survey.isParking(queue) &&
      !survey.isWaitingRoom(queue)
    ) {
      notes.push(
        `Nobody reads the ${counted(depth, 'message')} in queue ${quoted(queue)}. If they are failures, list it under lifecycle.parked.`,
      );
    }
  }
  for (const { from, cause } of measured.losses) {
    if (cause !== causes.silent) continue;
    const remedy =
      survey.rules.key === null
        ? 'if it batches, give lifecycle.key or use causedBy'
        : 'if it batches, lifecycle.key must list all keys of a batch';
    notes.push(`If ${from} filters events on purpose, list it under lifecycle.mayEndAt; ${remedy}.`);
  }
  if (strangeKeys > 0)
    notes.push(
      `${counted(strangeKeys, 'key')} seen in messages did not come from the workload or a job, and went unjudged.`,
    );
  if (activity.staleDeliveries > 0)
    notes.push(`${counted(activity.staleDeliveries, 'message')} of an earlier run went uncounted.`);
  if (survey.blindComponents.length > 0)
    notes.push(`Observations of ${survey.blindComponents.join(', ')} are missing.`);
  for (const error of activity.expressionErrors)
    notes.push(`An expression could not be evaluated at ${error}`);
  return [...new Set(notes)];
}
