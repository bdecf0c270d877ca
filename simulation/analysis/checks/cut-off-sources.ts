import { plain } from '../../../base/text.js';
import { faultKind } from '../../../schemas/observation.js';
import { workloadComponent } from '../../../schemas/routing.js';
import { wasClusterDisturbed } from '../measures/absent-consumers.js';
import type { Check } from './check.js';
import { allowsRefusals } from './refused-events.js';
import * as remedies from './remedies.js';

/** While one of these faults is active, a component cannot get its publishes confirmed. */
const blockingFaults = new Set(['refuse', 'blackhole', 'block', 'isolate']);

/**
 * A source that dies or loses the broker may throw away the events that it cannot send. No adapter sees those events,
 * so only `lifecycle.accepted` can show whether there were any.
 */
export const cutOffSources: Check = (evidence) => {
  const { manifest, activity, context, sources } = evidence;
  const { final } = context.system;
  if (final?.accepted) return [];
  const cutOff = new Set([
    ...activity.cutOff,
    ...manifest.deaths.flatMap(({ components }) => components),
    ...[...activity.componentsHit].flatMap(([id, names]) =>
      blockingFaults.has(faultKind(id)) ? [...names] : [],
    ),
  ]);
  const wasBrokerAway = manifest.scene.outages.length > 0 || wasClusterDisturbed(manifest, context);
  const { senders, receivers } = context.ledger.flow;
  // A producer that was cut off from the start has begun no lifecycle, so it is not among `sources.components`.
  const producers = final?.producers.filter((name) => !receivers.has(name)) ?? [];
  return [...new Set([...sources.components, ...producers])]
    .filter((name) => name !== workloadComponent)
    .filter((name) => cutOff.has(name) || (wasBrokerAway && senders.has(name)))
    .filter((name) => activity.unconfirmedSenders.has(name) || !allowsRefusals(evidence))
    .map((name) => ({
      reason: activity.unconfirmedSenders.has(name)
        ? `${plain(name)} publishes without confirms and was cut off. Whatever it published while the connection was breaking is lost, and cannot be counted.`
        : `The source ${plain(name)} was cut off or died. What it could not send meanwhile may be lost, and cannot be counted.`,
      remedies: [remedies.accepted],
    }));
};
