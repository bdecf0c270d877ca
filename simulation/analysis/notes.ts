import { problemInWords } from '../../ledger/fold/calls.js';
import { causes } from '../../ledger/outcome.js';
import { counted, quoted, seconds } from '../../base/text.js';
import type { Evidence } from './checks/check.js';
import { notesOnExchangeCycles } from './diagnosis/in-topology.js';
import { endsWithoutStore } from './measures/effects.js';

/** Suggests how a component that acked an event and sent nothing may have been right to do so. */
function noteOnSilence(component: string, { context, judge }: Evidence): string {
  const { flow } = context.ledger;
  if (judge.norms.holdsEvents(component) || flow.batchers.has(component) || !flow.senders.has(component)) {
    const batches =
      context.rules.key === null
        ? 'give lifecycle.key or use causedBy'
        : 'lifecycle.key must list all keys of a batch';
    return `${component} may only be holding events for longer than lifecycle.within, which is ${seconds(context.rules.withinMs)}. If so, raise that; if it batches, ${batches}.`;
  }
  return `If ${component} filters events on purpose, list it under lifecycle.mayEndAt.`;
}

/** Names the shovels and federation links that did not run, and the shovels that were moved or did not last. */
function notesOnLinks({ manifest: { shovels = [] }, context }: Evidence): string[] {
  const byLink = new Map(shovels.map((shovel) => [`shovel ${quoted(shovel.name)}`, shovel]));
  const leftOut = [...context.ledger.topology.links.keys()].map((link) => {
    const obstacle = byLink.get(link)?.obstacle;
    return `system.definitions has the ${link}, which ${obstacle ? `was not set up, because ${obstacle}` : 'a run does not set up'}.`;
  });
  const joined = [...byLink].flatMap(([link, { joinsVhosts, obstacle }]) =>
    joinsVhosts && obstacle === null
      ? `The ${link} joins two brokers or vhosts. Both of its ends were put on the run's vhost.`
      : [],
  );
  const finished = [...byLink].flatMap(([link, { hasFinished }]) =>
    hasFinished ? `The ${link} removed itself, as its delete-after says, and moved nothing more.` : [],
  );
  return [...leftOut, ...joined, ...finished];
}

/**
 * Gives what a reader should know before looking into the numbers. Notes have no bearing on the verdict, so anything
 * that casts doubt on a pass belongs in checks/ and not here.
 */
export function notesOn(evidence: Evidence, unjudgedKeys: number): string[] {
  const { manifest, measured, activity, context } = evidence;
  const notes = [];
  for (const component of endsWithoutStore(context).filter((name) =>
    context.ledger.flow.blindAckers.has(name),
  ))
    notes.push(
      `${component} uses auto-ack behind the proxy, so succeeded means only that it was sent the event.`,
    );
  for (const { instance, how, fault, atMs } of manifest.deaths.slice(0, 50)) {
    const followsAFault = manifest.faults.some(({ windows }) => windows.some(({ fromMs }) => fromMs <= atMs));
    if (fault === null)
      notes.push(
        `${instance} ${how} during the run, ${followsAFault ? 'and no fault killed it' : 'before any fault had started'}. Read its output in logs/.`,
      );
  }
  if (manifest.resent)
    notes.push(
      `The workload sent ${counted(manifest.resent, 'unconfirmed event')} again after a broken connection or a node's failure, as a producer must.`,
    );
  for (const { kind, label, fired, planned } of measured.faults) {
    if (planned !== null && fired > 0 && fired < planned) {
      notes.push(
        `${kind} ${label} fired ${fired} of ${planned} times: ${kind === 'traffic' ? 'the rest were refused, or its time was up' : 'the other events that it chose never passed its target'}.`,
      );
    }
  }
  notes.push(
    ...context.ledger.calls.problems
      .filter(({ kind }) => kind === 'unreachable')
      .slice(0, 5)
      .map(problemInWords),
  );
  notes.push(...notesOnLinks(evidence));
  for (const [queue, { depth }] of context.system.queues ?? []) {
    const isUnread = context.ledger.topology.consumersOf(queue).length === 0;
    if (
      depth > 0 &&
      isUnread &&
      !context.rules.parked &&
      !context.isErrorQueue(queue) &&
      !context.isDelayQueue(queue)
    ) {
      notes.push(`Nobody reads the ${counted(depth, 'message')} in queue ${quoted(queue)}.`);
    }
  }
  for (const { from, cause } of measured.losses)
    if (cause === causes.silent) notes.push(noteOnSilence(from, evidence));
  if (measured.order?.unchecked)
    notes.push(
      'Order can be checked only where lifecycle.order gives every event a group. For a sink that acks early, add in: effects.',
    );
  if (unjudgedKeys > 0)
    notes.push(
      `${counted(unjudgedKeys, 'key')} seen in messages did not come from the workload or a job, and went unjudged.`,
    );
  if (activity.staleDeliveries > 0 && !activity.hadExtraTraffic)
    notes.push(
      `${counted(activity.staleDeliveries, 'message')} left over from an earlier run did not count.`,
    );
  if (context.componentsWithGaps.length > 0)
    notes.push(`Observations of ${context.componentsWithGaps.join(', ')} are missing.`);
  for (const error of activity.expressionErrors)
    notes.push(`An expression could not be evaluated at ${error}`);
  notes.push(...notesOnExchangeCycles(context.ledger.topology));
  return [...new Set(notes)];
}
