import { stringify } from 'lossless-json';
import type { FaultOptions } from '../../schemas/generated.js';
import { workloadComponent } from '../../schemas/routing.js';
import { type Action, defineAction, instance, OptionError } from './action.js';
import { checkDose, doseOf, doseOptions } from './dose.js';
import type { Values } from '../scenario/fault-options.js';

/** What every fault on messages takes. */
export const selection = {
  from: { type: 'component', description: 'Sent by this component, or by the `workload`' },
  to: { type: 'component', description: 'Delivered to this component' },
  queue: { type: 'route', description: 'Delivered from this queue' },
  routingKey: { type: 'route', description: 'With this routing key, or topic pattern' },
  where: { type: 'condition', description: 'For which this expression holds' },
  instance,
  ...doseOptions,
} as const;

type Selection = Values<typeof selection>;

/** With `from` and neither `to` nor `queue` it acts on publish, and otherwise on delivery. */
function onMessages(fields: Selection, options?: Partial<FaultOptions>, isOnDelivery = false): Action {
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
  // Which of the workload's keys these let through can't be known up front.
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
    start: (stage) =>
      stage.order({
        components: place === undefined ? null : stage.componentsNamed(place),
        step: isOnPublish ? 'publish' : 'deliver',
        from: isOnPublish || from === undefined ? null : stage.componentsNamed(from),
        instance: stage.instanceNamed(place, fields.instance),
        queue: queue ?? null,
        routingKey: routingKey ?? null,
        where: where ?? null,
        options,
        ...doseOf(fields, stage.salt, isFiltered ? undefined : stage.keys),
      }),
  };
}

const waiting = (description: string) =>
  ({
    ...selection,
    by: { type: 'duration', required: true, min: 1, description },
    jitter: { type: 'duration', default: '0', description: 'Give or take this much' },
  }) as const;

export const drop = defineAction({
  description: "The message vanishes. A publisher still gets its confirm, and a consumer's prefetch is freed",
  options: selection,
  plan: (fields) => onMessages(fields),
});

export const duplicate = defineAction({
  description: "It comes twice. A publisher gets one confirm, and the broker the consumer's first answer",
  options: selection,
  plan: (fields) => onMessages(fields),
});

export const delay = defineAction({
  description: 'It is held while later ones pass. Healing releases it',
  options: waiting('For how long'),
  plan: ({ by, jitter, ...fields }) => ({
    ...onMessages(fields, { delayMs: by, jitterMs: jitter }),
    holdsMs: by + jitter,
  }),
});

export const slow = defineAction({
  description:
    'The consumer gets its messages one at a time and in order, each after a wait. Healing hands over the rest',
  options: waiting('What each message takes'),
  plan: ({ by, jitter, ...fields }) => ({
    ...onMessages(fields, { delayMs: by, jitterMs: jitter }, true),
    holdsMs: by + jitter,
  }),
});

export const reorder = defineAction({
  description:
    'It waits for later ones on its AMQP channel to pass it, and has fired only if one did. With no dose, one in `behind` + 1 waits',
  options: {
    ...selection,
    behind: { type: 'integer', default: 1, min: 1, max: 10_000, description: 'How many pass it' },
    within: { type: 'duration', default: '1s', min: 1, description: 'The longest that it waits for them' },
  },
  plan({ behind, within, ...fields }) {
    const everyNth =
      fields.count === undefined && fields.percent === undefined
        ? (fields.everyNth ?? behind + 1)
        : fields.everyNth;
    return { ...onMessages({ ...fields, everyNth }, { behind, delayMs: within }), holdsMs: within };
  },
});

export const corrupt = defineAction({
  description: 'Its body is changed. It stays in its lifecycle, whatever becomes of its key',
  options: {
    ...selection,
    how: {
      type: 'choice',
      choices: ['bitFlip', 'truncate', 'unparseable', 'field'],
      description: '`bitFlip` by default, or `field` if one is given',
    },
    field: { type: 'text', description: 'A path such as `order.total`. A message without it is not hit' },
    value: { type: 'value', description: 'What the field becomes' },
  },
  plan({ field, value, how = field === undefined ? 'bitFlip' : 'field', ...fields }) {
    if (
      how === 'field'
        ? field === undefined || value === undefined
        : field !== undefined || value !== undefined
    )
      throw new OptionError('To change a field, give both field and value, and no other how.');
    return onMessages(fields, { damage: how, field: field ?? '', value: stringify(value) ?? '' });
  },
});

export const misroute = defineAction({
  description: 'It goes down another route, and not to where it was meant. By default no queue takes it',
  options: {
    ...selection,
    intoQueue: { type: 'route', description: 'The queue that gets it' },
    intoExchange: { type: 'route', description: 'The exchange that gets it' },
    withRoutingKey: { type: 'route', description: 'The routing key that it gets' },
  },
  plan({ intoQueue, intoExchange, withRoutingKey, ...fields }) {
    const isRouted = intoExchange !== undefined || withRoutingKey !== undefined;
    if (isRouted && intoQueue !== undefined)
      throw new OptionError('Give intoQueue, or else intoExchange and withRoutingKey.');
    const route = isRouted
      ? { exchange: intoExchange ?? null, routingKey: withRoutingKey ?? null }
      : { exchange: '', routingKey: intoQueue ?? 'eventsim.misrouted' };
    const action = onMessages(fields, route);
    return {
      ...action,
      async start(stage) {
        // The broker would close the program's AMQP channel, which is another fault altogether.
        if (intoExchange && !(await stage.testbed.inspector.hasExchange(intoExchange)))
          stage.failed(`there is no exchange ${intoExchange}`);
        else await action.start(stage);
      },
    };
  },
});
