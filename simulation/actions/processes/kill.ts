import { OptionError } from '../../scenario/fault-plan.js';
import { defineAction } from '../core/action.js';
import { doseOf } from '../core/dose.js';
import { afterOption, componentOption } from '../core/target.js';
import { victimOption, victimsOf } from './victims.js';

export const kill = defineAction({
  description: 'Sends SIGKILL to the process group of an instance',
  options: { component: componentOption, instance: victimOption, after: afterOption },
  plan({ component: name, instance, after }) {
    if (after && instance !== undefined)
      throw new OptionError('With after, the event decides which instance dies.');
    if (!after)
      return {
        demands: 'processes',
        label: name,
        timing: 'moment',
        async start(activation, { processes }) {
          const victims = victimsOf(activation, processes, name, instance);
          await Promise.all(victims.map((victim) => victim.kill(activation.id)));
        },
      };
    return {
      demands: 'processes',
      label: `${name} after ${after}`,
      timing: 'events',
      isReproducible: (keysAreKnown) => keysAreKnown,
      start: ({ salt, keys }, { adapters }) =>
        adapters.inject(
          { kind: 'kill' },
          {
            components: adapters.componentsNamed(name),
            step: after,
            ...doseOf({ count: 1 }, salt, keys),
          },
        ),
    };
  },
});
