import { faultKind } from '../../../schemas/observation.js';
import { workloadComponent } from '../../../schemas/routing.js';
import { counted, plain, quoted } from '../../../base/text.js';
import type { Doubt, Evidence } from './evidence.js';
import * as remedies from './remedies.js';
import { readsFigure } from '../../scenario/report-variables.js';

/** While one of these is on, a component can't get its publishes confirmed. */
const outages = new Set(['refuse', 'blackhole', 'block', 'isolate']);

const allowsRefusals = ({ manifest }: Evidence): boolean =>
  readsFigure(manifest.expect, 'lifecycles.refused');

/** The entry may have stored an event, and then told its caller that it failed. */
function refusals(evidence: Evidence): Doubt[] {
  const { measured, context, sources } = evidence;
  const { refused } = measured.lifecycles;
  const doubts: Doubt[] = [];
  if (refused > 0 && !context.system.final?.accepted && !allowsRefusals(evidence)) {
    doubts.push({
      reason: `${counted(refused, 'event')} got no confirm or 2xx. If the source kept any of them all the same, those are lost.`,
      remedies: [
        remedies.accepted,
        { purpose: 'Or allow refusals', under: 'expect', line: `- lifecycles.refused <= ${refused}` },
      ],
    });
  }
  if (sources.isStillRefusing) {
    const retry = { purpose: 'Go on trying', under: 'workload', line: 'retry: { times: 10, after: 1s }' };
    doubts.push({
      reason: 'The entry was still refusing events when the workload ended, so it may never have recovered.',
      remedies: [retry],
    });
  }
  return doubts;
}

/** What a source can't send, it may throw away, and no adapter ever sees that. */
function cutOffSources(evidence: Evidence): Doubt[] {
  const { manifest, activity, context, sources } = evidence;
  const { final } = context.system;
  if (final?.accepted) return [];
  const cutOff = new Set([
    ...activity.cutOff,
    ...manifest.deaths.flatMap(({ components }) => components),
    ...[...activity.struck].flatMap(([id, names]) => (outages.has(faultKind(id)) ? [...names] : [])),
  ]);
  const silent = final?.producers.filter((name) => !context.ledger.flow.receivers.has(name)) ?? [];
  const { senders } = context.ledger.flow;
  return [...new Set([...sources.components, ...silent])]
    .filter((name) => name !== workloadComponent)
    .filter((name) => cutOff.has(name) || (manifest.scene.outages.length > 0 && senders.has(name)))
    .filter((name) => activity.unconfirmedSenders.has(name) || !allowsRefusals(evidence))
    .map((name) => ({
      reason: activity.unconfirmedSenders.has(name)
        ? `${plain(name)} publishes without confirms and was cut off. What it sent into the break is lost, and cannot be counted.`
        : `The source ${plain(name)} was cut off or died. What it could not send meanwhile may be lost, and cannot be counted.`,
      remedies: [remedies.accepted],
    }));
}

/** A list that leaves out events which did get in would excuse those that were lost, too. */
function unlisted({ sources: { unlisted: events } }: Evidence): Doubt[] {
  if (events.count === 0) return [];
  const reason = `lifecycle.accepted does not list ${counted(events.count, 'event')} that got in, such as ${quoted(events.example)}.`;
  return [{ reason, remedies: [remedies.accepted] }];
}

/** A lifecycle whose every observation is missing is in no class at all. */
function blindSources({ context }: Evidence): Doubt[] {
  const blind = context.componentsWithGaps.filter((name) => context.rules.sources?.includes(name) ?? true);
  return blind.length > 0
    ? [
        {
          reason: `Observations of ${plain(blind.join(', '))} are missing, and whole events may be with them.`,
        },
      ]
    : [];
}

/** Why events may have been lost before anything could follow them. */
export const entryDoubts = (evidence: Evidence): Doubt[] =>
  [refusals, cutOffSources, unlisted, blindSources].flatMap((check) => check(evidence));
