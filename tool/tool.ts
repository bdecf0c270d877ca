import { nowMs } from '../runtime/clock.js';
import { QueueDepths } from '../runtime/constraints/queue-depths.js';
import { InputError } from '../schemas/errors.js';
import { listen } from '../runtime/http-server.js';
import { Inspector } from '../runtime/inspector.js';
import { Link } from '../runtime/link.js';
import { createLog } from '../runtime/log.js';
import { letter, Outbox } from '../runtime/outbox.js';
import { settingMs, type Settings } from '../runtime/settings.js';
import { exchanges, routingKey } from '../schemas/routing.js';
import { httpServer } from './api/server.js';
import { avroTypeName } from '../schemas/model/names.js';
import { Dispatch } from './dispatch.js';
import { readMetamodelFiles } from './metamodels/files.js';
import { MetamodelFolder } from './metamodels/folder.js';
import { Conflict, Metamodels } from './metamodels/metamodels.js';
import { consumeIntake } from './intake.js';
import { Metrics } from './metrics.js';
import { type StatedConstraints, Systems } from './systems.js';

export interface RunningTool {
  url: string;
  stop(): Promise<void>;
}

const tickMs = 200;
const ticksPerLook = 5;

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
    () => systems.all,
    () => isConnected(),
  );
  const systems = new Systems(
    {
      intervalMs: settingMs(settings.heartbeatInterval),
      tolerance: settings.heartbeatTolerance,
      retentionMs: settingMs(settings.retention),
      maxOpen: settings.maxOpenLifecycles,
    },
    {
      changed(change) {
        const key = routingKey(change, `${avroTypeName(change.class)}.${change.op}`);
        outbox.send(letter(exchanges.changes, key, 'Change', { ...change, timeMs: nowMs() }));
      },
      expired: (count) => metrics.expiries.inc(count),
    },
    constraints,
    metamodelsFor(settings, metamodelFiles),
  );
  const dispatch = new Dispatch(settings.run, systems, metrics, outbox);
  const inspector = new Inspector(settings.upstreamUrl || settings.brokerUrl);
  const depths = new QueueDepths(inspector);
  let checkFromMs = Infinity;

  const link = new Link({
    url: settings.brokerUrl,
    name: 'eventsim tool',
    setup: (channel) =>
      consumeIntake(channel, {
        only: settings.run === '' ? undefined : settings,
        maxMessageBytes: settings.maxMessageBytes,
        take: (message, sender) => dispatch.take(message, sender, nowMs()),
        onDeadLetter(problem, key, sender) {
          dispatch.tell(sender, {
            refusal: `The message is ${problem.reason}: ${problem.detail}.`,
            changed: 0,
          });
          metrics.deadLetters.inc({ reason: problem.reason });
          log.warn({ ...problem, routingKey: key }, 'dead-lettered a message');
        },
      }),
    onUp(channel) {
      outbox.use(channel);
      for (const model of systems.all) model.liveness.forgive(nowMs());
      // Until every live instance has had its turn to be heard, it would count as missing.
      checkFromMs = nowMs() + settingMs(settings.heartbeatInterval) * settings.heartbeatTolerance;
    },
    onDown(reason) {
      outbox.use(undefined);
      log.warn({ reason }, 'no broker connection; trying again');
    },
  });
  const isConnected = (): boolean => link.channel !== undefined;

  const server = await httpServer({ systems, metrics, isConnected, settings });
  const url = await listen(server, settings);
  try {
    await link.open();
  } catch (error) {
    await server.close();
    throw error;
  }
  let ticks = 0;
  const ticker = setInterval(() => {
    if (!isConnected()) return;
    systems.tick(nowMs());
    if (ticks++ % ticksPerLook === 0)
      void depths.refresh(systems.all.flatMap((model) => model.constraints.queues));
    if (nowMs() >= checkFromMs) systems.check(depths.latest, nowMs());
  }, tickMs);
  log.info({ url }, 'the Tool is ready');

  return {
    url,
    async stop() {
      clearInterval(ticker);
      await Promise.all([link.close(), inspector.close(), server.close()]);
    },
  };
}
