// A rule's `action`: a label, or a webhook or a command to call. This file reads it, and live/calls/ makes the calls.
import { z } from 'zod';
import { duration } from '../../base/files/value-fields.js';
import {
  addProblem,
  chooseSchema,
  listOf,
  mapping,
  name,
  oneOf,
  text,
} from '../../base/files/yaml-fields.js';

const keyed = (pattern: RegExp, problem: string) =>
  z.record(z.string().regex(pattern), text, {
    error: (issue) => (issue.code === 'invalid_key' ? problem : undefined),
  });

const call = mapping({
  name: name.optional(),
  webhook: text
    .refine(
      (url) => /^(https?:\/\/|\$\{)/i.test(url),
      'It must begin with http://, https:// or a ${VARIABLE}.',
    )
    .optional(),
  headers: keyed(/^[\w!#$%&'*+.^`|~-]+$/, 'That is not the name of a header.').optional(),
  body: keyed(/./, 'A field needs a name.').optional(),
  command: text.refine((line) => line.trim() !== '', 'It is empty.').optional(),
  env: keyed(/^[a-z_]\w*$/i, 'The name of a variable is letters, digits and _.').optional(),
  on: listOf(oneOf('begin', 'end')).optional(),
  timeout: duration.refine((ms) => ms >= 1 && ms <= 3_600_000, 'It must be from 1ms to 1h.').optional(),
  retries: z.int().min(0).max(20).optional(),
}).superRefine((given, context) => {
  if ((given.webhook === undefined) === (given.command === undefined))
    addProblem(context, 'Give one of webhook and command.');
  for (const [key, kind] of [
    ['headers', 'webhook'],
    ['body', 'webhook'],
    ['env', 'command'],
  ] as const)
    if (given[key] !== undefined && given[kind] === undefined)
      addProblem(context, `It can only be used together with ${kind}.`, [key]);
});

export type ActionSpec = z.output<typeof call>;

export const action = chooseSchema((value): z.ZodType<ActionSpec> =>
  typeof value === 'object' && value !== null ? call : name.transform((label) => ({ name: label })),
);

export const makesCalls = (spec: ActionSpec | undefined): spec is ActionSpec =>
  (spec?.webhook ?? spec?.command) !== undefined;
