import type { Socket } from 'node:net';
import { nowMs } from '../../../base/clock.js';
import { bytesInTransit } from '../../../base/process-sockets.js';

/** A program that is busy may leave its socket alone for a moment. */
const patienceMs = 3000;
/** A client sends something at least once in each heartbeat interval, and its timer may be late. */
const heartbeatsAwaited = 1.25;
const leastSampleGapMs = 200;

type WatchedSocket = Pick<
  Socket,
  'bytesRead' | 'bytesWritten' | 'writableLength' | 'localPort' | 'remotePort' | 'isPaused'
>;

/**
 * Tells whether a client has stopped reading its connection. A consumer with auto-ack answers no delivery, and the kernel
 * takes its messages even while the process is frozen. There are two signs of life. On this machine, the kernel shows how
 * much the client has read. From anywhere, AMQP heartbeats show that it runs. A client that gives neither counts as stalled
 * whenever it is silent, since nothing tells it from a frozen one.
 */
export class StallDetector {
  readonly #socket: WatchedSocket;
  readonly #inTransit: typeof bytesInTransit;
  #heard = { bytes: 0, atMs: 0 };
  /** How far the client has read, and when it last read or had nothing to read. Undefined if the kernel does not say. */
  #read: { bytes: number; atMs: number } | undefined;
  #sampledAtMs = -Infinity;
  #isSampling = false;
  #isStalled = false;

  constructor(socket: WatchedSocket, inTransit = bytesInTransit) {
    this.#socket = socket;
    this.#inTransit = inTransit;
  }

  /** Gives the result of the last sample, and starts another, so that the proxy never waits for the kernel. */
  isStalled(heartbeatMs: number): boolean {
    if (!this.#isSampling && nowMs() - this.#sampledAtMs >= leastSampleGapMs)
      void this.sample(heartbeatMs, nowMs());
    return this.#isStalled;
  }

  async sample(heartbeatMs: number, atMs: number): Promise<boolean> {
    const socket = this.#socket;
    // While the proxy itself does not read the socket, it can't hear the client.
    if (socket.bytesRead > this.#heard.bytes || socket.isPaused())
      this.#heard = { bytes: socket.bytesRead, atMs };
    const written = socket.bytesWritten - socket.writableLength;
    [this.#isSampling, this.#sampledAtMs] = [true, atMs];
    const transit = await this.#inTransit(socket);
    this.#isSampling = false;
    if (transit) {
      const [bytes, before] = [written - transit.unsent - transit.unread, this.#read?.bytes ?? -Infinity];
      if (bytes > before || transit.unread === 0) this.#read = { bytes: Math.max(bytes, before), atMs };
    }
    const withoutHeartbeatsMs = this.#read ? Infinity : patienceMs;
    const mostSilenceMs =
      heartbeatMs > 0 ? Math.max(patienceMs, heartbeatsAwaited * heartbeatMs) : withoutHeartbeatsMs;
    const hasStoppedReading = atMs - (this.#read?.atMs ?? atMs) >= patienceMs;
    this.#isStalled = hasStoppedReading || atMs - this.#heard.atMs > mostSilenceMs;
    return this.#isStalled;
  }
}
