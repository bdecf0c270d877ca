import type { Socket } from 'node:net';
import { ChunkQueue } from './chunk-queue.js';
import { Outlet } from './outlet.js';
import { type Forwarder, Pipe } from './pipe.js';
import { endGently, reset } from './sockets.js';

/**
 * Carries the bytes of one TCP connection between a client and a server, and can stall, pace or cut it. It knows no
 * protocol. By default it passes on every byte, and each side's FIN or reset, unchanged. A proxy that needs to read or
 * change the traffic gives it a `Forwarder` for each direction, which then also decides what happens when a side ends.
 *
 * @example
 * const relay = new Relay(socket, connectUpstream({ host: 'localhost', port: 5432, tls: false }));
 * const heal = relay.toClient.stall(() => console.log('a reply is being held back'));
 */
export class Relay {
  readonly toServer: Pipe;
  readonly toClient: Pipe;

  constructor(client: Socket, server: Socket, forwarders?: { toServer: Forwarder; toClient: Forwarder }) {
    const [toServer, toClient] = [new Outlet(server), new Outlet(client)];
    this.toServer = new Pipe(client, toServer, forwarders?.toServer ?? this.#passThrough(client, toServer));
    this.toClient = new Pipe(server, toClient, forwarders?.toClient ?? this.#passThrough(server, toClient));
    // An error is followed by a close, which the pipes deal with. With no listener, it would end the process.
    for (const socket of [client, server]) socket.on('error', () => {});
  }

  /**
   * Stalls both directions until the returned function is called. With `isCorked`, the piece that is being forwarded at
   * this moment waits too.
   */
  stall(isCorked: boolean): () => void {
    const undos = [this.toServer, this.toClient].map((pipe) => {
      const { outlet } = pipe;
      const resume = pipe.stall(() => {});
      outlet.flush();
      if (isCorked) outlet.socket.cork();
      return () => {
        if (isCorked) outlet.socket.uncork();
        resume();
      };
    });
    return () => undos.forEach((undo) => undo());
  }

  /** Forwards nothing more that either side sends. The outlets can still be written to. */
  stop(): void {
    this.toServer.stop();
    this.toClient.stop();
  }

  /**
   * Ends the connection, and discards the bytes that a stall or a pace was holding. The server's side always ends with
   * a FIN, so that everything which was forwarded does reach the server.
   *
   * @param how Whether the client gets a TCP reset or a FIN.
   * @param graceMs How long the FIN waits, for a protocol in which the client answers a goodbye.
   */
  cut(how: 'reset' | 'close', graceMs = 0): void {
    this.stop();
    const [server, client] = [this.toServer.outlet, this.toClient.outlet];
    server.flush();
    client.flush();
    endGently(server.socket);
    if (how === 'reset') reset(client.socket);
    else if (graceMs === 0) endGently(client.socket);
    else setTimeout(() => endGently(client.socket), graceMs).unref();
  }

  #passThrough(source: Socket, outlet: Outlet): Forwarder {
    // A peer that has sent its FIN may still be waiting for a reply.
    source.allowHalfOpen = true;
    const buffer = new ChunkQueue();
    const passOnReset = (): void => {
      this.stop();
      source.destroy();
      reset(outlet.socket);
    };
    return {
      buffer,
      forwardNext(preferredBytes) {
        const piece = buffer.take(preferredBytes);
        if (piece) outlet.send(piece);
        return piece?.length ?? 0;
      },
      onEnd() {
        outlet.flush();
        if (!source.readableEnded || source.errored) return passOnReset();
        outlet.socket.end();
        // If the peer has in fact gone, we find out only when a write to it fails.
        source.once('error', passOnReset);
      },
      onError: passOnReset,
    };
  }
}
