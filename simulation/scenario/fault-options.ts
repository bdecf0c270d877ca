import { z } from 'zod';
import { quoted } from '../../base/text.js';
import { parseDuration, parseSize } from '../../base/units.js';
import { duration, rate } from '../../base/files/value-fields.js';
import { messageCondition } from '../../base/messages/message-fields.js';
import { chooseSchema, mapping, name, oneOf, addProblem, text } from '../../base/files/yaml-fields.js';

const parsed = (parse: (value: string) => number | undefined, what: string): z.ZodType<number> =>
  text.transform((value, context) => parse(value) ?? addProblem(context, `${quoted(value)} is not ${what}.`));

function parseOffset(value: string): number | undefined {
  const ms = parseDuration(value.replace(/^[+-]/, ''));
  return ms && (value.startsWith('-') ? -ms : ms);
}

/** Durations come out in milliseconds, rates per second, and sizes in bytes. */
const schemas = {
  text,
  /** AMQP's short string. */
  route: text.refine((value) => Buffer.byteLength(value) <= 255, "It is longer than AMQP's 255 bytes."),
  component: name,
  /** A number from 1, or a name. */
  instance: chooseSchema((value) => (typeof value === 'string' ? name : z.int().min(1))),
  integer: z.int32(),
  number: z.number(),
  boolean: z.boolean(),
  duration,
  offset: parsed(parseOffset, 'an offset. Write it like +5s or -2min'),
  rate,
  size: parsed(parseSize, 'a size. Write it like 512B, 10kB or 1MiB'),
  byteRate: parsed(
    (value) => (/\/ ?s$/.test(value) ? parseSize(value.replace(/\/ ?s$/, '')) : undefined),
    'a rate of bytes. Write it like 20kB/s or 1MiB/s',
  ),
  /** CEL over a message. */
  condition: messageCondition,
  value: z.unknown(),
  choice: text,
};

export type OptionType = keyof typeof schemas;
export const optionTypes = Object.keys(schemas) as [OptionType, ...OptionType[]];

/** Describes one option of a fault. The check of a scenario, the manual's tables and the console's form are all made from this. */
export interface Option {
  type: OptionType;
  description: string;
  required?: boolean | undefined;
  /** The default as a scenario would write it, such as `'10s'`. */
  default?: unknown;
  /** The allowed values of an option whose type is `choice`. */
  choices?: readonly string[] | undefined;
  min?: number | undefined;
  max?: number | undefined;
}

export type Options = Readonly<Record<string, Option>>;

type ValueOf<One extends Option> = One extends { choices: readonly (infer Choice)[] }
  ? Choice
  : z.output<(typeof schemas)[One['type']]>;

export type Values<All extends Options> = {
  [Name in keyof All]: All[Name] extends { required: true } | { default: unknown }
    ? ValueOf<All[Name]>
    : ValueOf<All[Name]> | undefined;
};

function schemaOf({ type, choices = [], min = -Infinity, max = Infinity, ...option }: Option): z.ZodType {
  const [first, ...others] = choices;
  const plain: z.ZodType = first === undefined ? schemas[type] : oneOf(first, ...others);
  const bounds =
    max === Infinity ? `at least ${min}` : min === -Infinity ? `at most ${max}` : `from ${min} to ${max}`;
  const bounded = plain.refine(
    (value) => typeof value !== 'number' || (value >= min && value <= max),
    `It must be ${bounds}.`,
  );
  if (option.default !== undefined) return bounded.prefault(option.default);
  return option.required ? bounded : bounded.optional();
}

export const optionsSchema = (options: Options): z.ZodType<Record<string, unknown>> =>
  mapping(
    Object.fromEntries(
      Object.entries(options).map(([key, option]) => [key, schemaOf(option).describe(option.description)]),
    ),
  );
