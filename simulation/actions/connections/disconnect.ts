import { OptionError } from '../../scenario/fault-plan.js';
import { defineAction } from '../core/action.js';
import { aimOf, aimOptions, dependencyOption } from '../core/aim.js';
import { doseOf } from '../core/dose.js';
import { targetOptions } from '../core/target.js';
import { onConnections } from './on-connections.js';

export const disconnect = defineAction({
  description: 'Breaks its connections or, with `before` or `after`, only the one that carries that step',
  options: {
    ...targetOptions,
    how: {
      type: 'choice',
      choices: ['reset', 'close'],
      default: 'reset',
      description: 'A TCP reset, or a clean close, which from the broker has code 320',
    },
    ...aimOptions,
    dependency: dependencyOption,
    nth: {
      type: 'integer',
      min: 1,
      description: 'Act at the nth such step, and not one that the seed picks',
    },
  },
  plan({ how, nth, ...fields }) {
    const [aim, clean] = [aimOf(fields), how === 'close'];
    if (!aim && nth !== undefined) throw new OptionError('Say with before or after which step nth counts.');
    const fault = { kind: aim?.isBefore ? 'disconnectBefore' : 'disconnect', clean } as const;
    if (!aim) return onConnections(fields, 'moment', fault);
    const { step, dependency } = aim;
    const isSeeded = nth === undefined && fields.instance === undefined;
    return {
      label: `${fields.component} ${aim.label}${nth === undefined ? '' : ` ${nth}`}`,
      timing: 'events',
      dependency,
      needs: dependency ? undefined : { component: fields.component, adapter: 'proxy' },
      isReproducible: (keysAreKnown) => isSeeded && keysAreKnown,
      start: ({ salt, keys }, { adapters }) =>
        adapters.inject(fault, {
          components: adapters.componentsNamed(fields.component),
          instance: adapters.instanceNamed(fields.component, fields.instance),
          step,
          dependency,
          nth: nth ?? null,
          ...doseOf({ count: 1 }, salt, isSeeded ? keys : undefined),
        }),
    };
  },
});
