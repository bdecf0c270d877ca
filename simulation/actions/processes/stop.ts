import { defineAction } from '../core/action.js';
import { componentOption } from '../core/target.js';
import { graceOption, victimOption, victimsOf } from './victims.js';

export const stop = defineAction({
  description: 'Sends SIGTERM to an instance, as a deployment does',
  options: { component: componentOption, instance: victimOption, grace: graceOption },
  plan: ({ component: name, instance, grace: graceMs }) => ({
    demands: 'processes',
    label: name,
    timing: 'moment',
    async start(activation, { processes }) {
      await Promise.all(
        victimsOf(activation, processes, name, instance).map((victim) =>
          victim.terminate(activation.id, graceMs),
        ),
      );
    },
  }),
});
