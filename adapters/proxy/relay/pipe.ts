import { EventEmitter } from 'node:events';
import type { Socket } from 'node:net';
import { nowMs } from '../../../base/clock.js';
import { DelayLine } from './delay-line.js';
import type { Outlet } from './outlet.js';

/** A pipe that cannot forward reads this far ahead. It then pauses its socket, so that TCP holds the sender back. */
const maxReadAheadBytes = 256 * 1024;
/** No more than this is on its way through a delay, as if it were the sender's TCP window. */
const maxDelayedBytes = 4 * 1024 * 1024;
/** A paced pipe asks for pieces that take this long each, so that bytes flow evenly and not in bursts. */
const pacedPieceMs = 20;

/** A protocol's part in one direction of a connection. The pipe decides when to forward, and this decides what. */
export interface Forwarder {
  /** Keeps the bytes that have been read and not yet forwarded, for example in the protocol's parser. */
  buffer: { push(chunk: Buffer): void; readonly bufferedBytes: number };
  /**
   * Takes the next piece, such as a frame, out of the buffer and deals with it. Returns the piece's size, or 0 if more
   * bytes must arrive first. A protocol whose pieces cannot be split may exceed `preferredBytes`.
   */
  forwardNext: (preferredBytes: number) => number;
  /** The source has ended or failed, and every whole piece that it sent has been forwarded. */
  onEnd: () => void;
  /** `forwardNext` has thrown. */
  onError: (error: unknown) => void;
}

interface Pace {
  bytesPerSecond: number;
  onSlowed: () => void;
}

/** One direction of a relayed connection. It forwards as fast as the receiver and any stalls and paces allow. */
export class Pipe {
  readonly outlet: Outlet;
  readonly #source: Socket;
  readonly #forwarder: Forwarder;
  /** Each stall in force is one listener. */
  readonly #stalls = new EventEmitter<{ held: [] }>().setMaxListeners(0);
  readonly #paces = new Set<Pace>();
  readonly #delays = new Set<{ delayMs: number; onDelayed: () => void }>();
  readonly #line = new DelayLine((chunk) => this.#take(chunk));
  #preferredBytes = Infinity;
  /** When the paces allow the next piece to go. */
  #nextPieceAtMs = 0;
  #timer: NodeJS.Timeout | undefined;
  #hasSourceEnded = false;
  #isStopped = false;
  #isPumping = false;

  constructor(source: Socket, outlet: Outlet, forwarder: Forwarder) {
    this.outlet = outlet;
    this.#source = source;
    this.#forwarder = forwarder;
    source.on('data', (chunk: Buffer) => {
      if (this.#delays.size === 0 || this.#isStopped) return this.#take(chunk);
      for (const { onDelayed } of this.#delays) onDelayed();
      this.#line.push(
        chunk,
        [...this.#delays].reduce((sum, { delayMs }) => sum + delayMs, 0),
      );
      if (this.#line.bufferedBytes >= maxDelayedBytes) source.pause();
    });
    for (const event of ['end', 'close']) {
      source.on(event, () => {
        this.#hasSourceEnded = true;
        this.#pump();
      });
    }
    for (const event of ['drain', 'close']) outlet.socket.on(event, () => this.#pump());
  }

  /** Takes up a source that was read by hand before this pipe was made, and that may have ended meanwhile. */
  start(): void {
    this.#hasSourceEnded ||= !this.#source.readable;
    this.#pump();
  }

  /**
   * Forwards nothing, not even the end of the stream, until the returned function is called. `onHeld` is called
   * whenever there are bytes that have to wait.
   */
  stall(onHeld: () => void): () => void {
    this.#stalls.on('held', onHeld);
    return () => {
      this.#stalls.off('held', onHeld);
      this.#resume();
    };
  }

  /** Limits the rate until the returned function is called. `onSlowed` is called whenever bytes have to wait. */
  pace(bytesPerSecond: number, onSlowed: () => void): () => void {
    const pace = { bytesPerSecond, onSlowed };
    this.#paces.add(pace);
    this.#choosePieceSize();
    return () => {
      this.#paces.delete(pace);
      this.#resume();
    };
  }

  /** Has all bytes arrive this much later, until the returned function is called. */
  delay(delayMs: number, onDelayed: () => void): () => void {
    const delay = { delayMs, onDelayed };
    this.#delays.add(delay);
    return () => {
      if (this.#delays.delete(delay) && this.#delays.size === 0) this.#line.flush();
    };
  }

  /** Lifts every stall, pace and delay. */
  clear(): void {
    this.#delays.clear();
    this.#line.flush();
    this.#stalls.removeAllListeners();
    this.#paces.clear();
    this.#resume();
  }

  /** Forwards nothing more. The source is still read, because closing a socket with unread bytes sends a reset. */
  stop(): void {
    this.#isStopped = true;
    clearTimeout(this.#timer);
    this.#line.flush();
    this.#source.resume();
  }

  #take(chunk: Buffer): void {
    if (this.#isStopped) return;
    this.#forwarder.buffer.push(chunk);
    this.#pump();
  }

  #choosePieceSize(): void {
    const slowest = Math.min(...[...this.#paces].map(({ bytesPerSecond }) => bytesPerSecond));
    this.#preferredBytes = Math.max(1, Math.floor((slowest * pacedPieceMs) / 1000));
  }

  #resume(): void {
    this.#choosePieceSize();
    this.#nextPieceAtMs = 0;
    this.#pump();
  }

  #pump(): void {
    if (this.#isStopped || this.#isPumping) return;
    this.#isPumping = true;
    const forwarder = this.#forwarder;
    let needsBytes = false;
    try {
      while (!needsBytes && !this.#isStopped && this.#mayForward()) {
        const bytes = forwarder.forwardNext(this.#preferredBytes);
        needsBytes = bytes === 0;
        for (const { bytesPerSecond } of this.#paces) {
          // Up to 10 ms of unused time is credited, to make up for timers that fire late.
          this.#nextPieceAtMs = Math.max(this.#nextPieceAtMs, nowMs() - 10) + (bytes * 1000) / bytesPerSecond;
        }
      }
    } catch (error) {
      forwarder.onError(error);
    }
    this.#isPumping = false;
    if (this.#isStopped) return;
    // A forwarder may also return 0 because it has just had the pipe stalled.
    needsBytes &&= this.#stalls.listenerCount('held') === 0;
    if (needsBytes && this.#hasSourceEnded && this.#line.bufferedBytes === 0) {
      this.stop();
      forwarder.onEnd();
    } else if (needsBytes || forwarder.buffer.bufferedBytes < maxReadAheadBytes) this.#source.resume();
    else this.#source.pause();
  }

  #mayForward(): boolean {
    const hasBytes = this.#forwarder.buffer.bufferedBytes > 0;
    if (this.#stalls.listenerCount('held') > 0) {
      if (hasBytes) this.#stalls.emit('held');
      return false;
    }
    const waitMs = this.#paces.size > 0 && hasBytes ? this.#nextPieceAtMs - nowMs() : 0;
    if (waitMs <= 0) return !this.outlet.isFull;
    for (const { onSlowed } of this.#paces) onSlowed();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#pump(), Math.min(waitMs, 1000));
    return false;
  }
}
