import { z } from 'zod';
import { counted, quoted } from '../../base/text.js';
import type { TracedLifecycle } from '../../ledger/trace/lifecycle-view.js';
import { HttpError } from '../../runtime/http-server.js';
import { partitionOf, sampleOneInOf } from '../../schemas/partition.js';
import type { Scope } from '../../schemas/routing.js';
import type { OtherPartitions } from '../ingest/other-partitions.js';
import { cursorPattern, type ListFilter, merged, outcomeFilters } from '../model/lifecycles/listing.js';
import type { AnswerTo, Lookup, Question } from '../model/lifecycles/questions.js';
import type { Systems } from '../model/systems.js';
import {
  type Api,
  commaList,
  modelAt,
  pageShape,
  paging,
  responses,
  runQuery,
  systemParams,
} from './shapes.js';

const nullableText = z.string().nullable();

const lifecycleShape = z.object({
  key: z.string(),
  outcome: z.enum(['succeeded', 'failed', 'neverEntered', 'unknown', 'refused']),
  from: nullableText,
  to: nullableText,
  cause: nullableText,
  detail: nullableText,
  duplicated: z.boolean(),
  recovered: z.boolean(),
  late: z.boolean(),
  filtered: z.boolean(),
  elapsedMs: z.number().nullable(),
  countedAt: nullableText.describe('Null while it is still open'),
});

const tracedShape = lifecycleShape.extend({
  steps: z.array(z.unknown()).describe('Its publishes and deliveries, the earliest first'),
  neverHappened: z.array(z.object({ from: z.string(), to: z.string() })),
  unmet: z.array(z.string()).describe('The ends that did not handle it'),
});

const listQuery = z.strictObject({
  run: runQuery,
  outcome: commaList(z.enum(Object.keys(outcomeFilters) as ListFilter['outcome'])),
  from: z.string().optional(),
  to: z.string().optional(),
  cause: z.string().optional(),
  since: z.iso.datetime({ offset: true }).optional().describe('Only those counted at this time or later'),
  ...paging,
  after: paging.after.unwrap().regex(cursorPattern, 'It is the next of the page before.').optional(),
});

const limits = 'The settings maxKeptLifecycles and keptFor limit how many are kept.';

/** The answer is 404 only if the Tool has forgotten nothing, so that a limit is never taken for "no such event". */
function foundIn(
  { lifecycle, wasCounted, forgotten, forgottenLosses }: Lookup,
  key: string,
): TracedLifecycle {
  if (lifecycle) return lifecycle;
  if (!wasCounted && forgotten === 0)
    throw new HttpError(404, `The Tool has seen no event with the key ${quoted(key)}.`);
  const what = wasCounted
    ? `The lifecycle ${quoted(key)} was counted, and is no longer kept.`
    : `The lifecycle ${quoted(key)} is not among those that are kept. It may be one of ${forgotten} that no longer are.`;
  const losses =
    forgottenLosses === 0
      ? 'Every loss is still kept, so it was not counted as lost.'
      : `It may have been lost: ${counted(forgottenLosses, 'lost one')} had to go too.`;
  throw new HttpError(410, `${what} ${losses}`, [limits]);
}

export function lifecycleRoutes(api: Api, systems: Systems, others: Pick<OtherPartitions, 'ask'>): void {
  const base = '/systems/:system/:systemVersion/lifecycles';

  /** A list that lacked a partition would look whole, so every one that is asked must answer. */
  async function ask<Asked extends Question>(
    scope: Scope,
    question: Asked,
    partitions: number[],
  ): Promise<AnswerTo<Asked>[]> {
    const answers = await others.ask(scope, question, partitions);
    const silent = partitions.filter((partition) => !answers.has(partition));
    if (silent.length > 0)
      throw new HttpError(503, `The Tool of partition ${silent.join(', ')} does not answer.`);
    return [...answers.values()];
  }

  api.get(
    base,
    {
      schema: {
        summary: 'The lifecycles that it keeps, in the order in which they were counted',
        params: systemParams,
        querystring: listQuery,
        response: responses(
          pageShape(lifecycleShape).extend({
            forgotten: z.int().describe('How many that might belong in this list are no longer kept'),
            sampleOneIn: z.int().describe('The Tool follows only one key in this many'),
          }),
        ),
      },
    },
    async (request) => {
      const { scope, partition } = modelAt(systems, request);
      const { run: _, since, ...rest } = request.query;
      const filter = { ...rest, sinceMs: since === undefined ? undefined : Date.parse(since) };
      const all = Array.from({ length: partition.followed }, (_each, index) => index + 1);
      const { items, forgotten } = merged(await ask(scope, { filter }, all), filter.limit);
      const page = items.slice(0, filter.limit);
      const next = items.length > page.length ? (page.at(-1)?.cursor ?? null) : null;
      return { items: page.map(({ view }) => view), next, forgotten, sampleOneIn: sampleOneInOf(partition) };
    },
  );

  api.get(
    `${base}/:key`,
    {
      schema: {
        summary:
          'One lifecycle with its steps. The answer is 410 if it may no longer be kept, or is outside the sample',
        params: systemParams.extend({ key: z.string() }),
        querystring: z.strictObject({
          run: runQuery,
          key: z.string().optional().describe('In place of the key in the path, for one such as `..`'),
        }),
        response: responses(tracedShape),
      },
    },
    async (request) => {
      const { scope, partition } = modelAt(systems, request);
      const key = request.query.key ?? request.params.key;
      const owner = partitionOf(key, partition.partitions);
      if (owner > partition.followed)
        throw new HttpError(
          410,
          `The Tool follows only one key in ${sampleOneInOf(partition)}, and ${quoted(key)} is not one of them.`,
        );
      const [lookup] = await ask(scope, { key }, [owner]);
      return foundIn(lookup as Lookup, key);
    },
  );
}
