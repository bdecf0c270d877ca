import type { Fault } from '../../../schemas/fault.js';
import { workloadComponent } from '../../../schemas/routing.js';
import type { Values } from '../../scenario/fault-options.js';
import { OptionError } from '../../scenario/fault-plan.js';
import type { Action } from '../core/action.js';
import { checkDose, doseOf, doseOptions } from '../core/dose.js';
import { instanceOption } from '../core/target.js';

/** The options with which every fault on messages says which messages it hits. */
export const selectionOptions = {
  from: { type: 'component', description: 'Sent by this component, or by the `workload`' },
  to: { type: 'component', description: 'Delivered to this component' },
  queue: { type: 'route', description: 'Delivered from this queue' },
  routingKey: { type: 'route', description: 'With this routing key, or topic pattern' },
  where: { type: 'condition', description: 'For which this expression holds' },
  instance: instanceOption,
  ...doseOptions,
} as const;

/**
 * An action that has the adapters apply a fault to the selected messages. Given `from` and neither `to` nor `queue`, the
 * sender's adapter applies it on publish. Otherwise, or with `isOnDelivery`, the receiver's does on delivery.
 */
export function onMessages(
  fields: Values<typeof selectionOptions>,
  fault: Fault,
  isOnDelivery = false,
): Action {
  const { from, to, queue, routingKey, where, count, everyNth } = fields;
  if ([from, to, queue, routingKey, where].every((given) => given === undefined))
    throw new OptionError('Say which messages, with from, to, queue, routingKey or where.');
  checkDose(fields);
  const isOnPublish = !isOnDelivery && from !== undefined && to === undefined && queue === undefined;
  if (isOnPublish && from === workloadComponent)
    throw new OptionError('The workload is hit only on delivery: give to or queue too.');
  const place = isOnPublish ? from : to;
  if (typeof fields.instance === 'number' && place === undefined)
    throw new OptionError('Say with to whose instance is meant.');
  // We can't know before the run which of the workload's keys will pass these filters.
  const isFiltered = routingKey !== undefined || where !== undefined || fields.instance !== undefined;
  const filters = [
    queue && `in ${queue}`,
    routingKey && `as ${routingKey}`,
    fields.instance && `at instance ${fields.instance}`,
    where && `where ${where}`,
  ];
  return {
    label: [`${from ?? 'any'} → ${to ?? 'any'}`, ...filters].filter(Boolean).join(' '),
    planned: count,
    condition: where,
    timing: 'events',
    isReproducible: (keysAreKnown) =>
      everyNth === undefined &&
      fields.instance === undefined &&
      (count === undefined || (keysAreKnown && !isFiltered)),
    start: ({ salt, keys }, { adapters }) =>
      adapters.inject(fault, {
        components: place === undefined ? null : adapters.componentsNamed(place),
        step: isOnPublish ? 'publish' : 'deliver',
        from: isOnPublish || from === undefined ? null : adapters.componentsNamed(from),
        instance: adapters.instanceNamed(place, fields.instance),
        queue: queue ?? null,
        routingKey: routingKey ?? null,
        where: where ?? null,
        ...doseOf(fields, salt, isFiltered ? undefined : keys),
      }),
  };
}

/** The options of a fault that makes messages wait. */
export const waitingOptions = (description: string) =>
  ({
    ...selectionOptions,
    by: { type: 'duration', required: true, min: 1, description },
    jitter: { type: 'duration', default: '0', description: 'How much the wait varies, either way' },
  }) as const;
