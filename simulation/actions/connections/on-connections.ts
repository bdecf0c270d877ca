import type { Fault, FaultDirections } from '../../../schemas/fault.js';
import type { Step } from '../../../schemas/generated.js';
import { type Action, type ActionKind, defineAction } from '../core/action.js';
import { dependencyOption } from '../core/aim.js';
import { doseOptions } from '../core/dose.js';
import { componentOption, onComponent, onStep, type Target, targetOptions } from '../core/target.js';

export const directionOption = {
  type: 'choice',
  choices: ['both', 'toBroker', 'fromBroker', 'toDependency', 'fromDependency'],
  default: 'both',
  description: 'The direction to act on',
} as const;

export const directionsOf = (way: (typeof directionOption.choices)[number]): FaultDirections => ({
  toBroker: !way.startsWith('from'),
  fromBroker: !way.startsWith('to'),
});

/** The options of a fault that works on connections to the broker and to a dependency alike. */
export const linkOptions = { ...targetOptions, dependency: dependencyOption } as const;

/** An action on all of a component's connections to the broker or to a dependency. Only the proxy has the sockets for it. */
export function onConnections(
  target: Target & { dependency?: string | undefined },
  timing: Action['timing'],
  fault: Fault,
): Action {
  if (target.dependency !== undefined) return onComponent(target, timing, fault, { name: target.dependency });
  return { ...onComponent(target, timing, fault), needs: { component: target.component, adapter: 'proxy' } };
}

/** A kind of fault that the proxy applies to one step of a message, such as its ack. */
export const atStep = (step: Step, fault: Fault, description: string): ActionKind =>
  defineAction({
    description: `${description}, for one event by default`,
    options: { component: componentOption, ...doseOptions },
    plan: ({ component, ...dose }) => ({
      ...onStep(component, step, dose, fault),
      needs: { component, adapter: 'proxy' },
    }),
  });
