import { z } from 'zod';
import { nearest, quoted } from '../text.js';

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

/** How each `by` chooses, from which the published JSON Schemas learn its branches. */
export const choosers = new WeakMap<z.ZodType, (value: unknown) => z.ZodType>();

/** Picks the schema by a look at the value. A union would report the errors of all its branches. */
export function by<Schema extends z.ZodType>(
  choose: (value: unknown) => Schema,
): z.ZodType<z.output<Schema>> {
  const anything = z.unknown();
  choosers.set(anything, choose);
  return anything.transform((value, context) => {
    const result = choose(value).safeParse(value, { reportInput: true });
    if (result.success) return result.data;
    context.issues.push(...(result.error.issues as z.core.$ZodRawIssue[]));
    return z.NEVER;
  });
}

export const hasKey = (value: unknown, key: string): boolean =>
  typeof value === 'object' && value !== null && key in value;

const maxEntries = 1000;

/** One entry may stand without the brackets. */
export const listOf = <Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> =>
  by((value): z.ZodType<z.output<Item>[]> => {
    if (!Array.isArray(value)) return item.transform((only) => [only]);
    return value.length > maxEntries
      ? z.custom<never>(() => false, `It has more than ${maxEntries} entries.`)
      : z.array(item);
  });

/** YAML reads `8080` and `true` as a number and a boolean, wherever they stand. */
export const text = z
  .union([z.string(), z.number(), z.bigint(), z.boolean()], {
    error: ({ input }) => (input === undefined ? undefined : 'Expected text.'),
  })
  .transform(String);

export const name = text.pipe(
  z.string().min(1, 'It is empty.').max(100, 'It is longer than 100 characters.'),
);
