import { InputError } from '../../base/errors.js';
import { plain } from '../../base/text.js';
import type { Settings } from '../../runtime/settings.js';
import { faultsIn } from '../scenario/faults-section.js';
import type { Scenario } from '../scenario/scenario.js';

/** Throws if the scenario can't, or may not, be run on the broker that the settings give. That of `eventsim broker` is private. */
export function checkBroker(
  { system, faults }: Pick<Scenario, 'system' | 'faults'>,
  { brokerUrl, allowDestructive }: Settings,
  isPrivate = false,
): void {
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
