import { OptionError } from '../../scenario/fault-plan.js';
import { defineAction } from '../core/action.js';
import { onComponent, targetOptions } from '../core/target.js';

export const skewClock = defineAction({
  description: 'Shifts `Date` in a process that has the probe',
  options: {
    ...targetOptions,
    by: { type: 'offset', required: true, description: 'The shift, such as `+5s` or `-2min`' },
  },
  plan({ by, ...fields }) {
    if (by === 0) throw new OptionError('A skew of 0 would change nothing.');
    return {
      ...onComponent(fields, 'state', { kind: 'skewClock', offsetMs: by }),
      holdsMs: 0,
      needs: { component: fields.component, adapter: 'probe' },
    };
  },
});
