import { OptionError } from '../../scenario/fault-plan.js';
import { defineAction } from '../core/action.js';
import { aimOf, aimOptions } from '../core/aim.js';
import { componentOption, onStep } from '../core/target.js';
import { victimOption, victimsOf } from './victims.js';

export const kill = defineAction({
  description: 'Sends SIGKILL to the process group of an instance',
  options: { component: componentOption, instance: victimOption, ...aimOptions },
  plan({ component: name, instance, ...fields }) {
    const aim = aimOf(fields);
    if (aim && instance !== undefined)
      throw new OptionError('With before or after, the event decides which instance dies.');
    if (!aim && fields.dependency !== undefined)
      throw new OptionError('Say with before or after at which step.');
    if (!aim)
      return {
        demands: 'processes',
        label: name,
        timing: 'moment',
        async start(activation, { processes }) {
          const victims = victimsOf(activation, processes, name, instance);
          await Promise.all(victims.map((victim) => victim.kill(activation.id)));
        },
      };
    const fault = { kind: aim.isBefore ? 'killBefore' : 'kill' } as const;
    return {
      ...onStep(name, aim.step, {}, fault, aim.dependency),
      demands: 'processes',
      label: `${name} ${aim.label}`,
      planned: undefined,
    };
  },
});
