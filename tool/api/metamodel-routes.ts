import { z } from 'zod';
import { diagramOf, mermaidOf } from '../../codegen/diagram.js';
import { packageOf } from '../../codegen/outputs.js';
import { HttpError } from '../../runtime/http-server.js';
import { Metamodel } from '../../schemas/model/metamodel.js';
import { Conflict, type Version } from '../model/metamodels/metamodels.js';
import type { Systems } from '../model/systems.js';
import { padded } from '../model/cursors.js';
import { responses, type Api, errorShape, flag, paginate, pageShape, paging } from './shapes.js';

const summaryShape = z.object({
  name: z.string(),
  version: z.int(),
  description: z.string().nullable(),
  fingerprint: z.string(),
});
const pictureShape = { diagram: z.unknown().describe('`boxes` and `edges`'), mermaid: z.string() };
const sentences = z.array(z.string());
const verdictShape = summaryShape.extend({
  isNew: z.boolean(),
  warnings: sentences.describe('What the file has, and we leave out'),
  breaks: sentences.describe('Why it could not read what earlier versions wrote'),
  oldReaders: sentences.describe('Why the version before could not read what it writes'),
  ...pictureShape,
});

const summaryOf = ({
  descriptor: { name, version, description },
  fingerprint,
}: Metamodel): z.output<typeof summaryShape> => ({
  name,
  version,
  description: description ?? null,
  fingerprint,
});

function pictureOf({ descriptor }: Metamodel): { diagram: unknown; mermaid: string } {
  const diagram = diagramOf(descriptor);
  return { diagram, mermaid: mermaidOf(diagram) };
}

function orConflict<Result>(act: () => Result): Result {
  try {
    return act();
  } catch (error) {
    throw error instanceof Conflict ? new HttpError(409, error.message, error.details) : error;
  }
}

export function metamodelRoutes(api: Api, systems: Pick<Systems, 'metamodels' | 'all'>): void {
  const { metamodels } = systems;
  const named = z.object({ name: z.string() });
  const params = named.extend({ version: z.string().describe('A number, or `latest`') });
  const listing = { querystring: z.strictObject(paging), response: responses(pageShape(summaryShape)) };

  function versionsAt({ name, version }: { name: string; version?: string }): [Version, ...Version[]] {
    const all = metamodels.versionsOf(name);
    const [first, ...rest] =
      version === 'latest'
        ? all.slice(-1)
        : all.filter(
            ({ metamodel }) => version === undefined || String(metamodel.descriptor.version) === version,
          );
    if (!first)
      throw new HttpError(404, `There is no metamodel ${[name, version].filter(Boolean).join('@')}.`);
    return [first, ...rest];
  }
  const list = (versions: readonly Version[], query: z.output<typeof listing.querystring>) =>
    paginate(
      versions.map(({ metamodel }) => summaryOf(metamodel)),
      ({ name, version }) => `${name}!${padded(version)}`,
      query,
    );
  function remove(versions: readonly Version[]): { removed: string[] } {
    orConflict(() =>
      metamodels.remove(
        versions,
        systems.all.flatMap(({ snapshot }) => [...snapshot.counts.keys()]),
      ),
    );
    return { removed: versions.map(({ metamodel }) => metamodel.label) };
  }
  const removal = responses(z.object({ removed: sentences }));

  api.get(
    '/metamodels',
    { schema: { summary: 'Every version of every metamodel', ...listing } },
    ({ query }) => list(metamodels.all, query),
  );

  api.post(
    '/metamodels',
    {
      schema: {
        summary: 'Stores a metamodel, or a new version of one',
        consumes: ['application/yaml', 'application/xml'],
        body: z.string({ error: 'Send the YAML or Ecore file as the body.' }),
        querystring: z.strictObject({
          force: flag.describe('Store it even if it breaks'),
          dryRun: flag.describe('Only check it'),
          version: z.coerce.number().int().min(1).max(999_999).optional().describe('For Ecore'),
        }),
        response: { ...responses(verdictShape), 201: verdictShape },
      },
    },
    ({ body: source, query }, reply) => {
      const { descriptor, warnings } = metamodels.parse(source, 'metamodel', query.version);
      const metamodel = new Metamodel(descriptor);
      const isNew = orConflict(() =>
        metamodels.add({ source, descriptor }, { force: query.force, isTrial: query.dryRun }),
      );
      reply.code(isNew && !query.dryRun ? 201 : 200);
      return {
        ...summaryOf(metamodel),
        isNew,
        warnings,
        ...metamodels.compatibilityOf(metamodel),
        ...pictureOf(metamodel),
      };
    },
  );

  api.get(
    '/metamodels/:name',
    { schema: { summary: 'The versions of a metamodel', params: named, ...listing } },
    (request) => list(versionsAt(request.params), request.query),
  );
  api.delete(
    '/metamodels/:name',
    { schema: { summary: 'Removes all its versions', params: named, response: removal } },
    (request) => remove(versionsAt(request.params)),
  );

  const wholeShape = summaryShape.extend({
    source: z.string(),
    descriptor: z.unknown(),
    schemas: z
      .record(z.string(), z.unknown())
      .describe('The Avro schema of each class that can have elements'),
    ...pictureShape,
  });
  api.get(
    '/metamodels/:name/:version',
    { schema: { summary: 'One version', params, response: responses(wholeShape) } },
    (request) => {
      const [{ metamodel, source }] = versionsAt(request.params);
      const schemas = Object.fromEntries(metamodel.concrete.map(({ name, schema }) => [name, schema]));
      return {
        ...summaryOf(metamodel),
        source,
        descriptor: metamodel.descriptor,
        schemas,
        ...pictureOf(metamodel),
      };
    },
  );
  api.delete(
    '/metamodels/:name/:version',
    { schema: { summary: 'Removes one version', params, response: removal } },
    (request) => remove(versionsAt(request.params)),
  );

  api.get(
    '/metamodels/:name/:version/package',
    {
      schema: {
        summary: 'Its generated code, as an npm tarball',
        params,
        response: { 200: z.unknown().describe('application/gzip'), '4xx': errorShape },
      },
    },
    (request, reply) => {
      const { name, bytes } = packageOf(versionsAt(request.params)[0].metamodel);
      return reply
        .type('application/gzip')
        .header('content-disposition', `attachment; filename="${name}"`)
        .send(bytes);
    },
  );
}
