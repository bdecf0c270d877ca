import type { Socket } from 'node:net';

const lingerMs = 5000;

/** Two sockets, each of which is sent what the other reads. When one ends, so does the other. */
export class Splice {
  readonly #directions: [from: Socket, to: Socket][];
  #isStalled = true;

  /** It passes nothing until `resume` is called. `onClosed` is called when both sockets have closed. */
  constructor(client: Socket, server: Socket, onClosed: () => void) {
    this.#directions = [
      [client, server],
      [server, client],
    ];
    for (const socket of [client, server]) {
      socket.setNoDelay(true).on('error', () => {});
      socket.on('close', () => (client.closed && server.closed ? onClosed() : this.#passOnClose()));
    }
  }

  /** Passes nothing, not even the end of a socket, as if the packets were dropped. TCP holds the senders back. */
  stall(): void {
    this.#isStalled = true;
    for (const [from, to] of this.#directions) from.unpipe(to).pause();
  }

  resume(): void {
    if (!this.#isStalled) return;
    this.#isStalled = false;
    for (const [from, to] of this.#directions) from.pipe(to);
    this.#passOnClose();
  }

  /** Closes both sockets at once. */
  cut(): void {
    for (const [socket] of this.#directions) socket.destroy();
  }

  #passOnClose(): void {
    for (const [from, to] of this.#isStalled ? [] : this.#directions) {
      if (!from.closed || to.closed) continue;
      // What was read before the close still goes out. The socket must go on reading, or it would never see its own end.
      to.unpipe(from).resume().end();
      setTimeout(() => to.destroy(), lingerMs).unref();
    }
  }
}
