import swagger from '@fastify/swagger';
import type { FastifyInstance } from 'fastify';
import { jsonSchemaTransform, validatorCompiler, type ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { until, withTimeout } from '../../base/clock.js';
import { guardedServer, HttpError, type HttpSettings } from '../../runtime/http-server.js';
import { metricsRoute } from '../../runtime/metrics.js';
import { messageOf } from '../../base/errors.js';
import { jsonOf, parseExactly } from '../../schemas/model/values.js';
import type { IngestService } from '../ingest/ingest-service.js';
import type { Metrics } from '../metrics/metrics.js';
import type { Systems } from '../model/systems.js';
import { lifecycleRoutes } from './lifecycle-routes.js';
import { metamodelRoutes } from './metamodel-routes.js';
import { overviewOf } from './overview.js';
import { responses, errorShape } from './shapes.js';
import { systemRoutes } from './system-routes.js';

export interface HttpSources {
  systems: Systems;
  metrics: Metrics;
  ingest: IngestService;
  settings: HttpSettings & { partition: number };
}

/**
 * The route decides how a body is parsed. The content type is ignored, because curl labels every body as a form by
 * default.
 */
async function parseBody(
  { routeOptions }: { routeOptions: { url?: string } },
  bytes: Buffer,
): Promise<unknown> {
  try {
    const text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
    return routeOptions.url === '/metamodels' ? text : parseExactly(text);
  } catch (error) {
    throw new HttpError(400, `The body cannot be read: ${messageOf(error)}.`);
  }
}

const takeOverMs = 5000;

/**
 * Makes requests wait for the Tool's state, and answers 503 on a standby, which has none. A change is answered only
 * once it is stored. While the broker is down, the last known state can still be read.
 */
function onlyWhileActive(server: FastifyInstance, ingest: IngestService): void {
  const isRead = (method: string): boolean => method === 'GET' || method === 'HEAD';
  server.addHook('preHandler', async ({ method, routeOptions }) => {
    const isOfState = /^\/(snapshot|systems|metamodels)/.test(routeOptions.url ?? '');
    if (isRead(method) && (!isOfState || (!ingest.isConnected && !ingest.isReplaying))) return;
    if (!(await until(() => (isRead(method) ? ingest.hasState : ingest.isActive), { timeoutMs: takeOverMs })))
      throw new HttpError(
        503,
        ingest.isConnected
          ? 'This Tool is standing by, or busy with its state. Ask the active one, or try again.'
          : 'There is no broker connection.',
      );
  });
  server.addHook('onSend', async ({ method }, { statusCode }) => {
    if (
      !isRead(method) &&
      statusCode < 300 &&
      !(await withTimeout(ingest.isStored(), 30_000, 'Storing').catch(() => false))
    )
      throw new HttpError(503, 'The broker has not confirmed the change. Send it again.');
  });
}

export async function httpServer({
  systems,
  metrics,
  ingest,
  settings,
}: HttpSources): Promise<FastifyInstance> {
  const server = guardedServer(settings);
  server.setValidatorCompiler(validatorCompiler);
  server.setSerializerCompiler(() => jsonOf);
  server.removeAllContentTypeParsers();
  server.addContentTypeParser('*', { parseAs: 'buffer' }, parseBody);
  server.addHook('onRequest', async ({ routeOptions }) => {
    if (settings.partition > 1 && /^\/(systems\/(?!.*\/lifecycles)|metamodels)/.test(routeOptions.url ?? ''))
      throw new HttpError(421, 'The model is kept by the Tool of partition 1. Ask that one.');
  });
  onlyWhileActive(server, ingest);
  await server.register(swagger, {
    openapi: {
      openapi: '3.1.0',
      info: { title: 'EventSim Tool', version: '1' },
      components: { securitySchemes: { token: { type: 'http', scheme: 'bearer' } } },
      security: [{}, { token: [] }],
    },
    transform: jsonSchemaTransform,
  });
  const api = server.withTypeProvider<ZodTypeProvider>();

  api.get(
    '/healthz',
    {
      schema: {
        summary: 'Whether it has a broker',
        response: { 200: z.object({ status: z.literal('ok') }), 503: errorShape },
      },
    },
    () => {
      if (!ingest.isConnected) throw new HttpError(503, 'There is no broker connection.');
      return { status: 'ok' as const };
    },
  );
  metricsRoute(server, metrics.registry);
  api.get(
    '/snapshot',
    {
      schema: {
        summary: 'Each system at a glance',
        response: responses(z.object({ systems: z.array(z.unknown()) })),
      },
    },
    () => ({
      systems: systems.current.map(overviewOf),
    }),
  );
  api.get('/openapi.json', { schema: { summary: 'This description' } }, () => server.swagger());
  metamodelRoutes(api, systems);
  systemRoutes(api, systems, metrics, ingest);
  lifecycleRoutes(api, systems, ingest.otherPartitions);
  return server;
}
