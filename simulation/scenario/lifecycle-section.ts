import { z } from 'zod';
import { duration, messageCondition, messageKey } from '../../runtime/fields.js';
import { by, hasKey, listOf, mapping, name, oneOf, text } from '../../schemas/yaml-fields.js';

export interface PlaceSpec {
  component: string;
  where?: string | undefined;
}

export interface OrderSpec {
  /** Gives an event's group. */
  by: string;
  /** What shows the order in which events took effect. */
  in: 'acks' | 'effects';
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
  order: by((value): z.ZodType<OrderSpec> =>
    typeof value === 'object'
      ? mapping({ by: messageKey, in: oneOf('acks', 'effects').default('acks') })
      : messageKey.transform((group) => ({ by: group, in: 'acks' })),
  ).optional(),
  within: duration.default(10_000),
  drain: duration.default(60_000),
});
