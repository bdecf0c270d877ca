import { nowMs } from '../runtime/clock.js';
import { QueueDepths } from '../runtime/constraints/queue-depths.js';
import { InputError, messageOf } from '../runtime/errors.js';
import { Inspector } from '../runtime/inspector.js';
import { Link } from '../runtime/link.js';
import { createLog } from '../runtime/log.js';
import { letter, Outbox } from '../runtime/outbox.js';
import { settingMs, type Settings } from '../runtime/settings.js';
import { exchanges, routingKey } from '../schemas/routing.js';
import { httpServer } from './http.js';
import { consumeIntake } from './intake.js';
import { Metrics } from './metrics.js';
import { type StatedConstraints, Systems } from './systems.js';

export interface RunningTool {
  url: string;
  stop(): Promise<void>;
}

const tickMs = 200;
const ticksPerLook = 5;

export async function startTool(
  settings: Settings,
  constraints: readonly StatedConstraints[] = [],
): Promise<RunningTool> {
  const log = createLog('tool', settings.logLevel);
  const outbox = new Outbox(settings.maxPendingBytes);
  const metrics: Metrics = new Metrics(() => systems.all);
  const systems = new Systems(
    {
      intervalMs: settingMs(settings.heartbeatInterval),
      tolerance: settings.heartbeatTolerance,
      retentionMs: settingMs(settings.retention),
      maxOpen: settings.maxOpenLifecycles,
    },
    {
      changed(change) {
        const key = routingKey(change, `${change.class}.${change.op}`);
        outbox.send(letter(exchanges.changes, key, 'Change', { ...change, timeMs: nowMs() }));
      },
      observed: (scope, rows) => metrics.observe(scope, rows),
      expired: (count) => metrics.expiries.inc(count),
    },
    constraints,
  );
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
        take: (message) => systems.take(message, nowMs()),
        onDeadLetter(problem, key) {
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

  const server = httpServer({ models: () => systems.all, registry: metrics.registry, isConnected });
  const url = await server.listen({ host: settings.host, port: settings.port }).catch((error: unknown) => {
    throw new InputError(`The Tool cannot listen: ${messageOf(error)}. Choose another port with --port.`);
  });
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
