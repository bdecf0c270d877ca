import { randomBytes, randomInt } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer, type Server } from 'node:net';
import { join } from 'node:path';
import { until } from '../../../base/clock.js';
import { InputError } from '../../../base/errors.js';
import { logFromFirst, logSizeOf, watchFor } from '../processes/log-file.js';
import type { ProcessSpec } from '../processes/supervisor-protocol.js';
import { describeExit, type Supervised, type Supervisor } from '../processes/supervisor.js';
import { enabledPlugins } from './plugins.js';
import type { Installation } from './installation.js';

export const host = '127.0.0.1';
const startTimeoutMs = 120_000;
const shutDownTimeoutMs = 60_000;
const loopbackOnly = '-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}';
// Erlang's schedulers spin while they wait, which takes the CPU from the application under test.
const noSpinning = '+sbwt none +sbwtdcpu none +sbwtdio none';

// RabbitMQ 4.3 denies these unless asked. pika declares transient queues by default, and Celery uses both.
// A broker that has no such setting ignores it.
const clientDefaults =
  '{permit_deprecated_features, #{transient_nonexcl_queues => true, global_qos => true}}';

export interface NodePorts {
  amqpPort: number;
  httpPort: number;
  /** The port for the other nodes of a cluster. */
  distributionPort: number;
  epmdPort: number;
}

/**
 * The system gives out ports above these for outgoing connections. Such a connection could take the port of a node that
 * is down, and the node could not start again.
 */
const nodePorts = { from: 11_000, to: 30_000 };

async function listenOnFreePort(triesLeft = 100): Promise<Server> {
  const server = createServer().listen(randomInt(nodePorts.from, nodePorts.to), host);
  return once(server, 'listening').then(
    () => server,
    (error: unknown) => (triesLeft > 0 ? listenOnFreePort(triesLeft - 1) : Promise.reject(error)),
  );
}

/** Finds the ports for so many nodes. */
export async function freePorts(nodes: number): Promise<NodePorts[]> {
  const servers = await Promise.all(Array.from({ length: 4 * nodes }, () => listenOnFreePort()));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return Array.from({ length: nodes }, () => {
    const [amqpPort = 0, httpPort = 0, distributionPort = 0, epmdPort = 0] = ports.splice(0, 4);
    return { amqpPort, httpPort, distributionPort, epmdPort };
  });
}

/** A node takes seconds to bind its ports, and another program may take one of them meanwhile. */
export const againIfPortIsTaken = <Started>(start: () => Promise<Started>): Promise<Started> =>
  start().catch((error: unknown) => {
    if (/could_not_start_listener|eaddrinuse|dist_port_already_used|distribution port/.test(String(error)))
      return start();
    throw error;
  });

/** For a member of a cluster, or a node with TLS or more plug-ins. */
export interface NodeOptions {
  /** What an error calls it. */
  title?: string;
  cookie?: string;
  plugins?: readonly string[];
  env?: Record<string, string>;
  /** Settings of the rabbit application, as Erlang terms. */
  settings?: string[];
  /** The keys and values of a rabbitmq.conf. */
  conf?: Record<string, string>;
  /** Further arguments for `erl`, which runs in the node's folder. */
  erlangArguments?: string;
}

/** A node that listens on loopback and keeps everything in a temporary folder, beside any other RabbitMQ. */
export class PrivateNode {
  readonly ports: NodePorts;
  readonly folder: string;
  readonly #title: string;
  readonly #supervisor: Supervisor;
  readonly #signal: AbortSignal;
  readonly #spec: ProcessSpec;
  readonly #epmd: Supervised;
  #server: Supervised | undefined;

