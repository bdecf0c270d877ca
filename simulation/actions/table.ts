import { z } from 'zod';
import { by, duration, hasKey, mapping, refuse } from '../scenario/fields.js';
import type { Action } from './action.js';
import { drop } from './drop.js';
import { kill, killStep } from './kill.js';

const actions = { drop, kill } satisfies Record<string, z.ZodType<Action>>;

type Kind = keyof typeof actions;
const kinds = Object.keys(actions) as Kind[];

export interface FaultSpec extends Action {
  kind: Kind;
  atMs: number;
  forMs: number | undefined;
}

const entry = mapping({
  ...z.object(actions).partial().shape,
  at: duration.default(0),
  for: duration.optional(),
  after: killStep.optional(),
}).transform((fields, context): FaultSpec => {
  const [kind, ...others] = kinds.filter((candidate) => fields[candidate]);
  const action = kind && fields[kind];
  if (!action || others.length > 0) return refuse(context, `Give one of ${kinds.join(', ')} in each entry.`);
  if (fields.after) return refuse(context, 'Only a kill takes after.', ['after']);
  if (fields.for !== undefined && !action.actsOnEvents) {
    return refuse(context, 'This fault takes no time. A component comes back after its restart.', ['for']);
  }
  return { ...action, kind, atMs: fields.at, forMs: fields.for };
});

/** `after` may stand beside `kill`, as `at` does, or inside it. */
function moveAfterInside(value: unknown): unknown {
  if (!hasKey(value, 'kill') || !hasKey(value, 'after')) return value;
  const { kill: options, after, ...rest } = value as { kill: object; after: unknown };
  return { ...rest, kill: { ...options, after } };
}

export const faultEntry = by(() => z.preprocess(moveAfterInside, entry));
