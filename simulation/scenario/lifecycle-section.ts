import { z } from 'zod';
import { by, duration, hasKey, listOf, mapping, messageCondition, messageKey, name, text } from './fields.js';

export interface PlaceSpec {
  component: string;
  where?: string | undefined;
}

const place = by((value): z.ZodType<PlaceSpec> =>
  typeof value === 'object'
    ? mapping({ component: name, where: messageCondition.optional(), anyOf: z.never().optional() })
    : name.transform((component) => ({ component })),
);

const end = by((value): z.ZodType<PlaceSpec[]> =>
  hasKey(value, 'anyOf')
    ? mapping({ anyOf: z.array(place).min(1) }).transform(({ anyOf }) => anyOf)
    : place.transform((only) => [only]),
);

const keysByName = z.record(z.string(), messageKey).default({});

export const lifecycleSection = mapping({
  key: messageKey.optional(),
  keys: mapping({ components: keysByName, queues: keysByName }).prefault({}),
  endsAt: listOf(end).refine((ends) => ends.length > 0, 'Name at least one component.'),
  mayEndAt: listOf(place).default([]),
  parked: listOf(text).optional(),
  valid: messageCondition.optional(),
  effects: text.optional(),
  within: duration.default(10_000),
  drain: duration.default(60_000),
});
