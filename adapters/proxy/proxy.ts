import { once } from 'node:events';
import { type AddressInfo, createServer, type Server, type Socket } from 'node:net';
import { createServer as createTlsServer } from 'node:tls';
import { nowMs } from '../../base/clock.js';
import { codeOf, InputError, messageOf } from '../../base/errors.js';
import { createLog } from '../../runtime/log.js';
import type { Settings } from '../../runtime/settings.js';
import type { Listener } from '../../base/addresses.js';
import { TestbedFolder } from '../../reporting/testbed-folder.js';
import { AdapterAgent } from '../agent/adapter-agent.js';
import type { Client } from './clients/client.js';
import { Clients } from './clients/clients.js';
import { brokerAddress } from './amqp/broker-address.js';
import { Connection } from './amqp/connection.js';
import { ConnectionFaults } from './amqp/connection-faults.js';
import { admit, type RunAccount } from './amqp/guest.js';
import { instanceBehind } from './clients/socket-owner.js';
import { connectUpstream } from './relay/sockets.js';
import type { Hello } from './amqp/wire/handshake.js';

export interface ProxyOptions {
  settings: Settings;
  /** The URL of the application's broker. Each client logs in to it with its own account. */
  upstreamUrl: string;
  listeners: readonly Listener[];
  /** On a port that has no component of its own, whether a client is named after its connection's name or its user. */
  nameBy: 'connection' | 'user';
  tls: { cert: string; key: string } | undefined;
}

const maxConnectionsPerPort = 4096;
const maxNameLength = 100;

function runAccountOf({ settings, upstreamUrl }: ProxyOptions): RunAccount | undefined {
  const password = settings.testbed === '' ? undefined : new TestbedFolder(settings.testbed).guestPassword;
  if (password === undefined) return undefined;
  const own = decodeURIComponent(new URL(upstreamUrl).password);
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
 * @returns A function that stops the proxy. The promise resolves once every port is listening.
 */
export async function startProxy(options: ProxyOptions): Promise<() => Promise<void>> {
  const { settings, upstreamUrl, listeners, nameBy, tls } = options;
  const log = createLog('proxy', settings.logLevel);
  const warn = (message: string): void => log.warn(message);
  const faults = new ConnectionFaults();
  const account = runAccountOf(options);
  let problems = 0;
  const connections = new Set<Connection>();
  const update = (): void => faults.update(agent.faults.inForce(nowMs()));
  const drain = (client: Client): void =>
    connections.forEach((other) => other.client === client && other.drain());
  const agent: AdapterAgent = new AdapterAgent({
    adapter: 'proxy',
    settings,
    warn,
    onFaults: update,
    onEnd: (command) => void clients.end(command, drain),
  });
  const clients = new Clients(agent, settings.run, warn);
  for (const { component, instance } of listeners)
    if (component && instance) clients.expect(component, instance);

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

  function accept(listener: Listener, socket: Socket): void {
    const peer = `${socket.remoteAddress}:${socket.remotePort}`;
    const upstream = connectUpstream(brokerAddress(upstreamUrl));
    const connection: Connection = new Connection(socket.setNoDelay(true), upstream, {
      identify: (hello) => identify(listener, socket, hello),
      admit: (login) => admit(login, socket, upstream, account),
      onConnectFailed(reason) {
        const instance =
          connection.client || settings.testbed === '' ? '' : instanceBehind(socket, settings.run);
        (connection.client ?? clients.find(instance ?? ''))?.connectFailed(reason);
      },
      onIdentified: () => faults.add(connection, agent.faults.inForce(nowMs())),
      onProblem(problem) {
        problems++;
        log.warn(
          { peer, component: connection.client?.component },
          `closed a connection because of ${problem}`,
        );
      },
      onEnded(wasOrderly) {
        connections.delete(connection);
        faults.remove(connection);
        if (connection.client) clients.left(connection.client, wasOrderly);
      },
    });
    connections.add(connection);
    connection.start();
  }

  const servers: Server[] = [];
  async function listen(listener: Listener, host: string, port: number): Promise<number> {
    const onSocket = (socket: Socket): void => accept(listener, socket);
    // Sockets may be half open, so that we can still deal with all that a client sent before its FIN.
    const server = tls
      ? createTlsServer({ ...tls, allowHalfOpen: true, handshakeTimeout: 10_000 }, onSocket)
      : createServer({ allowHalfOpen: true }, onSocket);
    server.maxConnections = maxConnectionsPerPort;
    server.on('drop', () => warn(`refused a connection: its port already has ${maxConnectionsPerPort}`));
    server.on('tlsClientError', (error: Error, socket: Socket) => {
      log.warn(`closed a connection because of TLS: ${error.message.trim()}`);
      socket.destroy();
    });
    await once(server.listen(port, host), 'listening');
    servers.push(server.on('error', (error: Error) => log.warn(error.message)));
    return (server.address() as AddressInfo).port;
  }

  async function stop(): Promise<void> {
    for (const server of servers) server.close();
    for (const connection of connections) connection.cut('close', '');
    await agent.close();
  }

  const bound = [];
  for (const listener of listeners) {
    const { host = '127.0.0.1' } = listener;
    try {
      bound.push({ ...listener, host, port: await listen(listener, host, listener.port) });
      // For `localhost`, many clients try ::1 and nothing else.
      if (listener.host === undefined && listener.port !== 0) {
        await listen(listener, '::1', listener.port).catch((error: unknown) => {
          if (codeOf(error) === 'EADDRINUSE') throw error;
        });
      }
    } catch (error) {
      await stop();
      const advice =
        codeOf(error) === 'EADDRINUSE'
          ? 'Stop what listens there, such as a local RabbitMQ, or choose another port.'
          : 'Choose another address.';
      throw new InputError(
        `The proxy cannot listen on ${host}:${listener.port}: ${messageOf(error)}. ${advice}`,
      );
    }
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
