import { once } from 'node:events';
import { type AddressInfo, createServer, type Server, type Socket } from 'node:net';
import { createServer as createTlsServer } from 'node:tls';
import type { Address } from '../../base/addresses.js';
import { codeOf, InputError, messageOf } from '../../base/errors.js';

export interface TlsIdentity {
  cert: string;
  key: string;
}

const maxConnectionsPerPort = 4096;

/** The ports on which the proxy listens. */
export class Ports {
  readonly #servers: Server[] = [];
  readonly #warn: (message: string) => void;

  constructor(warn: (message: string) => void) {
    this.#warn = warn;
  }

  /** Resolves with the address that was bound. Throws an InputError if it can't be. */
  async open(address: Address, onSocket: (socket: Socket) => void, tls?: TlsIdentity): Promise<Address> {
    const { host = '127.0.0.1' } = address;
    try {
      const port = await this.#listen(host, address.port, onSocket, tls);
      // For `localhost`, many clients try ::1 and nothing else.
      if (address.host === undefined && address.port !== 0) {
        await this.#listen('::1', port, onSocket, tls).catch((error: unknown) => {
          if (codeOf(error) === 'EADDRINUSE') throw error;
        });
      }
      return { host, port };
    } catch (error) {
      const advice =
        codeOf(error) === 'EADDRINUSE'
          ? 'Stop what listens there, such as a local RabbitMQ, or choose another port.'
          : 'Choose another address.';
      throw new InputError(
        `The proxy cannot listen on ${host}:${address.port}: ${messageOf(error)}. ${advice}`,
      );
    }
  }

  close(): void {
    for (const server of this.#servers) server.close();
  }

  async #listen(
    host: string,
    port: number,
    onSocket: (socket: Socket) => void,
    tls: TlsIdentity | undefined,
  ): Promise<number> {
    // Sockets may be half open, so that we can still deal with all that a client sent before its FIN.
    const options = { allowHalfOpen: true, noDelay: true };
    const server = tls
      ? createTlsServer({ ...tls, ...options, handshakeTimeout: 10_000 }, onSocket)
      : createServer(options, onSocket);
    server.maxConnections = maxConnectionsPerPort;
    server.on('drop', () =>
      this.#warn(`refused a connection: its port already has ${maxConnectionsPerPort}`),
    );
    server.on('tlsClientError', (error: Error, socket: Socket) => {
      this.#warn(`closed a connection because of TLS: ${error.message.trim()}`);
      socket.destroy();
    });
    await once(server.listen(port, host), 'listening');
    this.#servers.push(server.on('error', (error: Error) => this.#warn(error.message)));
    return (server.address() as AddressInfo).port;
  }
}
