import { OptionError } from '../../scenario/fault-plan.js';
import { defineAction } from '../core/action.js';
import { doseOf } from '../core/dose.js';
import { afterOption, targetOptions } from '../core/target.js';
import { onConnections } from './on-connections.js';

export const disconnect = defineAction({
  description: 'Breaks its connections or, with `after`, only the one that carried that step',
  options: {
    ...targetOptions,
    how: {
      type: 'choice',
      choices: ['reset', 'close'],
      default: 'reset',
      description: 'A TCP reset, or a clean close with code 320',
    },
    after: afterOption,
    nth: {
      type: 'integer',
      min: 1,
      description: 'Act after the nth such step, and not one that the seed picks',
    },
  },
  plan({ how, after, nth, ...fields }) {
    const fault = { kind: 'disconnect', clean: how === 'close' } as const;
    if (!after && nth !== undefined) throw new OptionError('Say with after which step nth counts.');
    if (!after) return onConnections(fields, 'moment', fault);
    const isSeeded = nth === undefined && fields.instance === undefined;
    return {
      ...onConnections(fields, 'events', fault),
      label: `${fields.component} after ${after}${nth === undefined ? '' : ` ${nth}`}`,
      isReproducible: (keysAreKnown) => isSeeded && keysAreKnown,
      start: ({ salt, keys }, { adapters }) =>
        adapters.inject(fault, {
          components: adapters.componentsNamed(fields.component),
          instance: adapters.instanceNamed(fields.component, fields.instance),
          step: after,
          nth: nth ?? null,
          ...doseOf({ count: 1 }, salt, isSeeded ? keys : undefined),
        }),
    };
  },
});
