import type { Socket } from 'node:net';
import { nowMs } from '../../../base/clock.js';

/** Once this much has been collected, it is written without waiting for the end of the tick. */
const maxJoinedBytes = 256 * 1024;

/**
 * Writes to a socket. It joins all that is sent in one tick into one write, because a protocol's frames are often
 * small, and one write of many frames costs far less than a write for each.
 */
export class Outlet {
  readonly socket: Socket;
  writtenAtMs = nowMs();
  #buffers: Buffer[] = [];
  #bytes = 0;

  constructor(socket: Socket) {
    this.socket = socket;
  }

  /** Whether the peer reads too slowly to take more. A closed socket is never full: what is sent to it is discarded. */
  get isFull(): boolean {
    return this.socket.writableNeedDrain && this.socket.writable;
  }

  send(buffer: Buffer): void {
    if (this.#buffers.push(buffer) === 1) process.nextTick(() => this.flush());
    if ((this.#bytes += buffer.length) >= maxJoinedBytes) this.flush();
  }

  flush(): void {
    const [buffers, bytes] = [this.#buffers, this.#bytes];
    this.#buffers = [];
    this.#bytes = 0;
    if (bytes === 0 || !this.socket.writable) return;
    this.writtenAtMs = nowMs();
    this.socket.write(buffers.length === 1 && buffers[0] ? buffers[0] : Buffer.concat(buffers, bytes));
  }
}
