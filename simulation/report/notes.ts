import { causes, doubts } from '../../ledger/outcome.js';
import { counted, quoted } from '../../schemas/text.js';
import type { Evidence } from '../checks/evidence.js';
import { reads } from '../checks/report-variables.js';

const remedies = new Map<string, string[]>([
  [
    doubts.moved,
    [
      'List the queues that mean failure under lifecycle.parked, or give parked: []. If no component binds them, give system.definitions too.',
    ],
  ],
  [doubts.partial, ['Only lifecycle.effects can say whether an event is done without one of its parts.']],
  [doubts.tainted, ['Give lifecycle.valid, to say whether a result made from a changed message is right.']],
  [doubts.unwatched, ['Give the faults a later at, so that they hit only events that the run saw begin.']],
  [doubts.unproven, ['lifecycle.effects would settle what a sink had finished.']],
  [
    doubts.keyless,
    [
      'Give a lifecycle.key, or lifecycle.keys, that fits every message. With the probe, causedBy also names causes.',
    ],
  ],
  [
    doubts.unobserved,
    [
      'A program that reads that queue goes unobserved. It may not be using $AMQP_URL, or its command may set NODE_OPTIONS, which belongs under env.',
    ],
  ],
]);

/** What a reader should know before trusting, or chasing, the numbers. */
export function notesOn(
  { manifest, measured, unknowns, activity, survey }: Evidence,
  strangeKeys: number,
): string[] {
  const notes = [];
  if (measured.lifecycles.refused > 0)
    notes.push(
      `${counted(measured.lifecycles.refused, 'event')} got no confirm or 2xx, and went unjudged. To forbid that, expect lifecycles.refused == 0.`,
    );
  for (const { cause } of unknowns) notes.push(...(remedies.get(cause) ?? []));
  for (const { instance, components, fault, recoveryMs } of manifest.deaths) {
    const isSource = components.some(
      (name) => !survey.ledger.flow.receivers.has(name) && survey.ledger.flow.senders.has(name),
    );
    if (isSource && fault !== null && recoveryMs === null)
      notes.push(`${instance} was killed and not restarted. What it had yet to send is in no class.`);
  }
  const died = new Set(manifest.deaths.flatMap((death) => death.components));
  for (const { component } of survey.scene.stored ? [] : survey.rules.endsAt.flat()) {
    if (survey.ledger.flow.blindAckers.has(component)) {
      notes.push(
        `${component} uses auto-ack behind the proxy, so succeeded means only that it was sent the event. Give lifecycle.effects to check its work.`,
      );
    }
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
  for (const { instance, how, fault, atMs } of manifest.deaths.slice(0, 50)) {
    const followsAFault = manifest.faults.some(({ windows }) => windows.some(({ fromMs }) => fromMs <= atMs));
    if (fault === null)
      notes.push(
        `${instance} ${how} during the run, ${followsAFault ? 'and no fault killed it' : 'with no fault of ours'}. Read its output in logs/.`,
      );
  }
  for (const { kind, label, fired, planned } of measured.faults) {
    if (planned !== null && fired > 0 && fired < planned) {
      notes.push(
        `${kind} ${label} fired ${fired} of ${planned} times: ${kind === 'traffic' ? 'the rest were refused, or its time was up' : 'the other events did not come that way'}.`,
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
  if (measured.effects?.doubled && !manifest.expect.some((source) => reads(source, 'effects')))
    notes.push(
      `${counted(measured.effects.doubled, 'key')} stored more than once. To forbid that, expect effects.doubled == 0.`,
    );
  if (measured.order?.unchecked)
    notes.push(
      'Order can be checked only where lifecycle.order gives every event a group. For a sink that acks early, add in: effects.',
    );
  if (strangeKeys > 0)
    notes.push(
      `${counted(strangeKeys, 'key')} seen in messages did not come from the workload or a job, and went unjudged.`,
    );
  if (activity.staleDeliveries > 0 && !activity.hadExtraTraffic)
    notes.push(`${counted(activity.staleDeliveries, 'message')} of an earlier run went uncounted.`);
  if (survey.blindComponents.length > 0)
    notes.push(`Observations of ${survey.blindComponents.join(', ')} are missing.`);
  for (const error of activity.expressionErrors)
    notes.push(`An expression could not be evaluated at ${error}`);
  return [...new Set(notes)];
}
