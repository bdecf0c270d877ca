import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { until } from '../../../base/clock.js';
import { InputError } from '../../../base/errors.js';
import { endOfLog, logSizeOf, watchFor } from '../processes/log-file.js';
import { describeExit, type Supervised, type Supervisor } from '../processes/supervisor.js';
import { enabledPlugins, type OwnBroker, ownBroker } from './broker.js';
import type { Installation } from './installation.js';

const host = '127.0.0.1';
const startTimeoutMs = 120_000;
const shutDownTimeoutMs = 60_000;
const loopbackOnly = '-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}';
// Erlang's schedulers spin while they wait, which takes the CPU from the application under test.
const noSpinning = '+sbwt none +sbwtdcpu none +sbwtdio none';

// RabbitMQ 4.3 denies these unless asked. pika declares transient queues by default, and Celery uses both.
// A broker that has no such setting ignores it.
const clientDefaults =
  '{permit_deprecated_features, #{transient_nonexcl_queues => true, global_qos => true}}';

async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, host));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

/** For a member of a cluster, or a node with TLS or more plug-ins. */
export interface NodeOptions {
  cookie?: string;
  plugins?: readonly string[];
  env?: Record<string, string>;
  /** Settings of the rabbit application, as Erlang terms. */
  settings?: string[];
}

/** A node that listens on loopback and keeps everything in a temporary folder, beside any other RabbitMQ. */
export async function startPrivateNode(...how: Parameters<typeof startOnFreePorts>): Promise<OwnBroker> {
  // A node takes seconds to bind its ports, and another program may take one of them meanwhile.
  return startOnFreePorts(...how).catch((error: unknown) => {
    if (/could_not_start_listener|eaddrinuse/.test(String(error))) return startOnFreePorts(...how);
    throw error;
  });
}

async function startOnFreePorts(
  installation: Installation,
  supervisor: Supervisor,
  signal: AbortSignal,
  variation: NodeOptions = {},
): Promise<OwnBroker> {
  const { plugins = [] } = variation;
  const folder = supervisor.temporaryFolder();
  const [amqpPort = 0, httpPort = 0, distributionPort = 0, epmdPort = 0] = await freePorts(4);
  const file = (name: string, lines: string[]): string => {
    writeFileSync(join(folder, name), lines.join('\n'), { mode: 0o400 });
    return join(folder, name);
  };
  file('.erlang.cookie', [variation.cookie ?? randomBytes(16).toString('hex')]);
  const env = {
    PATH: installation.path,
    HOME: folder,
    LANG: 'C.UTF-8',
    ERL_EPMD_ADDRESS: host,
    ERL_EPMD_PORT: String(epmdPort),
    RABBITMQ_NODENAME: 'eventsim@localhost',
    RABBITMQ_DIST_PORT: String(distributionPort),
    RABBITMQ_CONF_ENV_FILE: file('env.conf', []),
    // In Erlang's own notation: for a rabbitmq.conf, the node would spend seconds loading every plug-in's schema.
    RABBITMQ_CONFIG_FILE: file('rabbitmq.config', [
      `[{rabbit, [${[`{tcp_listeners, [{"${host}", ${amqpPort}}]}`, clientDefaults, ...(variation.settings ?? [])].join(', ')}]},`,
      ` {rabbitmq_management, [{tcp_config, [{ip, "${host}"}, {port, ${httpPort}}]}]},`,
      ' {rabbitmq_management_agent, [{disable_metrics_collector, true}]}].',
    ]),
    RABBITMQ_ADVANCED_CONFIG_FILE: join(folder, 'advanced.config'),
    RABBITMQ_ENABLED_PLUGINS_FILE: file('enabled_plugins', [enabledPlugins(plugins)]),
    RABBITMQ_MNESIA_BASE: join(folder, 'data'),
    RABBITMQ_LOG_BASE: join(folder, 'log'),
    RABBITMQ_PID_FILE: join(folder, 'pid'),
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: `${loopbackOnly} ${noSpinning}`,
    RABBITMQ_CTL_ERL_ARGS: loopbackOnly,
    ...variation.env,
  };
  const log = join(folder, 'output.log');
  // Its data is thrown away, so there is nothing to shut down gently for.
  const common = { cwd: folder, env, log, graceMs: 0 };
  const epmd = supervisor.spawn({
    ...common,
    command: installation.epmd,
    args: ['-address', host, '-port', String(epmdPort)],
  });
  let server: Supervised | undefined;
  const stop = async (): Promise<void> => {
    await Promise.all([server?.stop(), epmd.stop()]);
  };

  async function start(): Promise<void> {
    const hasStarted = watchFor('completed with', log, logSizeOf(log));
    const own = (server = supervisor.spawn({ ...common, command: installation.server, args: [] }));
    const inTime = await until(() => own.exit !== undefined || hasStarted(), {
      timeoutMs: startTimeoutMs,
      signal,
    });
    if (!own.exit && inTime) return;
    const what = own.exit ? describeExit(own.exit) : `did not start within ${startTimeoutMs / 1000} s`;
    await stop();
    throw new InputError(
      `RabbitMQ (${installation.server}) ${what}. Name another with --broker. ${endOfLog(log)}`,
    );
  }

  async function takeDown(how: 'stop' | 'kill'): Promise<() => Promise<void>> {
    if (how === 'stop') {
      // To the node alone: its helper processes must outlive it.
      process.kill(Number(readFileSync(env.RABBITMQ_PID_FILE, 'utf8')), 'SIGTERM');
      await until(() => server?.exit !== undefined, { timeoutMs: shutDownTimeoutMs, signal });
    }
    await server?.stop();
    return start;
  }

  await start();
  return ownBroker({ host, amqpPort, httpPort, plugins }, `a private RabbitMQ on ${host}:${amqpPort}`, {
    stop,
    takeDown,
  });
}
