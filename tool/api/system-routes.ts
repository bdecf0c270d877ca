import { Readable } from 'node:stream';
import { z } from 'zod';
import { nowMs } from '../../base/clock.js';
import { HttpError } from '../../runtime/http-server.js';
import { parseDuration } from '../../base/units.js';
import type { Edit } from '../../schemas/generated.js';
import type { Element } from '../../schemas/model/element-class.js';
import { everyEvent } from '../../schemas/model/default.js';
import { jsonOf } from '../../schemas/model/values.js';
import { byText } from '../../base/sets.js';
import { quoted } from '../../base/text.js';
import type { IngestService } from '../ingest/ingest-service.js';
import type { Metrics } from '../metrics/metrics.js';
import { selectionOf } from '../model/subscriptions/selection.js';
import type { Stored } from '../model/elements/stored.js';
import { longestSubscriptionMs, type ChangeSubscription } from '../model/subscriptions/subscription.js';
import type { SystemModel } from '../model/system-model.js';
import { padded } from '../model/cursors.js';
import type { Systems } from '../model/systems.js';
import {
  type Api,
  commaList,
  errorShape,
  flag,
  modelAt,
  paginate,
  pageShape,
  paging,
  responses,
  runQuery as run,
  systemParams as params,
} from './shapes.js';

const selecting = {
  run,
  class: z.string().optional().describe('With its subclasses'),
  filter: z.string().max(10_000).optional().describe('CEL over `element`'),
};
const elementShape = z.looseObject({ $class: z.string(), id: z.string() });
const storedShape = z.object({ metamodel: z.string(), version: z.int(), element: elementShape });

const mutationShape = z.strictObject({
  metamodel: z.string().describe('`name@version`, or a name for its newest'),
  put: z
    .array(z.unknown())
    .default([])
    .describe('Elements, each with all its values. A containment takes ids or whole elements'),
  remove: z.array(z.string()).default([]),
  version: z
    .int()
    .min(0)
    .max(2 ** 52)
    .optional()
    .describe('With one, a repeat changes nothing. By default, the time in microseconds'),
});

const changesQuery = z.strictObject({
  ...selecting,
  op: commaList(z.enum(['add', 'update', 'remove'])),
  everyEvent: flag.describe('In place of the elements, every publish and delivery from now on'),
  expiresIn: z
    .string()
    .refine(
      (text) => (parseDuration(text) ?? Infinity) <= longestSubscriptionMs,
      'It is a duration such as 10min, of at most a day.',
    )
    .default('1h'),
});

