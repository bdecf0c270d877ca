import { validatorCompiler, type ZodTypeProvider } from 'fastify-type-provider-zod';
import { guardedServer } from '../../runtime/http-server.js';
import { jsonOf } from '../../schemas/model/values.js';
import { readMetamodelFiles } from '../model/metamodels/files.js';
import { MetamodelFolder } from '../model/metamodels/folder.js';
import { Metamodels } from '../model/metamodels/metamodels.js';
import { metamodelRoutes } from './metamodel-routes.js';

/**
 * Answers one request of the Tool's API for metamodels from a data folder, with no Tool and no broker. The folder is
 * read for each request, since several consoles may share it. The metamodels in `files` are listed too, but not stored.
 * One of those hides a stored one with the same name and version, since it is the one that the system uses.
 */
export async function askFolder(
  dataDir: string,
  { method, url, body }: { method: 'GET' | 'POST'; url: string; body?: string | undefined },
  files: readonly string[],
): Promise<Response> {
  const folder = new MetamodelFolder(dataDir);
  const metamodels = new Metamodels({
    readAll: () => [...folder.readAll(), ...files.flatMap((file) => readMetamodelFiles(file))],
    write: (kept) => folder.write(kept),
    remove: (descriptor) => folder.remove(descriptor),
  });
  const server = guardedServer({ host: '127.0.0.1', port: 0, token: '', allowedHosts: '' });
  server.setValidatorCompiler(validatorCompiler);
  server.setSerializerCompiler(() => jsonOf);
  metamodelRoutes(server.withTypeProvider<ZodTypeProvider>(), { metamodels, all: [] });
  const answer = await server.inject({
    method,
    url: `/${url}`,
    body,
    headers: { 'content-type': 'text/plain' },
  });
  await server.close();
  const headers = Object.entries(answer.headers).map(([name, value]): [string, string] => [
    name,
    String(value),
  ]);
  return new Response(answer.rawPayload, { status: answer.statusCode, headers });
}
