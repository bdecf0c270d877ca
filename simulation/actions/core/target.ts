import type { Fault } from '../../../schemas/fault.js';
import type { Values } from '../../scenario/fault-options.js';
import type { Action } from './action.js';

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

export const afterOption = {
  type: 'choice',
  choices: ['deliver', 'publish', 'ack'],
  description: 'Act right after this step, for one event that the seed picks',
} as const;

/** An action that has a component's adapters apply a fault to the component as a whole, and not to single messages. */
export function onComponent({ component, instance }: Target, timing: Action['timing'], fault: Fault): Action {
  return {
    label: instance === undefined ? component : `${component} instance ${instance}`,
    timing,
    holdsMs: timing === 'state' ? Infinity : 0,
    start: (_activation, { adapters }) =>
      adapters.inject(fault, {
        components: adapters.componentsNamed(component),
        instance: adapters.instanceNamed(component, instance),
        step: null,
      }),
  };
}
