import { OptionError } from '../../scenario/fault-plan.js';
import { defineAction } from '../core/action.js';
import { onComponent, targetOptions } from '../core/target.js';

export const skewClock = defineAction({
  description: '`Date` is off in the whole process, until it is healed. It needs the probe',
  options: {
    ...targetOptions,
    by: { type: 'offset', required: true, description: 'Such as `+5s` or `-2min`' },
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
