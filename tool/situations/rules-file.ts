import { z } from 'zod';
import { address, duration } from '../../base/files/value-fields.js';
import { quoted } from '../../base/text.js';
import {
  chooseSchema,
  hasKey,
  listOf,
  mapping,
  name,
  oneOf,
  addProblem,
  text,
} from '../../base/files/yaml-fields.js';
import { action } from './action.js';
import { isTemplate } from './formats/graphite.js';
import { relations } from './operators/allen.js';

export const formats = ['json', 'csv', 'graphite', 'squid'] as const;

const identifier = z
  .string()
  .regex(/^[a-z]\w{0,63}$/i, 'A name is a letter, and then up to 63 letters, digits and _.');
const named = <Schema extends z.ZodType>(schema: Schema) =>
  z.record(identifier, schema, {
    error: (issue) => (issue.code === 'invalid_key' ? issue.issues[0]?.message : undefined),
  });
const span = duration.refine((ms) => ms >= 1, 'It must be at least 1ms.');

const input = mapping({
  format: oneOf(...formats, 'changes').default('json'),
  exchange: text.optional(),
  topic: text.default('#'),
  tcp: address.optional(),
  udp: address.optional(),
  time: text.optional(),
  timeUnit: oneOf('s', 'ms', 'us', 'ns').optional(),
  start: text.optional(),
  id: text.optional(),
  causes: text.optional(),
  path: listOf(
    text.refine(isTemplate, 'Write it like netdata.{host}.{metric*}. In YAML, put it in quotes.'),
  ).default([]),
}).superRefine(({ format, exchange, tcp, udp, path }, context) => {
  if (path.length > 0 && format !== 'graphite')
    addProblem(context, 'Only Graphite lines have a path.', ['path']);
  if ((format === 'csv' || format === 'changes') && (exchange ?? tcp ?? udp) !== undefined)
    addProblem(
      context,
      format === 'csv' ? 'CSV comes only from a file.' : 'Changes come only from the Tool.',
      ['format'],
    );
});

export type InputSpec = z.output<typeof input>;

export const plainInput = (format: InputSpec['format']): InputSpec => input.parse({ format });

const window = mapping({
  tumbling: span.optional(),
  align: oneOf('epoch', 'first').optional(),
  sliding: span.optional(),
  every: span.optional(),
  length: z.int().min(1).optional(),
  holds: text.optional(),
  for: duration.optional(),
  silent: span.optional(),
}).superRefine((given, context) => {
  if (
    [given.tumbling, given.sliding, given.length, given.holds, given.silent].filter(
      (each) => each !== undefined,
    ).length !== 1
  )
    addProblem(context, 'Give one of tumbling, sliding, length, holds and silent.');
  for (const [key, kind] of [
    ['align', 'tumbling'],
    ['every', 'sliding'],
    ['for', 'holds'],
  ] as const)
    if (given[key] !== undefined && given[kind] === undefined)
      addProblem(context, `It can only be used together with ${kind}.`, [key]);
  if ((given.sliding ?? 0) > 1000 * (given.every ?? Infinity))
    addProblem(context, 'It must be at least a thousandth of the window.', ['every']);
});

const atomKeys = {
  as: identifier.optional(),
  from: listOf(name).optional(),
  where: text.optional(),
  causedBy: identifier.optional(),
};

/** Lets the user write a bare condition such as `cpu > 90` for `{ where: cpu > 90 }`. */
const orCondition = <Schema extends z.ZodType>(schema: Schema) =>
  z.preprocess((value) => (typeof value === 'object' ? value : { where: value }), schema);

const atom = orCondition(mapping(atomKeys));
const atoms = z.array(atom).min(2).max(20).optional();

const times = text.transform((written, context) => {
  const [, least, most = least] = /^(\d{1,4})(?: ?\.\. ?(\d{1,4}))?$/.exec(written) ?? [];
  const isValid = Number(least) >= 1 && Number(most) >= Number(least) && Number(most) <= 1000;
  return isValid
    ? { least: Number(least), most: Number(most) }
    : addProblem(
        context,
        `${quoted(written)} is not a number of times from 1 to 1000. Write it like 3 or 2..5.`,
      );
});

