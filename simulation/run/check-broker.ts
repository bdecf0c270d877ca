import { isCluster } from '../../base/broker-urls.js';
import { InputError } from '../../base/errors.js';
import { plain } from '../../base/text.js';
import type { Settings } from '../../runtime/settings.js';
import { needsCluster } from '../scenario/broker-section.js';
import { faultsIn } from '../scenario/faults-section.js';
import type { Scenario } from '../scenario/scenario.js';

/** Throws if the scenario can't, or may not, be run on the broker that the settings give. That of `eventsim broker` is private. */
export function checkBroker(
  { system, faults, situationExchanges }: Pick<Scenario, 'system' | 'faults' | 'situationExchanges'>,
  { brokerUrl, upstreamUrl, allowDestructive }: Settings,
  isPrivate = false,
): void {
  const isOnCluster =
    brokerUrl === '' || isPrivate
      ? needsCluster(system.broker)
      : isCluster((system.isRunning && upstreamUrl) || brokerUrl);
  if (isOnCluster && situationExchanges.length > 0)
    throw new InputError(
      `The situation rules read the exchange ${plain(situationExchanges[0] ?? '')}. On a cluster the detector would miss events whenever a node fails, so there it can read only the Tool's changes.`,
    );
  if (brokerUrl === '') {
    if (system.isRunning)
      throw new InputError(
        'With no system.components, the system must be running already: name its broker with --broker.',
      );
    return;
  }
  if (isPrivate) return;
  for (const { kind, label, demands } of faultsIn(faults)) {
    if (demands === 'ownBroker')
      throw new InputError(
        `${kind} works only on a broker that the run starts, or on that of \`eventsim broker\`. Leave out --broker, or use exec.`,
      );
    if (demands === 'consent' && !allowDestructive)
      throw new InputError(
        `${kind} ${plain(label)} loses messages for good, on a broker that EventSim did not start. To allow that, give --allow-destructive.`,
      );
  }
}
