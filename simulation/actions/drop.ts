import { z } from 'zod';
import { mapping, name, refuse } from '../scenario/fields.js';
import type { Action } from './action.js';
import { doseOf } from './dose.js';

export const drop = mapping({
  from: name.optional(),
  to: name.optional(),
  count: z
    .int()
    .min(0)
    .max(2 ** 31 - 1)
    .optional(),
  percent: z.number().min(0).max(100).optional(),
}).transform((options, context): Action => {
  const { from, to, count, percent } = options;
  const place = to ?? from;
  if (place === undefined) return refuse(context, 'Give from, to, or both.');
  if (count !== undefined && percent !== undefined)
    return refuse(context, 'Give count or percent, not both.');
  return {
    components: { from, to },
    label: `${from ?? 'any'} → ${to ?? 'any'}`,
    planned: count ?? null,
    actsOnEvents: true,
    isReproducible: (keysAreKnown) => count === undefined || keysAreKnown,
    start: (stage) =>
      stage.order({
        components: stage.componentsNamed(place),
        step: to === undefined ? 'publish' : 'deliver',
        from: to !== undefined && from !== undefined ? stage.componentsNamed(from) : null,
        ...doseOf(options, stage.salt, stage.keys),
      }),
  };
});
