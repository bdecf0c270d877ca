import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { guardedServer, HttpError, type HttpSettings } from '../../runtime/http-server.js';
import { metricsRoute } from '../../runtime/metrics.js';
import { readLifecycles } from '../recording/lifecycles-file.js';
import { EventCollector } from '../render/event-list.js';
import { editorRoutes, type EditorOptions } from './editor-routes.js';
import { lookUp } from './look-up.js';
import { eventListOf } from './loss-book.js';
import { compare } from '../render/compare.js';
import { traceOf } from '../analysis/measures/trace.js';
import type { Board, Shown } from './board.js';
import { pageOf } from '../render/page.js';
import { traceViewOf } from '../render/pictures.js';
import { runViewOf } from '../render/run-view.js';
import type { RunningSystems } from './running-systems.js';
import type { LiveView, SystemView } from '../render/views.js';

export interface ConsoleOptions extends EditorOptions {
  settings: HttpSettings & EditorOptions['settings'];
  running: RunningSystems | undefined;
}

type Request = FastifyRequest<{
  Params: Partial<Record<string, string>>;
  Querystring: Partial<Record<string, string>>;
}>;

const fields = z.record(z.string(), z.string()).default({});
const faultRequest = z.object({ kind: z.string(), options: fields, timing: fields });

const sendScenario = (reply: FastifyReply, text: string): FastifyReply =>
  reply
    .type('application/yaml')
    .header('content-disposition', 'attachment; filename="by-hand.yaml"')
    .send(Buffer.from(text));

function liveRoutes(server: FastifyInstance, { board, running, settings }: ConsoleOptions): void {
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
  server.post('/api/systems/:id/faults', async (request: Request) => {
    const { data } = faultRequest.safeParse(request.body);
    if (!data) throw new HttpError(400, 'Send the kind of the fault, its options and its timing, as JSON.');
    await shownBy(request).byHand.inject(data);
    return {};
  });
  server.delete('/api/systems/:id/faults/:fault?', (request: Request) => {
    const { fault } = request.params;
    if (fault !== undefined && !/^\d+$/.test(fault)) throw new HttpError(404, 'There is no such fault.');
    shownBy(request).byHand.stop(fault === undefined ? undefined : Number(fault));
    return {};
  });
  server.get('/api/systems/:id/scenario', (request: Request, reply) =>
    sendScenario(reply, shownBy(request).byHand.toScenario()),
  );
  server.get('/api/ended', () => ({ canSave: board.endedByHand !== undefined }));
  server.get('/api/ended/scenario', (_request, reply) => {
    if (board.endedByHand === undefined) throw new HttpError(404, 'No fault has been injected by hand.');
    return sendScenario(reply, board.endedByHand);
  });
  // The list can be long, so it is sent only if it differs from the revision that the page has.
  server.get('/api/systems/:id/events', (request: Request) => {
    const shown = find(request);
    // A page goes on asking for a moment after its run has ended.
    if (!shown) return null;
    const { book, ownLosses, startMs } = shown.live;
    const revision = [startMs, book === ownLosses, book.revision].join();
    return request.query.revision === revision ? null : { ...eventListOf(book), revision };
  });
  server.get('/api/systems/:id/trace', (request: Request) =>
    lookUp(shownBy(request).live, String(request.query.key), settings),
  );
}

function pastRoutes(server: FastifyInstance, { pastRuns }: Board): void {
  const reportAt = (id = '') => pastRuns.reportOf(id);
  server.get('/api/runs', () => pastRuns.list());
  server.get('/api/runs/:id', ({ params }: Request) => runViewOf(reportAt(params.id)));
  server.get('/api/runs/:id/events', async ({ params }: Request) => {
    const [report, collector] = [reportAt(params.id), new EventCollector()];
    await readLifecycles(report.recording, (line) => collector.take(line));
    return collector.listFor(report);
  });
  server.get('/api/runs/:id/trace', async ({ params, query }: Request) =>
    traceViewOf(await traceOf(reportAt(params.id).recording, String(query.key))),
  );
  server.get('/api/runs/:id/since/:other', ({ params }: Request) =>
    compare(reportAt(params.other), reportAt(params.id)),
  );
}

export function consoleServer(options: ConsoleOptions): FastifyInstance {
  const server = guardedServer(options.settings);
  const page = Buffer.from(pageOf());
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
  editorRoutes(server, options);
  return server;
}
