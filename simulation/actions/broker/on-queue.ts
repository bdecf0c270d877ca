import { quoted } from '../../../base/text.js';
import { OptionError } from '../../scenario/fault-plan.js';
import type { Action, Activation } from '../core/action.js';
import type { Ports } from '../core/ports.js';

export const queueOption = { type: 'route', required: true, description: 'The name of the queue' } as const;

/**
 * A publish is observed a moment before the broker routes it, and by another process's clock. So the time in which a
 * fault can be blamed for a message is widened by this much.
 */
export const routingSlackMs = 1000;

/** An action on one of the application's queues. `act` is called only if the queue exists and is not exclusive. */
export function onQueue(
  name: string,
  timing: Action['timing'],
  act: (activation: Activation, ports: Ports) => Promise<void>,
): Action {
  if (name === '' || name.startsWith('eventsim.'))
    throw new OptionError(`${quoted(name)} is no queue of the application.`);
  return {
    demands: 'consent',
    label: name,
    timing,
    async start(activation, ports) {
      const state = await ports.broker.inspector.queue(name);
      if (state === 'exclusive') activation.failed(`the queue ${name} is exclusive to its consumer`);
      else if (state.exists) await act(activation, ports);
      else activation.missed(`there was no queue ${name}`);
    },
  };
}