  /** Starts the node's own epmd, and not yet the node. */
  constructor(
    installation: Installation,
    supervisor: Supervisor,
    signal: AbortSignal,
    ports: NodePorts,
    options: NodeOptions,
  ) {
    this.ports = ports;
    this.folder = supervisor.temporaryFolder();
    this.#title = `${options.title ?? 'RabbitMQ'} (${installation.server})`;
    this.#supervisor = supervisor;
    this.#signal = signal;
    const env = { PATH: installation.path, ...this.#configure(options), ...options.env };
    // Its data is thrown away, so there is nothing to shut down gently for.
    const common = { cwd: this.folder, env, log: join(this.folder, 'output.log'), graceMs: 0 };
    this.#spec = { ...common, command: installation.server, args: [] };
    const args = ['-address', host, '-port', String(ports.epmdPort)];
    this.#epmd = supervisor.spawn({ ...common, command: installation.epmd, args });
  }

  get isRunning(): boolean {
    return this.#server !== undefined && this.#server.exit === undefined;
  }

  /** Starts it, or starts it again with its data. If that fails, the error quotes what it printed. */
  async start(): Promise<void> {
    const [signal, { log }] = [this.#signal, this.#spec];
    signal.throwIfAborted();
    const offset = logSizeOf(log);
    const hasStarted = watchFor('completed with', log, offset);
    const server = (this.#server = this.#supervisor.spawn(this.#spec));
    const inTime = await until(() => !this.isRunning || hasStarted(), { timeoutMs: startTimeoutMs, signal });
    if (!server.exit && inTime) return;
    const what = server.exit ? describeExit(server.exit) : `did not start within ${startTimeoutMs / 1000} s`;
    await server.stop();
    throw new InputError(`${this.#title} ${what}. ${logFromFirst(/error|BOOT FAILED/i, log, offset)}`);
  }

  async takeDown(how: 'stop' | 'kill'): Promise<void> {
    if (how === 'stop' && this.isRunning) {
      // To the node alone: its helper processes must outlive it.
      process.kill(Number(readFileSync(join(this.folder, 'pid'), 'utf8')), 'SIGTERM');
      await until(() => !this.isRunning, { timeoutMs: shutDownTimeoutMs, signal: this.#signal });
    }
    await this.#server?.stop();
  }

  signal(name: 'SIGSTOP' | 'SIGCONT'): void {
    this.#server?.signal(name);
  }

  /** Ends it for good. */
  async stop(): Promise<void> {
    await Promise.all([this.#server?.stop(), this.#epmd.stop()]);
  }

  /** Writes the node's files, and returns the variables that name them. */
  #configure(options: NodeOptions): Record<string, string> {
    const { cookie = randomBytes(16).toString('hex'), plugins = [], settings = [], conf = {} } = options;
    const { folder, ports } = this;
    const file = (name: string, lines: string[]): string => {
      writeFileSync(join(folder, name), lines.join('\n'), { mode: 0o400 });
      return join(folder, name);
    };
    file('.erlang.cookie', [cookie]);
    const terms = [
      `[{rabbit, [${[`{tcp_listeners, [{"${host}", ${ports.amqpPort}}]}`, clientDefaults, ...settings].join(', ')}]},`,
      ` {rabbitmq_management, [{tcp_config, [{ip, "${host}"}, {port, ${ports.httpPort}}]}]},`,
      ' {rabbitmq_management_agent, [{disable_metrics_collector, true}]}].',
    ];
    const lines = Object.entries(conf).map(([key, value]) => `${key} = ${value}\n`);
    // For a rabbitmq.conf, the node spends seconds loading every plug-in's schema. So it gets one only if it must.
    if (lines.length > 0) file('advanced.config', terms);
    return {
      HOME: folder,
      LANG: 'C.UTF-8',
      ERL_EPMD_ADDRESS: host,
      ERL_EPMD_PORT: String(ports.epmdPort),
      RABBITMQ_NODENAME: 'eventsim@localhost',
      RABBITMQ_DIST_PORT: String(ports.distributionPort),
      RABBITMQ_CONF_ENV_FILE: file('env.conf', []),
      RABBITMQ_CONFIG_FILE: lines.length > 0 ? file('rabbitmq.conf', lines) : file('rabbitmq.config', terms),
      RABBITMQ_ADVANCED_CONFIG_FILE: join(folder, 'advanced.config'),
      RABBITMQ_ENABLED_PLUGINS_FILE: file('enabled_plugins', [enabledPlugins(plugins)]),
      RABBITMQ_MNESIA_BASE: join(folder, 'data'),
      RABBITMQ_LOG_BASE: join(folder, 'log'),
      RABBITMQ_PID_FILE: join(folder, 'pid'),
      RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: `${loopbackOnly} ${noSpinning} ${options.erlangArguments ?? ''}`,
      RABBITMQ_CTL_ERL_ARGS: loopbackOnly,
    };
  }
}
