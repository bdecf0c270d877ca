import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Server, type Socket } from 'node:net';
import { connect as connectWithTls } from 'node:tls';
import { dependencyAddress } from '../../../../base/dependency-url.js';
import { InputError } from '../../../../base/errors.js';
import { quoted } from '../../../../base/text.js';
import { brokerVariables } from '../../processes/variables.js';
import { LoginReplacer } from './login.js';
import type { Call } from './stand-in.js';

/** Where a container's connection is to go: to its own port of the proxy, or straight to the broker or a service. */
export interface Destination {
  url: string;
  isBroker: boolean;
}

/** The last bytes of a container that has exited may take this long to reach us. */
const lastBytesMs = 1000;

function socketTo({ url, isBroker }: Destination): Socket {
  const { AMQP_HOST = '', AMQP_PORT } = isBroker ? brokerVariables(url) : {};
  const { host, port } = isBroker
    ? { host: AMQP_HOST.replace(/^\[|\]$/g, ''), port: Number(AMQP_PORT) }
    : dependencyAddress(url);
  const options = { host, port, allowHalfOpen: true };
  return (isBroker && url.startsWith('amqps:') ? connectWithTls(options) : connect(options)).setNoDelay();
}

/** Joins the connections that containers open to their destinations on the host. */
export class Switchboard {
  readonly #open = new Set<{ caller: string; call: Call; socket: Socket }>();
  readonly #servers: Server[] = [];
  readonly #vhosts = new Set<string>();
  readonly #onError: (error: unknown) => void;
  #isClosed = false;

  constructor(onError: (error: unknown) => void) {
    this.#onError = onError;
  }

  join(caller: string, call: Call, destination: Destination): void {
    const { stream } = call;
    if (this.#isClosed || stream.destroyed) return call.reset();
    const socket = socketTo(destination);
    const entry = { caller, call, socket };
    this.#open.add(entry);
    const sent = destination.isBroker
      ? stream.pipe(new LoginReplacer(destination.url, (vhost) => this.#noteVhost(vhost)))
      : stream;
    sent.pipe(socket).pipe(stream);
    socket.on('error', call.reset).on('close', () => {
      this.#open.delete(entry);
      stream.unpipe().resume();
    });
    stream.on('close', () => stream.readableEnded || socket.destroy());
  }

  /** Opens a port on loopback, for a container that shares the host's network and so needs no stand-in. */
  async listen(caller: string, destination: () => Destination): Promise<number> {
    const server = createServer({ allowHalfOpen: true, noDelay: true }, (stream) => {
      const reset = (): void => {
        if (!stream.destroyed) stream.resetAndDestroy();
      };
      this.join(caller, { stream: stream.on('error', () => {}), reset }, destination());
    });
    this.#servers.push(server);
    await once(server.listen(0, '127.0.0.1'), 'listening');
    return (server.address() as AddressInfo).port;
  }

  /** A container's network goes away with it, and may take the end of a connection along. So we end those ourselves. */
  hangUp(caller: string): void {
    const own = [...this.#open].filter((entry) => entry.caller === caller);
    setTimeout(() => own.forEach(({ socket }) => socket.end()), lastBytesMs).unref();
  }

  close(): void {
    this.#isClosed = true;
    for (const server of this.#servers) server.close();
    for (const { socket, call } of this.#open) for (const each of [socket, call.stream]) each.destroy();
  }

  /** In one vhost, the queues of two could be taken for each other. `/` is not counted, since `$AMQP_URL` asks for it. */
  #noteVhost(vhost: string): void {
    if (vhost === '/' || vhost === '' || this.#vhosts.add(vhost).size < 2) return;
    const names = [...this.#vhosts].map((name) => quoted(name)).join(' and ');
    this.#onError(
      new InputError(
        `The containers use the vhosts ${names}, and a run has one. Test the services of one vhost at a time.`,
      ),
    );
  }
}
