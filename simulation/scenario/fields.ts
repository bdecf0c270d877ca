import { z } from 'zod';
import { expressionProblem, type Variables } from '../../runtime/expression.js';
import { parseAddress } from '../../runtime/listeners.js';
import { messageVariableTypes } from '../../runtime/message-variables.js';
import { nearest, quoted } from '../../runtime/text.js';
import { parseDuration, parseRate } from '../../runtime/units.js';

type Context = z.core.$RefinementCtx;

export function refuse(context: Context, message: string, path: PropertyKey[] = []): never {
  context.addIssue({ code: 'custom', message, path });
  return z.NEVER;
}

/** A mapping that answers an unknown key with the nearest known one. */
export function mapping<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const complain = (key: string): string => `Unknown key ${quoted(key)}.${nearest(key, Object.keys(shape))}`;
  return z.strictObject(shape, {
    error: (issue) => (issue.code === 'unrecognized_keys' ? issue.keys.map(complain).join(' ') : undefined),
  });
}

export function oneOf<const Name extends string>(
  ...names: [Name, ...Name[]]
): z.ZodEnum<{ [Key in Name]: Key }> {
  const complain = (value: string): string =>
    `${quoted(value)} is not one of ${names.join(', ')}.${nearest(value, names)}`;
  return z.enum(names, { error: ({ input }) => (typeof input === 'string' ? complain(input) : undefined) });
}

/** Picks the schema by a look at the value. A union would report the errors of all its branches. */
export function by<Schema extends z.ZodType>(
  choose: (value: unknown) => Schema,
): z.ZodType<z.output<Schema>> {
  return z.unknown().transform((value, context) => {
    const result = choose(value).safeParse(value, { reportInput: true });
    if (result.success) return result.data;
    context.issues.push(...(result.error.issues as z.core.$ZodRawIssue[]));
    return z.NEVER;
  });
}

export const hasKey = (value: unknown, key: string): boolean =>
  typeof value === 'object' && value !== null && key in value;

/** One entry may stand without the brackets. */
export const listOf = <Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> =>
  by((value) => (Array.isArray(value) ? z.array(item) : item.transform((only) => [only])));

/** YAML reads `8080` and `true` as a number and a boolean, wherever they stand. */
export const text = z
  .union([z.string(), z.number(), z.bigint(), z.boolean()], {
    error: ({ input }) => (input === undefined ? undefined : 'Expected text.'),
  })
  .transform(String);

export const name = text.pipe(
  z.string().min(1, 'It is empty.').max(100, 'It is longer than 100 characters.'),
);

export const duration = text.transform(
  (value, context) =>
    parseDuration(value) ??
    refuse(context, `${quoted(value)} is not a duration. Write it like 500ms, 2s or 1.5min.`),
);

export const rate = text.transform(
  (value, context) =>
    parseRate(value) ?? refuse(context, `${quoted(value)} is not a rate. Write it like 200/s or 5000/min.`),
);

export const address = text.transform(
  (value, context) =>
    parseAddress(value) ??
    refuse(context, `${quoted(value)} is not an address. Write it like 5673 or 0.0.0.0:5673.`),
);

export const expression = (variables: Variables, type?: 'bool'): z.ZodType<string> =>
  text.transform((source, context) => {
    const problem = expressionProblem(source, variables, type);
    return problem === undefined ? source : refuse(context, problem);
  });

export const messageCondition = expression(messageVariableTypes, 'bool');
export const messageKey = expression(messageVariableTypes);
