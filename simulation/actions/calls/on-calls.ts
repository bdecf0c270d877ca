import type { Fault } from '../../../schemas/fault.js';
import type { CallStep } from '../../../schemas/generated.js';
import type { Values } from '../../scenario/fault-options.js';
import type { Action } from '../core/action.js';
import { tableOption } from '../core/aim.js';
import { doseOptions } from '../core/dose.js';
import { componentOption, onStep } from '../core/target.js';

/** The options with which every fault on calls says which calls it hits. */
export const callOptions = {
  component: componentOption,
  dependency: {
    type: 'text',
    required: true,
    description: 'The one of `system.dependencies` that is called',
  },
  table: tableOption,
  ...doseOptions,
} as const;

/** An action that has the proxy apply a fault to one step of the calls that carry the chosen events' keys. */
export function onCalls(
  { component, dependency: name, table, ...dose }: Values<typeof callOptions>,
  step: CallStep,
  fault: Fault,
): Action {
  return {
    ...onStep(component, step, dose, fault, { name, step, table }),
    label: `${component} → ${name}${table === undefined ? '' : ` ${table}`}`,
  };
}
