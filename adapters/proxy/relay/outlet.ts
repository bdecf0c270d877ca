import type { Socket } from 'node:net';
import { nowMs } from '../../../base/clock.js';

/** Once this much has been collected, it is written without waiting for the end of the tick. */
const maxJoinedBytes = 256 * 1024;

/** A slice of this size or more is handed to the socket as it is, and not copied to join it with others. */
const leastUncopiedBytes = 16 * 1024;

interface Slice {
  bytes: Buffer;
  from: number;
  to: number;
}

function joined(slices: readonly Slice[]): Buffer {
  const { bytes, from, to } = slices[0] as Slice;
  if (slices.length === 1) return bytes.subarray(from, to);
  const whole = Buffer.allocUnsafe(slices.reduce((sum, slice) => sum + slice.to - slice.from, 0));
  let at = 0;
  for (const slice of slices) at += slice.bytes.copy(whole, at, slice.from, slice.to);
  return whole;
}

/**
 * Writes to a socket. It joins all that is sent in one tick into one write, because a protocol's frames are often
 * small, and one write of many frames costs far less than a write for each. Frames that were read side by side, and are
 * passed on unchanged, stay one slice.
 */
export class Outlet {
  readonly socket: Socket;
  writtenAtMs = nowMs();
  #slices: Slice[] = [];
  #last: Slice | undefined;
  #bytes = 0;

  constructor(socket: Socket) {
    this.socket = socket;
  }

  /** Whether the peer reads too slowly to take more. A closed socket is never full: what is sent to it is discarded. */
  get isFull(): boolean {
    return this.socket.writableNeedDrain && this.socket.writable;
  }

  /** Whether what has yet to be written ends at this place in these bytes. */
  endsAt(bytes: Buffer, to: number): boolean {
    return this.#last?.bytes === bytes && this.#last.to === to;
  }

  send(bytes: Buffer, from = 0, to = bytes.length): void {
    const last = this.#last;
    if (!last) process.nextTick(() => this.flush());
    if (last?.bytes === bytes && last.to === from) last.to = to;
    else this.#slices.push((this.#last = { bytes, from, to }));
    if ((this.#bytes += to - from) >= maxJoinedBytes) this.flush();
  }

  flush(): void {
    const { socket } = this;
    const [slices, bytes] = [this.#slices, this.#bytes];
    this.#slices = [];
    this.#last = undefined;
    this.#bytes = 0;
    if (bytes === 0 || !socket.writable) return;
    this.writtenAtMs = nowMs();
    if (bytes < leastUncopiedBytes) return void socket.write(joined(slices));
    socket.cork();
    let start = 0;
    slices.forEach((slice, index) => {
      if (slice.to - slice.from < leastUncopiedBytes) return;
      if (start < index) socket.write(joined(slices.slice(start, index)));
      socket.write(joined([slice]));
      start = index + 1;
    });
    if (start < slices.length) socket.write(joined(slices.slice(start)));
    socket.uncork();
  }
}
