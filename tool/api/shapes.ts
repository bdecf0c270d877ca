import type {
  FastifyBaseLogger,
  FastifyInstance,
  RawReplyDefaultExpression,
  RawRequestDefaultExpression,
  RawServerDefault,
} from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { quoted } from '../../base/text.js';
import { HttpError } from '../../runtime/http-server.js';
import type { SystemModel } from '../model/system-model.js';
import type { Systems } from '../model/systems.js';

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

export const commaList = <Item extends z.ZodType>(item: Item) =>
  z.preprocess((value) => (typeof value === 'string' ? value.split(',') : value), z.array(item)).default([]);

export const systemParams = z.object({ system: z.string(), systemVersion: z.string() });
export const runQuery = z.string().default('').describe('Empty outside a run');

export function modelAt(
  systems: Systems,
  { params, query }: { params: z.output<typeof systemParams>; query: { run: string } },
): SystemModel {
  const model = systems.find({ ...params, run: query.run });
  if (model) return model;
  throw new HttpError(
    404,
    `Nothing is known of the system ${quoted(params.system)}, version ${quoted(params.systemVersion)}.`,
  );
}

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
