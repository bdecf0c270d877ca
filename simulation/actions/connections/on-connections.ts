import type { Fault, FaultDirections } from '../../../schemas/fault.js';
import type { Step } from '../../../schemas/generated.js';
import { type Action, type ActionKind, defineAction } from '../core/action.js';
import { checkDose, doseOf, doseOptions } from '../core/dose.js';
import { componentOption, onComponent, type Target } from '../core/target.js';

export const directionOption = {
  type: 'choice',
  choices: ['both', 'toBroker', 'fromBroker'],
  default: 'both',
  description: 'The direction to act on',
} as const;

export const directionsOf = (way: (typeof directionOption.choices)[number]): FaultDirections => ({
  toBroker: way !== 'fromBroker',
  fromBroker: way !== 'toBroker',
});

/** An action on all connections of a component. Only the proxy has the sockets to carry it out. */
export const onConnections = (target: Target, timing: Action['timing'], fault: Fault): Action => ({
  ...onComponent(target, timing, fault),
  needs: { component: target.component, adapter: 'proxy' },
});

/** A kind of fault that the proxy applies to one step of a message, such as its ack. */
export const atStep = (step: Step, fault: Fault, description: string): ActionKind =>
  defineAction({
    description: `${description}, for one event by default`,
    options: { component: componentOption, ...doseOptions },
    plan({ component: name, ...given }) {
      checkDose(given);
      const dose = Object.values(given).some((value) => value !== undefined)
        ? given
        : { count: 1, everyNth: undefined };
      return {
        needs: { component: name, adapter: 'proxy' },
        label: name,
        planned: dose.count,
        timing: 'events',
        isReproducible: (keysAreKnown) =>
          dose.everyNth === undefined && (dose.count === undefined || keysAreKnown),
        start: ({ salt, keys }, { adapters }) =>
          adapters.inject(fault, {
            components: adapters.componentsNamed(name),
            step,
            ...doseOf(dose, salt, keys),
          }),
      };
    },
  });
