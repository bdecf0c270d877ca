import { defineAction } from '../core/action.js';
import { onComponent, targetOptions } from '../core/target.js';

export const isolate = defineAction({
  description: 'Holds back all messages to and from a component',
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
