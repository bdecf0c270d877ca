import { z } from 'zod';
import { quoted } from '../../runtime/text.js';
import type { FaultOptions } from '../../schemas/generated.js';
import { mapping, name, oneOf, refuse as refuseField, text } from '../scenario/fields.js';
import type { Action } from './action.js';
import { doseOf } from './dose.js';
import { aimedStep } from './kill.js';

function onConnections(component: string, timing: Action['timing'], options?: Partial<FaultOptions>): Action {
  return {
    components: { component },
    needsProxy: component,
    label: component,
    planned: null,
    timing,
    holdsMs: timing === 'state' ? Infinity : 0,
    isReproducible: () => false,
    start: (stage) => stage.order({ components: stage.componentsNamed(component), step: null, options }),
  };
}

const plainly = (timing: Action['timing']): z.ZodType<Action> =>
  mapping({ component: name }).transform(({ component }) => onConnections(component, timing));

const direction = oneOf('both', 'toBroker', 'fromBroker')
  .default('both')
  .transform((way) => ({ toBroker: way !== 'fromBroker', fromBroker: way !== 'toBroker' }));

const bytesPer = new Map(Object.entries({ b: 1, kb: 1e3, mb: 1e6, kib: 2 ** 10, mib: 2 ** 20 }));

const byteRate = text.transform((value, context) => {
  const [, count, unit = ''] = /^(\d+(?:\.\d+)?) ?([kKM]?i?B) ?\/ ?s$/.exec(value) ?? [];
  const rate = Number(count) * (bytesPer.get(unit.toLowerCase()) ?? NaN);
  return rate > 0
    ? rate
    : refuseField(context, `${quoted(value)} is not a rate of bytes. Write it like 20kB/s or 1MiB/s.`);
});

export const refuse = plainly('state');
export const block = plainly('state');
export const closeChannel = plainly('moment');

export const blackhole = mapping({ component: name, direction }).transform((fields) =>
  onConnections(fields.component, 'state', fields.direction),
);

export const throttle = mapping({ component: name, direction, rate: byteRate }).transform((fields) =>
  onConnections(fields.component, 'state', { ...fields.direction, bytesPerSecond: fields.rate }),
);

export const cancelConsumer = mapping({ component: name, queue: text.optional() }).transform(
  ({ component, queue = null }) => onConnections(component, 'moment', { queue }),
);

export const disconnect = mapping({
  component: name,
  how: oneOf('reset', 'close').default('reset'),
  after: aimedStep.optional(),
  nth: z
    .int()
    .min(1)
    .max(2 ** 31 - 1)
    .optional(),
}).transform(({ component, how, after, nth }, context): Action => {
  const options = { clean: how === 'close' };
  if (!after) {
    return nth === undefined
      ? onConnections(component, 'moment', options)
      : refuseField(context, 'Say with after which step nth counts.');
  }
  return {
    ...onConnections(component, 'events'),
    label: `${component} after ${after}${nth === undefined ? '' : ` ${nth}`}`,
    isReproducible: (keysAreKnown) => nth === undefined && keysAreKnown,
    start(stage) {
      const dose = doseOf({ count: 1 }, stage.salt, nth === undefined ? stage.keys : undefined);
      stage.order({
        components: stage.componentsNamed(component),
        step: after,
        nth: nth ?? null,
        options,
        ...dose,
      });
    },
  };
});
