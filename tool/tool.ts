import { nowMs } from '../base/clock.js';
import { InputError } from '../base/errors.js';
import { listen } from '../runtime/http-server.js';
import { createLog } from '../runtime/log.js';
import { outboundMessage, Outbox } from '../rabbitmq/client/outbox.js';
import { settingMs, type Settings } from '../runtime/settings.js';
import { exchanges, routingKey } from '../schemas/routing.js';
import { httpServer } from './api/server.js';
import { avroTypeName } from '../schemas/model/names.js';
import { IngestService } from './ingest/ingest-service.js';
import { readMetamodelFiles } from './model/metamodels/files.js';
import { MetamodelFolder } from './model/metamodels/folder.js';
import { Conflict, Metamodels } from './model/metamodels/metamodels.js';
import { Metrics } from './metrics/metrics.js';
import { type StatedConstraints, Systems } from './model/systems.js';

export interface RunningTool {
  url: string;
  /** Aborted, with the reason, if it cannot go on. */
  failure: AbortSignal;
  stop(): Promise<void>;
}

/** A run's Tool stores none, and has only those of its scenario. */
function metamodelsFor({ run, dataDir }: Settings, files: readonly string[]): Metamodels {
  const metamodels = new Metamodels(run === '' ? new MetamodelFolder(dataDir) : undefined);
  for (const path of files) {
    try {
      for (const { source, descriptor } of readMetamodelFiles(path)) metamodels.add({ source, descriptor });
    } catch (error) {
      throw error instanceof Conflict
        ? new InputError([`${path}: ${error.message}`, ...error.details].join('\n'))
        : error;
    }
  }
  return metamodels;
}

export async function startTool(
  settings: Settings,
  constraints: readonly StatedConstraints[] = [],
  metamodelFiles: readonly string[] = [],
): Promise<RunningTool> {
  const log = createLog('tool', settings.logLevel);
  const outbox = new Outbox(settings.maxPendingBytes);
  const metrics: Metrics = new Metrics(
    // Prometheus takes a counter that falls for a new one, and would count every old loss again.
    () => (duty.isReplaying ? [] : systems.all),
    () => duty.isConnected,
  );
  const systems: Systems = new Systems(
    {
      intervalMs: settingMs(settings.heartbeatInterval),
      tolerance: settings.heartbeatTolerance,
      retentionMs: settingMs(settings.retention),
      maxOpen: settings.maxOpenLifecycles,
      own: { partition: settings.partition, partitions: settings.partitions },
    },
    {
      changed(change) {
        if (duty.isReplaying || settings.partition > 1) return;
        const key = routingKey(change, `${avroTypeName(change.class)}.${change.op}`);
        outbox.send(outboundMessage(exchanges.changes, key, 'Change', { ...change, timeMs: nowMs() }));
      },
      expired: (count) => metrics.expiries.inc(duty.isReplaying || settings.partition > 1 ? 0 : count),
    },
    constraints,
    metamodelsFor(settings, metamodelFiles),
  );
  const failure = new AbortController();
  const duty: IngestService = new IngestService({
    settings,
    systems,
    metrics,
    outbox,
    log,
    onFatal: (error) => failure.abort(error),
  });

  const server = await httpServer({ systems, metrics, duty, settings });
  const url = await listen(server, settings);
  try {
    await duty.start();
  } catch (error) {
    await server.close();
    throw error;
  }
  log.info({ url }, 'the Tool is ready');

  return {
    url,
    failure: failure.signal,
    async stop() {
      await Promise.all([duty.stop(), server.close()]);
    },
  };
}
