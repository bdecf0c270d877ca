import type { Fault } from '../../../schemas/fault.js';
import type { AnyStep } from '../../../schemas/fault-command.js';
import type { Values } from '../../scenario/fault-options.js';
import type { DependencyAim } from '../../scenario/fault-plan.js';
import type { Action } from './action.js';
import { checkDose, type Dose, doseOf } from './dose.js';

export const componentOption = {
  type: 'component',
  required: true,
  description: 'The component to act on',
} as const;

export const instanceOption = {
  type: 'instance',
  description: 'Only this instance: its number from 1, or its name',
} as const;

/** The options of a fault on a whole component. */
export const targetOptions = { component: componentOption, instance: instanceOption } as const;

export type Target = Values<typeof targetOptions>;

/** An action that has a component's adapters apply a fault to the component as a whole, and not to single messages. */
export function onComponent(
  { component, instance }: Target,
  timing: Action['timing'],
  fault: Fault,
  dependency?: DependencyAim,
): Action {
  const who = instance === undefined ? component : `${component} instance ${instance}`;
  return {
    label: dependency ? `${who} → ${dependency.name}` : who,
    dependency,
    timing,
    holdsMs: timing === 'state' ? Infinity : 0,
    start: (_activation, { adapters }) =>
      adapters.inject(fault, {
        components: adapters.componentsNamed(component),
        instance: adapters.instanceNamed(component, instance),
        step: null,
        dependency,
      }),
  };
}

/** An action that has a component's adapters apply a fault to one step of some events. With no dose, that is one event. */
export function onStep(
  component: string,
  step: AnyStep,
  given: Dose,
  fault: Fault,
  dependency?: DependencyAim,
): Action {
  checkDose(given);
  const dose = Object.values(given).some((value) => value !== undefined) ? given : { count: 1 };
  return {
    label: component,
    dependency,
    planned: dose.count,
    timing: 'events',
    isReproducible: (keysAreKnown) =>
      dose.everyNth === undefined && (dose.count === undefined || keysAreKnown),
    start: ({ salt, keys }, { adapters }) =>
      adapters.inject(fault, {
        components: adapters.componentsNamed(component),
        step,
        dependency,
        ...doseOf(dose, salt, keys),
      }),
  };
}
