import type { Socket } from 'node:net';
import { brokerAddress, urlsIn } from '../../base/broker-urls.js';
import { nowMs } from '../../base/clock.js';
import { createLog } from '../../runtime/log.js';
import type { Settings } from '../../runtime/settings.js';
import type { Listener, ProxyPlan } from '../../base/addresses.js';
import { TestbedFolder } from '../../reporting/testbed-folder.js';
import { AdapterAgent, type AgentOptions } from '../agent/adapter-agent.js';
import type { Client } from './clients/client.js';
import { Clients } from './clients/clients.js';
import { Connection } from './amqp/connection.js';
import { ConnectionFaults } from './clients/connection-faults.js';
import { KnownKeys } from './clients/known-keys.js';
import type { ProxiedConnection } from './clients/proxied-connection.js';
import { Dependency } from './dependency/dependency.js';
import { Ports, type TlsIdentity } from './ports.js';
import { protocols } from './protocols.js';
import { admit, type RunAccount } from './amqp/guest.js';
import { instanceBehind } from './clients/socket-owner.js';
import { connectUpstream, type UpstreamAddress } from './relay/sockets.js';
import type { Hello } from './amqp/wire/handshake.js';

export interface ProxyOptions extends ProxyPlan {
  settings: Settings;
  rules?: AgentOptions['rules'];
  /** The URL of the application's broker. Each client logs in to it with its own account. */
  upstreamUrl: string;
  /** On a port that has no component of its own, whether a client is named after its connection's name or its user. */
  nameBy: 'connection' | 'user';
  tls: TlsIdentity | undefined;
}

const maxNameLength = 100;

function runAccountOf({ settings, upstreamUrl }: ProxyOptions): RunAccount | undefined {
  const password = settings.testbed === '' ? undefined : new TestbedFolder(settings.testbed).guestPassword;
  if (password === undefined) return undefined;
  const own = decodeURIComponent(new URL(urlsIn(upstreamUrl)[0] ?? '').password);
  return { password, login: { user: 'guest', password: own || 'guest' } };
}

/**
 * Starts the proxy: the adapter that sits between programs in any language and their broker.
 *
 * For each client that connects, it opens a connection to the broker and joins the two with a `Relay`, which moves the
 * bytes and can stall, pace or cut them. An AMQP `Connection` reads the frames that pass. It records each publish,
 * delivery, ack and confirm under the `Client` (the process) that the socket belongs to, and carries out faults within
 * the rules of AMQP. For example, to drop a delivery it acks the message to the broker itself, and renumbers the later
 * delivery tags so that the client sees no gap. The proxy cannot see handlers, so it takes an ack for the end of the
 * work.
 *
 * In a run it also stands between the programs and their dependencies, such as a database. It is one process for both,
 * so it knows in which order an instance acked and committed, and can hold all of an instance's connections at once.
 *
 * @returns A function that stops the proxy. The promise resolves once every port is listening.
 */
