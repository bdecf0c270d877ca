import fastify, { type FastifyInstance } from 'fastify';
import type { Registry } from 'prom-client';
import type { SystemModel } from './system-model.js';

export interface HttpSources {
  models: () => readonly SystemModel[];
  registry: Registry;
  isConnected: () => boolean;
}

function parseState(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

function describe(model: SystemModel): object {
  const { system, systemVersion, run } = model.scope;
  return {
    name: system,
    version: systemVersion,
    run,
    components: model.elementsOf('Component'),
    instances: model
      .elementsOf('Instance')
      .map(({ state, ...rest }) => ({ ...rest, state: parseState(state) })),
    channels: model.elementsOf('Channel'),
    constraints: model.constraints.trackers.map(({ constraint, current, violationCount, error = null }) => ({
      ...constraint,
      violation: current ? { sinceMs: current.fromMs, observed: current.observed } : null,
      violations: violationCount,
      error,
    })),
    lifecycles: model.tally(),
    missingObservations: model.ledger.missing,
  };
}

export function httpServer({ models, registry, isConnected }: HttpSources): FastifyInstance {
  const server = fastify({ requestTimeout: 30_000, forceCloseConnections: true });
  server.get('/healthz', (_request, reply) =>
    isConnected() ? reply.send({ status: 'ok' }) : reply.code(503).send({ status: 'no broker connection' }),
  );
  server.get('/metrics', async (_request, reply) =>
    reply.type(registry.contentType).send(await registry.metrics()),
  );
  server.get('/snapshot', () => ({ systems: models().map(describe) }));
  return server;
}