export function systemRoutes(
  api: Api,
  systems: Systems,
  metrics: Pick<Metrics, 'mutations'>,
  ingest: Pick<IngestService, 'storeMutation'>,
): void {
  const { metamodels } = systems;
  const base = '/systems/:system/:systemVersion';

  const shown = ({ snapshot }: SystemModel, stored: Stored): z.output<typeof storedShape> => ({
    metamodel: stored.type.from,
    version: stored.version,
    element: { ...metamodels.read(stored, snapshot.connected(stored)) },
  });

  const systemShape = z.object({
    name: z.string(),
    version: z.string(),
    run: z.string(),
    instances: z.int(),
  });
  api.get(
    '/systems',
    {
      schema: {
        summary: 'The systems that the Tool knows',
        querystring: z.strictObject(paging),
        response: responses(pageShape(systemShape)),
      },
    },
    ({ query }) => {
      const cursorOf = ({ name, version, run: id }: z.output<typeof systemShape>): string =>
        JSON.stringify([name, version, id]);
      const all = systems.all.map(({ scope, alive }) => ({
        name: scope.system,
        version: scope.systemVersion,
        run: scope.run,
        instances: alive.length,
      }));
      return paginate(
        all.sort((a, b) => byText(cursorOf(a), cursorOf(b))),
        cursorOf,
        query,
      );
    },
  );

  api.get(
    `${base}/elements`,
    {
      schema: {
        summary: 'Its elements, oldest first',
        params,
        querystring: z.strictObject({
          ...selecting,
          ...paging,
          after: paging.after
            .unwrap()
            .regex(/^\d{16}$/, 'It is the next of the page before.')
            .optional(),
        }),
        response: responses(pageShape(storedShape)),
      },
    },
    (request) => {
      const model = modelAt(systems, request);
      const selects = selectionOf(
        metamodels,
        request.query.class,
        request.query.filter,
        (stored) => shown(model, stored).element,
      );
      const { items, next } = paginate(
        model.snapshot.elements(),
        ({ ordinal }) => padded(ordinal),
        request.query,
        selects,
      );
      return { items: items.map((stored) => shown(model, stored)), next };
    },
  );

  api.get(
    `${base}/elements/:id`,
    {
      schema: {
        summary: 'One element',
        params: params.extend({ id: z.string() }),
        querystring: z.strictObject({ run }),
        response: responses(storedShape),
      },
    },
    (request) => {
      const model = modelAt(systems, request);
      const stored = model.snapshot.get(request.params.id);
      if (!stored) throw new HttpError(404, `There is no element ${quoted(request.params.id)}.`);
      return shown(model, stored);
    },
  );

  api.post(
    `${base}/mutations`,
    {
      schema: {
        summary: 'Puts and removes elements, all or none',
        params,
        querystring: z.strictObject({ run }),
        body: mutationShape,
        response: responses(z.object({ changed: z.int() })),
      },
    },
    ({ params: scope, query, body }) => ({
      changed: metrics.mutations(() => {
        const metamodel = metamodels.named(body.metamodel);
        const puts = metamodel.flatten(body.put as Element[]);
        const model = systems.modelOf({ ...scope, ...query }, nowMs());
        const versionOf = (id: string): number =>
          body.version ?? Math.max(Math.floor(nowMs() * 1000), model.snapshot.versionOf(id) + 1);
        const edits = [
          ...puts.map(({ type, id, payload }): Edit => ({
            op: 'update',
            class: type.name,
            id,
            version: versionOf(id),
            payload,
          })),
          ...body.remove.map((id): Edit => ({
            op: 'remove',
            class: '',
            id,
            version: versionOf(id),
            payload: Buffer.alloc(0),
          })),
        ];
        const atMs = nowMs();
        const changed = model.mutate(metamodel, edits, atMs);
        ingest.storeMutation(
          { ...model.scope, metamodel: metamodel.label, fingerprint: '', mutations: edits },
          atMs,
        );
        return changed;
      }),
    }),
  );

  async function* eventsOf(subscription: ChangeSubscription): AsyncGenerator<string> {
    const event = (name: string, data: object): string => `event: ${name}\ndata: ${jsonOf(data)}\n\n`;
    yield event('start', {});
    for await (const { part, entries, reason } of subscription.portions()) {
      if (part === 'synced' || part === 'end') yield event(part, part === 'end' ? { reason } : {});
      yield entries
        .map(({ change: { payload: _, ...change }, element }) =>
          event(part === 'snapshot' ? part : 'change', { ...change, element: metamodels.read(element) }),
        )
        .join('');
    }
  }

  api.get(
    `${base}/changes`,
    {
      exposeHeadRoute: false,
      schema: {
        summary: 'Its snapshot, and then each change',
        params,
        querystring: changesQuery,
        response: {
          200: z
            .unknown()
            .describe(
              'Server-sent events: `start`, `snapshot` for each element, `synced`, `change` for each, and `end`',
            ),
          '4xx': errorShape,
        },
      },
    },
    ({ params: scope, query }, reply) => {
      const terms = {
        class: query.everyEvent ? everyEvent : (query.class ?? null),
        filter: query.filter ?? null,
        operations: query.op,
        expiresInMs: parseDuration(query.expiresIn) ?? 0,
      };
      const subscription = systems.modelOf({ ...scope, run: query.run }, nowMs()).subscribe(terms);
      reply.raw.on('close', () => subscription.end('the subscriber has gone'));
      return reply
        .type('text/event-stream')
        .header('cache-control', 'no-store')
        .send(Readable.from(eventsOf(subscription), { objectMode: false }));
    },
  );
}
