import { z } from 'zod';
import { nearest, quoted } from '../text.js';
import { plainIssues } from './plain-issues.js';

type Context = z.core.$RefinementCtx;

/**
 * Reports a mistake from inside a zod transform or refinement. It does not throw: a transform should return its
 * result.
 */
export function addProblem(context: Context, message: string, path: PropertyKey[] = []): never {
  context.addIssue({ code: 'custom', message, path });
  return z.NEVER;
}

/** The schema of a YAML mapping. An unknown key is a mistake, and the message suggests the most similar known key. */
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

/**
 * Each schema that picks among alternatives, with the function that picks. The script that writes the published
 * JSON Schemas needs that function to find the alternatives.
 */
export const choosers = new WeakMap<z.ZodType, (value: unknown) => z.ZodType>();

/**
 * A schema that looks at the value to choose which schema checks it. With a zod union, the user would be shown the
 * errors of every alternative.
 */
export function chooseSchema<Schema extends z.ZodType>(
  choose: (value: unknown) => Schema,
): z.ZodType<z.output<Schema>> {
  const anything = z.unknown();
  choosers.set(anything, choose);
  return anything.transform((value, context) => {
    const result = choose(value).safeParse(value, plainIssues);
    if (result.success) return result.data;
    context.issues.push(...(result.error.issues as z.core.$ZodRawIssue[]));
    return z.NEVER;
  });
}

export const hasKey = (value: unknown, key: string): boolean =>
  typeof value === 'object' && value !== null && key in value;

const maxEntries = 1000;

/** The schema of a list. A list of one entry may be written as that entry alone, without brackets. */
export const listOf = <Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> =>
  chooseSchema((value): z.ZodType<z.output<Item>[]> => {
    if (!Array.isArray(value)) return item.transform((only) => [only]);
    return value.length > maxEntries
      ? z.custom<never>(() => false, `It has more than ${maxEntries} entries.`)
      : z.array(item);
  });

/**
 * The schema of text. It also takes a number or a boolean, because YAML reads an unquoted `8080` or `true` as one.
 */
export const text = z
  .union([z.string(), z.number(), z.bigint(), z.boolean()], {
    error: ({ input }) => (input === undefined ? undefined : 'Expected text.'),
  })
  .transform(String);

export const name = text.pipe(
  z.string().min(1, 'It is empty.').max(100, 'It is longer than 100 characters.'),
);