const step = orCondition(
  mapping({
    ...atomKeys,
    not: atom.optional(),
    anyOf: atoms,
    allOf: atoms,
    times: times.optional(),
    take: oneOf('first', 'any', 'next').default('first'),
    order: oneOf('weak', 'strong', 'arrival').default('weak'),
    after: duration.optional(),
    within: duration.optional(),
  }).superRefine((given, context) => {
    const isAtom = Object.keys(atomKeys).some((key) => hasKey(given, key));
    if ([isAtom || undefined, given.not, given.anyOf, given.allOf].filter(Boolean).length > 1)
      addProblem(context, 'A step is one event, or else one of not, anyOf and allOf.');
    if ((given.after ?? 0) > (given.within ?? Infinity))
      addProblem(context, 'It is longer than within, so no event could match.', ['after']);
    if (given.not && (given.times ?? given.after) !== undefined)
      addProblem(context, 'A step with not cannot have times or after.');
  }),
);

const lastName = (path: string): string => path.replace(/.*\./, '');

const rule = mapping({
  description: text.optional(),
  from: listOf(name).optional(),
  where: text.optional(),
  by: chooseSchema((value): z.ZodType<Record<string, string>> =>
    typeof value === 'object' && !Array.isArray(value)
      ? named(text)
      : listOf(
          text.refine(
            (path) => /^[a-z_][\w.]*$/i.test(path),
            'Give an expression a name: by: { name: expression }.',
          ),
        )
          .refine(
            (paths) => new Set(paths.map(lastName)).size === paths.length,
            'Two of these end in the same name. Name each: by: { name: expression }.',
          )
          .transform((paths) => Object.fromEntries(paths.map((path) => [lastName(path), path]))),
  ).optional(),
  window: window.optional(),
  pattern: z.array(step).min(1).max(50).optional(),
  within: duration.optional(),
  overlap: oneOf('all', 'skip').optional(),
  when: text.optional(),
  relation: mapping({ a: identifier, is: listOf(oneOf(...relations)), b: identifier }).optional(),
  values: named(text).optional(),
  having: text.optional(),
  lasts: span.optional(),
  action: action.optional(),
}).superRefine((given, context) => {
  const kinds = (['window', 'pattern', 'when', 'relation'] as const).filter(
    (key) => given[key] !== undefined,
  );
  if (kinds.length > 1)
    addProblem(context, `Give ${kinds[0]} or ${kinds[1]}, not both. One rule can be the from of another.`);
  const { window: own } = given;
  const kind =
    own?.holds !== undefined ? 'holds' : own?.silent !== undefined ? 'silent' : (kinds[0] ?? 'event');
  const takes = {
    event: ['from', 'where', 'by', 'values', 'lasts'],
    window: ['from', 'where', 'by', 'values', 'having', 'lasts'],
    holds: ['from', 'where', 'by', 'values'],
    silent: ['from', 'where', 'by'],
    pattern: ['from', 'where', 'by', 'values', 'having', 'lasts', 'within', 'overlap'],
    when: [],
    relation: ['values', 'within', 'lasts'],
  }[kind];
  for (const key of Object.keys(given).filter(
    (each) => ![...takes, ...kinds, 'description', 'action'].includes(each),
  ))
    addProblem(
      context,
      `A rule ${kind === 'event' ? 'with no window or pattern' : `with ${kind}`} takes no ${key}.`,
      [key],
    );
});

export type RuleSpec = z.output<typeof rule>;
export type StepSpec = z.output<typeof step>;
export type AtomSpec = z.output<typeof atom>;

const limit = (defaultValue: number): z.ZodDefault<z.ZodInt> =>
  z.int().min(1).max(10_000_000).default(defaultValue);

export const rulesFile = mapping({
  name: z
    .string()
    .regex(/^[\w-]{1,64}$/, 'It is up to 64 letters, digits, _ and -.')
    .optional(),
  detection: oneOf('best effort', 'guaranteed').default('best effort'),
  lateness: duration.default(5000),
  late: oneOf('drop', 'publish').default('drop'),
  system: mapping({ name, version: name.default('1') }).optional(),
  metamodels: listOf(text).default([]),
  limits: mapping({ keys: limit(100_000), events: limit(1_000_000), matches: limit(1000) }).prefault({}),
  inputs: named(input).default({}),
  rules: named(rule).refine(
    (all) => Object.keys(all).length > 0 && Object.keys(all).length <= 1000,
    'Give from 1 to 1000 rules.',
  ),
});

export type RulesFile = z.output<typeof rulesFile>;
