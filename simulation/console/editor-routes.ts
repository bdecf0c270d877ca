import { resolve } from 'node:path';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { HttpError } from '../../runtime/http-server.js';
import type { Board } from './board.js';
import { askTool, type ToolRequest } from './tool-requests.js';

export interface EditorOptions {
  settings: { toolUrl: string; token: string };
  board: Board;
  /** Where metamodels are kept if there is no `--tool`. */
  localStore: {
    folder: string;
    /** Answers as the Tool's API would. It also lists the metamodels in `files`. */
    ask(request: ToolRequest, files: readonly string[]): Promise<Response>;
  };
}

function requestOf({ method, url, body }: FastifyRequest): ToolRequest {
  const { pathname, search } = new URL(url.slice('/api'.length), 'http://console');
  if (!/^\/metamodels(\/|$)/.test(pathname)) throw new HttpError(404, 'There is no such metamodel.');
  return {
    method: method === 'POST' ? method : 'GET',
    url: pathname.slice(1) + search,
    body: body as string | undefined,
  };
}

/** The routes of the metamodel editor. They lead to the Tool of `--tool`, or else to a folder. */
export function editorRoutes(server: FastifyInstance, { settings, board, localStore }: EditorOptions): void {
  const testbeds = () => [...board.shown.values()].map(({ live }) => live.activeRun.testbed);
  function ask(request: ToolRequest): Promise<Response> {
    if (settings.toolUrl) return askTool(settings.toolUrl, settings.token, request);
    const files = testbeds().flatMap(({ scenario: { folder, system } }) =>
      system.metamodels.map((file) => resolve(folder, file)),
    );
    return localStore.ask(request, files);
  }
  /** A run's own Tool forgets a metamodel when the run ends. Until then it applies the constraints. */
  async function tellOwnTool(request: ToolRequest): Promise<string[]> {
    const address = testbeds().find(({ system }) => system.toolUrl)?.system.toolUrl;
    if (settings.toolUrl || address === undefined) return [];
    const { error } = await askTool(address, settings.token, request).then(
      (response) => response.json() as Promise<{ error?: Error }>,
      (failure: Error) => ({ error: failure }),
    );
    return error ? [`The running system does not use it. ${error.message}`] : [];
  }

  server.get('/api/metamodels*', async (request, reply) => {
    const response = await ask(requestOf(request));
    for (const name of ['content-type', 'content-disposition'])
      if (response.headers.has(name)) reply.header(name, response.headers.get(name));
    return reply.code(response.status).send(Buffer.from(await response.arrayBuffer()));
  });
  // The editor has each draft validated as it is typed. A mistake in a draft is an expected answer, so it is sent with
  // status 200.
  server.post('/api/metamodels', async (request) => {
    const response = await ask(requestOf(request));
    const answer = (await response.json()) as object;
    if (response.status !== 201) return answer;
    const place = settings.toolUrl ? 'the Tool' : localStore.folder;
    return { ...answer, place, remarks: await tellOwnTool(requestOf(request)) };
  });
}
