import type { FastifyInstance, FastifyRequest } from 'fastify';
import { guardedServer, HttpError, type HttpSettings } from '../../runtime/http-server.js';
import { metricsRoute } from '../../runtime/metrics.js';
import { messageOf } from '../../base/errors.js';
import { quoted } from '../../base/text.js';
import { compare } from '../render/compare.js';
import { traceOf } from '../analysis/measures/trace.js';
import type { Board, Shown } from './board.js';
import { pageOf } from '../render/page.js';
import { traceViewOf } from '../render/pictures.js';
import { runViewOf } from '../render/run-view.js';
import type { RunningSystems } from './running-systems.js';
import type { LiveView, SystemView } from '../render/views.js';

export interface ConsoleOptions {
  settings: HttpSettings & { toolUrl: string };
  board: Board;
  running: RunningSystems | undefined;
}

type Request = FastifyRequest<{
  Params: Partial<Record<string, string>>;
  Querystring: Partial<Record<string, string>>;
}>;

const toolTimeoutMs = 20_000;

function liveRoutes(server: FastifyInstance, { board, running }: ConsoleOptions): void {
  function find({ params: { id = '' } }: Request): Shown | undefined {
    if (!board.shown.get(id)?.system.title) running?.lookAt(id);
    return board.shown.get(id);
  }
  function shownBy(request: Request): Shown {
    const shown = find(request);
    if (!shown) throw new HttpError(404, 'That system is not running.');
    return shown;
  }

  server.get('/api/systems', (): SystemView[] => [
    ...[...board.shown.values()].map(({ system }) => system).filter(({ title }) => title !== null),
    ...(running?.all ?? []).filter(({ id }) => !board.shown.get(id)?.system.title),
  ]);
  server.get('/api/systems/:id', (request: Request): LiveView | null => {
    const shown = find(request);
    if (!shown) return null;
    const { startMs, pointMs, log } = request.query;
    const since =
      Number(startMs) === shown.live.startMs
        ? { pointMs: Number(pointMs), log: Number(log) }
        : { pointMs: -1, log: 0 };
    return { ...shown.live.view(since), canSave: shown.byHand.canSave };
  });
  server.get('/api/systems/:id/actions', (request: Request) => shownBy(request).byHand.actions);
  server.post('/api/systems/:id/faults', (request: Request) => {
    shownBy(request).byHand.inject(String(request.body));
    return {};
  });
  server.delete('/api/systems/:id/faults/:fault?', (request: Request) => {
    const { fault } = request.params;
    if (fault !== undefined && !/^\d+$/.test(fault)) throw new HttpError(404, 'There is no such fault.');
    shownBy(request).byHand.stop(fault === undefined ? undefined : Number(fault));
    return {};
  });
  server.get('/api/systems/:id/scenario', (request: Request, reply) =>
    reply
      .type('application/yaml')
      .header('content-disposition', 'attachment; filename="by-hand.yaml"')
      .send(Buffer.from(shownBy(request).byHand.toScenario())),
  );
  server.get('/api/systems/:id/trace', (request: Request) => {
    const key = String(request.query.key);
    const trace = shownBy(request).live.book.traceOf(key);
    if (!trace) throw new HttpError(404, `The lifecycle ${quoted(key)} is no longer in memory.`);
    return trace;
  });
}

function pastRoutes(server: FastifyInstance, { pastRuns }: Board): void {
  const reportAt = (id = '') => pastRuns.reportOf(id);
  server.get('/api/runs', () => pastRuns.list());
  server.get('/api/runs/:id', ({ params }: Request) => runViewOf(reportAt(params.id)));
  server.get('/api/runs/:id/trace', async ({ params, query }: Request) =>
    traceViewOf(await traceOf(reportAt(params.id).recording, String(query.key))),
  );
  server.get('/api/runs/:id/since/:other', ({ params }: Request) =>
    compare(reportAt(params.other), reportAt(params.id)),
  );
}

/**
 * Passes the metamodel editor's requests on to the Tool, which does not accept requests from the console's pages
 * directly.
 */
function toolRoutes(server: FastifyInstance, { settings, board }: ConsoleOptions): void {
  const forward = async ({ method, url, body }: FastifyRequest): Promise<Response> => {
    const own = [...board.shown.values()]
      .map(({ live }) => live.activeRun.testbed.system.toolUrl)
      .find(Boolean);
    const address = settings.toolUrl || own;
    if (!address)
      throw new HttpError(
        503,
        'Metamodels are kept by a Tool. Start the console with --tool and its address.',
      );
    const target = new URL(url.slice('/api/'.length), `${address.replace(/\/$/, '')}/`);
    if (!/\/metamodels(\/|$)/.test(target.pathname)) throw new HttpError(404, 'There is no such metamodel.');
    const headers = settings.token ? { authorization: `Bearer ${settings.token}` } : undefined;
    return fetch(target, {
      method,
      headers,
      body: body as string | undefined,
      redirect: 'error',
      signal: AbortSignal.timeout(toolTimeoutMs),
    }).catch((error: Error) => {
      throw new HttpError(
        503,
        `The Tool at ${target.origin} does not answer: ${messageOf(error.cause ?? error)}.`,
      );
    });
  };
  server.get('/api/metamodels*', async (request, reply) => {
    const response = await forward(request);
    for (const name of ['content-type', 'content-disposition'])
      if (response.headers.has(name)) reply.header(name, response.headers.get(name));
    return reply.code(response.status).send(Buffer.from(await response.arrayBuffer()));
  });
  // The editor has each draft validated as it is typed. A mistake in a draft is an expected answer, so it is sent with
  // status 200.
  server.post('/api/metamodels', async (request) => (await forward(request)).json());
}

export function consoleServer(options: ConsoleOptions): FastifyInstance {
  const server = guardedServer(options.settings);
  const page = Buffer.from(pageOf());
  server.removeAllContentTypeParsers();
  server.addContentTypeParser('*', { parseAs: 'string' }, (_request, text, done) => done(null, text));
  // Forbid framing. Otherwise another site could embed the console, and trick its visitor into clicking on a fault.
  server.get('/', (_request, reply) =>
    reply
      .type('text/html; charset=utf-8')
      .header('content-security-policy', "frame-ancestors 'none'")
      .send(page),
  );
  server.get('/healthz', () => ({ status: 'ok' }));
  metricsRoute(server, options.board.registry);
  liveRoutes(server, options);
  pastRoutes(server, options.board);
  toolRoutes(server, options);
  return server;
}
