import type { FaultOptions, Step } from '../../schemas/generated.js';
import { type Action, type ActionKind, component, defineAction, instance, OptionError } from './action.js';
import { checkDose, doseOf, doseOptions } from './dose.js';
import type { Values } from '../scenario/fault-options.js';

export const target = { component, instance } as const;

export const aimedStep = {
  type: 'choice',
  choices: ['deliver', 'publish', 'ack'],
  description: 'Right after this step of one seeded event',
} as const;

const direction = {
  type: 'choice',
  choices: ['both', 'toBroker', 'fromBroker'],
  default: 'both',
  description: 'Which way',
} as const;
const ways = (way: (typeof direction.choices)[number]): Partial<FaultOptions> => ({
  toBroker: way !== 'fromBroker',
  fromBroker: way !== 'toBroker',
});

/** For the adapters of a component, and at no step of a message. */
export function byAdapters(
  fields: Values<typeof target>,
  timing: Action['timing'],
  options?: Partial<FaultOptions>,
): Action {
  return {
    label:
      fields.instance === undefined ? fields.component : `${fields.component} instance ${fields.instance}`,
    timing,
    holdsMs: timing === 'state' ? Infinity : 0,
    start: (stage) =>
      stage.order({
        components: stage.componentsNamed(fields.component),
        instance: stage.instanceNamed(fields.component, fields.instance),
        step: null,
        options,
      }),
  };
}

const onConnections: typeof byAdapters = (fields, timing, options) => ({
  ...byAdapters(fields, timing, options),
  needs: { component: fields.component, adapter: 'proxy' },
});

const plainly = (timing: Action['timing'], description: string): ActionKind =>
  defineAction({ description, options: target, plan: (fields) => onConnections(fields, timing) });

const atStep = (step: Step, description: string): ActionKind =>
  defineAction({
    description: `${description}. With no dose, one event is hit`,
    options: { component, ...doseOptions },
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
        start: (stage) =>
          stage.order({
            components: stage.componentsNamed(name),
            step,
            ...doseOf(dose, stage.salt, stage.keys),
          }),
      };
    },
  });

const disconnect = defineAction({
  description: 'Ends its connections; with `after`, just the one that carried that step',
  options: {
    ...target,
    how: {
      type: 'choice',
      choices: ['reset', 'close'],
      default: 'reset',
      description: 'A TCP reset, or a clean close with code 320',
    },
    after: aimedStep,
    nth: { type: 'integer', min: 1, description: 'After the nth such step, in place of a seeded one' },
  },
  plan({ how, after, nth, ...fields }) {
    const options = { clean: how === 'close' };
    if (!after && nth !== undefined) throw new OptionError('Say with after which step nth counts.');
    if (!after) return onConnections(fields, 'moment', options);
    const isSeeded = nth === undefined && fields.instance === undefined;
    return {
      ...onConnections(fields, 'events'),
      label: `${fields.component} after ${after}${nth === undefined ? '' : ` ${nth}`}`,
      isReproducible: (keysAreKnown) => isSeeded && keysAreKnown,
      start: (stage) =>
        stage.order({
          components: stage.componentsNamed(fields.component),
          instance: stage.instanceNamed(fields.component, fields.instance),
          step: after,
          nth: nth ?? null,
          options,
          ...doseOf({ count: 1 }, stage.salt, isSeeded ? stage.keys : undefined),
        }),
    };
  },
});

export const onConnectionsTable = {
  disconnect,
  closeChannel: plainly('moment', 'The broker closes each AMQP channel with error 406'),
  cancelConsumer: defineAction({
    description: 'Its consumers are cancelled, as by the broker',
    options: { ...target, queue: { type: 'route', description: 'Only those of this queue' } },
    plan: ({ queue = null, ...fields }) => onConnections(fields, 'moment', { queue }),
  }),
  blackhole: defineAction({
    description: 'Nothing passes, and the socket stays open. Healing lets through what waited',
    options: { ...target, direction },
    plan: (fields) => onConnections(fields, 'state', ways(fields.direction)),
  }),
  throttle: defineAction({
    description: 'Limits each connection, until it is healed',
    options: {
      ...target,
      direction,
      rate: { type: 'byteRate', required: true, description: 'Such as `20kB/s`' },
    },
    plan: (fields) =>
      onConnections(fields, 'state', { ...ways(fields.direction), bytesPerSecond: fields.rate }),
  }),
  refuse: plainly('state', 'Resets new connections, until it is healed'),
  block: plainly(
    'state',
    'As in a memory alarm: a connection that publishes is told that it is blocked, and is not read until it is healed',
  ),
  loseAck: atStep('ack', 'An ack never reaches the broker, and its connection is reset'),
  loseConfirm: atStep(
    'confirm',
    'The broker stores a message; the confirm is lost, and its connection is reset',
  ),
  nackPublish: atStep('publish', 'A publish is nacked and not stored. It needs confirms to be on'),
};