export async function startProxy(options: ProxyOptions): Promise<() => Promise<void>> {
  const { settings, upstreamUrl, listeners, nameBy, tls } = options;
  const log = createLog('proxy', settings.logLevel);
  const warn = (message: string): void => log.warn(message);
  const faults = new ConnectionFaults();
  const account = runAccountOf(options);
  let problems = 0;
  const connections = new Set<ProxiedConnection>();
  const update = (): void => faults.update(agent.faults.inForce(nowMs()));
  const agent: AdapterAgent = new AdapterAgent({
    adapter: 'proxy',
    settings,
    rules: options.rules,
    warn,
    onFaults: update,
    onEnd: (command) => void clients.end(command),
  });
  const known = new KnownKeys(
    options.dependencies.flatMap(({ keyFields = [] }) => keyFields),
  ).setMaxListeners(0);
  known.add(options.keys);
  const clients = new Clients(agent, settings.run, warn, options.dependencies.length > 0 ? known : undefined);
  for (const { component, instance } of listeners)
    if (component && instance && !clients.find(instance)) clients.expect(component, instance);

  function onProblem(problem: string, about: object): void {
    problems++;
    log.warn(about, `closed a connection because of ${problem}`);
  }

  function onEnded(connection: ProxiedConnection): void {
    connections.delete(connection);
    faults.remove(connection);
  }

  const dependencies = new Map(
    options.dependencies.map((plan) => [
      plan.name,
      new Dependency(plan, {
        protocol: protocols[plan.address.protocol],
        faults: agent.faults,
        known,
        clientOf: (instance) => clients.find(instance),
        onAccepted(connection) {
          connections.add(connection);
          faults.add(connection, agent.faults.inForce(nowMs()));
        },
        onEnded,
        onProblem: (problem) => onProblem(problem, { dependency: plan.name }),
      }),
    ]),
  );

  /** Works out which process a connection belongs to. `hello` is undefined until the client has sent its start-ok. */
  function identify(
    { component, instance }: Listener,
    socket: Socket,
    hello: Hello | undefined,
  ): Client | undefined {
    const address = socket.remoteAddress ?? '';
    if (instance !== undefined) return clients.find(instance);
    if (component !== undefined) return clients.findOrAdd(component, address);
    if (!hello) return undefined;
    const { connectionName, user } = hello;
    if (settings.testbed === '') {
      return clients.findOrAdd(
        ((nameBy === 'connection' && connectionName) || user || 'unnamed').slice(0, maxNameLength),
        address,
      );
    }
    const named = listeners.find(
      (other) => other.component !== undefined && [connectionName, user].includes(other.component),
    );
    return clients.find(instanceBehind(socket, settings.run) ?? named?.instance ?? '');
  }

  const nodes = urlsIn(upstreamUrl);
  const isOnCluster = listeners.some(({ upstreamPort }) => upstreamPort !== undefined);
  let accepted = 0;

  /** The nodes of a list take turns. In a run, each instance has its own way into a cluster, also from a shared port. */
  function upstreamOf(listener: Listener, socket: Socket): UpstreamAddress {
    const owner = isOnCluster && !listener.instance ? instanceBehind(socket, settings.run) : undefined;
    const { upstreamPort } = listeners.find(({ instance }) => owner && instance === owner) ?? listener;
    const address = brokerAddress(nodes[accepted++ % nodes.length] ?? upstreamUrl);
    return { ...address, port: upstreamPort ?? address.port };
  }

  function accept(listener: Listener, socket: Socket): void {
    const peer = `${socket.remoteAddress}:${socket.remotePort}`;
    const upstream = connectUpstream(upstreamOf(listener, socket));
    const connection: Connection = new Connection(socket, upstream, {
      identify: (hello) => identify(listener, socket, hello),
      admit: (login) => admit(login, socket, upstream, account),
      onConnectFailed(reason) {
        const instance =
          connection.client || settings.testbed === '' ? '' : instanceBehind(socket, settings.run);
        (connection.client ?? clients.find(instance ?? ''))?.connectFailed(reason);
      },
      onIdentified: () => faults.add(connection, agent.faults.inForce(nowMs())),
      onProblem: (problem) => onProblem(problem, { peer, component: connection.client?.component }),
      onEnded(wasOrderly) {
        onEnded(connection);
        if (connection.client) clients.left(connection.client, wasOrderly);
      },
    });
    connections.add(connection);
    connection.start();
  }

  const ports = new Ports(warn);
  async function stop(): Promise<void> {
    ports.close();
    for (const connection of connections) connection.cut('close', '');
    await agent.close();
  }

  const bound = [];
  try {
    for (const listener of listeners) {
      const toDependency = dependencies.get(listener.dependency ?? '')?.acceptorFor(listener.instance ?? '');
      const address = await (toDependency
        ? ports.open(listener, toDependency)
        : ports.open(listener, (socket) => accept(listener, socket), tls));
      bound.push({ ...listener, ...address });
    }
  } catch (error) {
    await stop();
    throw error;
  }
  const sources = { agent, clients: () => clients.all, problems: () => problems };
  const { metricsPort } = settings;
  // A run's proxy serves no metrics. The import is dynamic so that it starts without loading a web server.
  const metrics =
    metricsPort === null
      ? undefined
      : await (
          await import('./metrics.js')
        )
          .serveProxyMetrics(sources, settings, metricsPort)
          .catch(async (error: unknown) => {
            await stop();
            throw error;
          });
  log.info({ listeners: bound, metrics: metrics?.url }, 'the proxy is ready');
  return async () => {
    await Promise.all([stop(), metrics?.close()]);
  };
}
