import { defineAction } from '../core/action.js';
import { onComponent, targetOptions } from '../core/target.js';

export const isolate = defineAction({
  description:
    'The component gets and sends nothing, while its process and the other components in it go on. Healing lets through what waited',
  options: targetOptions,
  plan: (fields) => ({
    ...onComponent(fields, 'events', { kind: 'isolate' }),
    holdsMs: Infinity,
    // A process's name stands for itself here, so that the components that it hosts go on.
    start: (_activation, { adapters }) =>
      adapters.inject(
        { kind: 'isolate' },
        {
          components: [fields.component],
          instance: adapters.instanceNamed(fields.component, fields.instance),
          step: null,
        },
      ),
  }),
});
