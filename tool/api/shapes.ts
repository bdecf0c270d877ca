import type {
  FastifyBaseLogger,
  FastifyInstance,
  RawReplyDefaultExpression,
  RawRequestDefaultExpression,
  RawServerDefault,
} from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';

export type Api = FastifyInstance<
  RawServerDefault,
  RawRequestDefaultExpression,
  RawReplyDefaultExpression,
  FastifyBaseLogger,
  ZodTypeProvider
>;

export const errorShape = z
  .object({
    error: z.object({
      status: z.int(),
      title: z.string(),
      message: z.string(),
      details: z.array(z.string()),
    }),
  })
  .describe('An error');

export const responses = <Shape extends z.ZodType>(shape: Shape) => ({ 200: shape, '4xx': errorShape });

export const flag = z.stringbool().default(false);

export const paging = {
  limit: z.coerce.number().int().min(1).max(1000).default(100),
  after: z.string().optional().describe('The `next` of the page before'),
};

export const pageShape = <Item extends z.ZodType>(item: Item) =>
  z.object({ items: z.array(item), next: z.string().nullable().describe('Null on the last page') });

/** `items` are in the order of their cursors, which are compared as text. */
export function paginate<Item>(
  items: Iterable<Item>,
  cursorOf: (item: Item) => string,
  { limit, after }: { limit: number; after?: string | undefined },
  isWanted: (item: Item) => boolean = () => true,
): { items: Item[]; next: string | null } {
  const page: Item[] = [];
  for (const item of items) {
    if ((after !== undefined && cursorOf(item) <= after) || !isWanted(item)) continue;
    if (page.length === limit) return { items: page, next: cursorOf(page[limit - 1] as Item) };
    page.push(item);
  }
  return { items: page, next: null };
}

export const padded = (number: number): string => String(number).padStart(16, '0');
