import { z } from 'zod';
import { by, duration, hasKey, mapping, refuse } from '../scenario/fields.js';
import type { Action } from './action.js';
import { aimedStep, kill } from './kill.js';
import * as onConnections from './on-connections.js';
import * as onMessages from './on-messages.js';

const actions = { kill, ...onMessages, ...onConnections } satisfies Record<string, z.ZodType<Action>>;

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
  after: aimedStep.optional(),
}).transform((fields, context): FaultSpec => {
  const [kind, ...others] = kinds.filter((candidate) => fields[candidate]);
  const action = kind && fields[kind];
  if (!action || others.length > 0) return refuse(context, `Give one of ${kinds.join(', ')} in each entry.`);
  if (fields.after) return refuse(context, 'Only kill and disconnect take after.', ['after']);
  if (fields.for !== undefined && action.timing === 'moment') {
    return refuse(context, 'This fault strikes once, and does not last.', ['for']);
  }
  return { ...action, kind, atMs: fields.at, forMs: fields.for };
});

/** `after` may stand beside the fault, as `at` does, or inside it. */
function moveAfterInside(value: unknown): unknown {
  const kind = ['kill', 'disconnect'].find((candidate) => hasKey(value, candidate));
  if (kind === undefined || !hasKey(value, 'after')) return value;
  const { after, ...rest } = value as Record<string, object>;
  return { ...rest, [kind]: { ...rest[kind], after } };
}

export const faultEntry = by(() => z.preprocess(moveAfterInside, entry));
