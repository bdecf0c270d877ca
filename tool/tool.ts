import { nowMs } from '../base/clock.js';
import { InputError } from '../base/errors.js';
import { listen } from '../runtime/http-server.js';
import { createLog } from '../runtime/log.js';
import { outboundMessage, Outbox } from '../rabbitmq/client/outbox.js';
import { settingMs, type Settings } from '../runtime/settings.js';
import { splitBy } from '../schemas/partition.js';
import { exchanges, routingKey } from '../schemas/routing.js';
import { httpServer } from './api/server.js';
import { avroTypeName } from '../schemas/model/names.js';
import { IngestService } from './ingest/ingest-service.js';
import { readMetamodelFiles } from './model/metamodels/files.js';
import { MetamodelFolder } from './model/metamodels/folder.js';
import { Conflict, Metamodels } from './model/metamodels/metamodels.js';
import { Metrics } from './metrics/metrics.js';
import type { StatedSystem } from './model/stated-system.js';
import { Systems } from './model/systems.js';

export interface RunningTool {
  url: string;
  /** This signal is aborted, with the reason, if the Tool cannot go on. */
  failure: AbortSignal;
  stop(): Promise<void>;
}

/**
 * The Tool sends no AMQP heartbeat while it judges, and the broker drops it after two that are missed. After a take-over,
 * all open lifecycles fall silent at the same instant.
 */
const maxJudgedAtOnce = 500;

/** A Tool that was started for a run stores no metamodels on disk, and has only those of the run's scenario. */
function metamodelsFor({ run, dataDir }: Settings, files: readonly string[]): Metamodels {
  const metamodels = new Metamodels(run === '' ? new MetamodelFolder(dataDir) : undefined);
  for (const path of files) {
    try {
      for (const file of readMetamodelFiles(path)) metamodels.addGiven(file);
    } catch (error) {
      throw error instanceof Conflict
        ? new InputError([`${path}: ${error.message}`, ...error.details].join('\n'))
        : error;
    }
  }
  return metamodels;
}

/**
 * Starts the Tool, the service that monitors systems. It consumes the observations, heartbeats and mutations that
 * adapters send, and keeps a live model of each system (`Systems`). It publishes each change of a model, and serves the
 * models and their metrics over HTTP.
 *
 * This function only wires the parts together. `IngestService` feeds the models from the broker and stores their state
 * there, and `httpServer` reads them. For example, a worker's first heartbeat adds a `Machine` element to its system's
 * model. That goes out on `eventsim.changes`, and `eventsim_instances` rises by one.
 */
export async function startTool(
  settings: Settings,
  stated: readonly StatedSystem[] = [],
  metamodelFiles: readonly string[] = [],
): Promise<RunningTool> {
  const log = createLog('tool', settings.logLevel);
  const outbox = new Outbox(settings.maxPendingBytes);
  const metrics: Metrics = new Metrics(
    // During a replay the counts are incomplete. Prometheus would take the fall for a restart, and count every old loss
    // again.
    () => (ingest.isReplaying ? [] : systems.current),
    () => ingest,
    settings.partition,
  );
  const systems: Systems = new Systems(
    {
      intervalMs: settingMs(settings.heartbeatInterval),
      tolerance: settings.heartbeatTolerance,
      retentionMs: settingMs(settings.retention),
      // A process that has died is missed only after this long. Until then, what it never reported would look lost.
      leastSilenceMs: settingMs(settings.heartbeatInterval) * settings.heartbeatTolerance,
      maxOpen: settings.maxOpenLifecycles,
      maxJudgedAtOnce,
      history: {
        lifecycles: settings.maxKeptLifecycles,
        ordinary: Math.ceil(settings.maxKeptLifecycles / 10),
        ageMs: settingMs(settings.keptFor),
      },
      own: { partition: settings.partition, ...splitBy(settings) },
    },
    {
      changed(change) {
        if (ingest.isReplaying || settings.partition > 1) return;
        const key = routingKey(change, `${avroTypeName(change.class)}.${change.op}`);
        outbox.send(outboundMessage(exchanges.changes, key, 'Change', { timeMs: nowMs(), ...change }));
      },
      announced: (model, news) => ingest.isReplaying || ingest.otherPartitions.announce(model, news),
      expired: (count) => metrics.expiries.inc(ingest.isReplaying || settings.partition > 1 ? 0 : count),
    },
    stated,
    metamodelsFor(settings, metamodelFiles),
  );
  const failure = new AbortController();
  const ingest: IngestService = new IngestService({
    settings,
    systems,
    metrics,
    outbox,
    log,
    onFatal: (error) => failure.abort(error),
  });

  const server = await httpServer({ systems, metrics, ingest, settings });
  const url = await listen(server, settings);
  try {
    await ingest.start();
  } catch (error) {
    await server.close();
    throw error;
  }
  log.info({ url }, 'the Tool is ready');

  return {
    url,
    failure: failure.signal,
    async stop() {
      await Promise.all([ingest.stop(), server.close()]);
    },
  };
}
