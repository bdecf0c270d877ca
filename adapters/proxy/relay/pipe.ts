import type { Socket } from 'node:net';
import { nowMs } from '../../../base/clock.js';
import { FrameParser } from '../amqp/wire/frames.js';

/** Frames are small, and one write of many costs far less than a write each. */
const maxJoinedBytes = 256 * 1024;
/** A stalled pipe reads this far ahead, so that it still notices a peer that has gone. */
const maxReadAheadBytes = 256 * 1024;

/** Writes to a socket, all that one turn of the event loop gave it at once. */
export class Outlet {
  readonly socket: Socket;
  writtenAtMs = nowMs();
  #frames: Buffer[] = [];
  #bytes = 0;

  constructor(socket: Socket) {
    this.socket = socket;
  }

  get isFull(): boolean {
    return this.socket.writableNeedDrain && this.socket.writable;
  }

  send(frame: Buffer): void {
    if (this.#frames.push(frame) === 1) process.nextTick(() => this.flush());
    if ((this.#bytes += frame.length) >= maxJoinedBytes) this.flush();
  }

  flush(): void {
    const [frames, bytes] = [this.#frames, this.#bytes];
    this.#frames = [];
    this.#bytes = 0;
    if (bytes === 0 || !this.socket.writable) return;
    this.writtenAtMs = nowMs();
    this.socket.write(frames.length === 1 && frames[0] ? frames[0] : Buffer.concat(frames, bytes));
  }
}

interface Pace {
  bytesPerSecond: number;
  onSlowed: () => void;
}

export interface PipeHandlers {
  /** Takes the next thing from the parser, and returns its size, or 0 if it needs more bytes. */
  step: (parser: FrameParser) => number;
  /** The source has ended, and all that it sent has been handled. */
  onEnd: () => void;
  onError: (error: unknown) => void;
}

/** One direction of a connection: reads frames as fast as its outlet, and the faults on it, allow. */
export class Pipe {
  readonly parser: FrameParser;
  readonly #source: Socket;
  readonly #outlet: Outlet;
  readonly #handlers: PipeHandlers;
  readonly #stalls = new Set<() => void>();
  readonly #paces = new Set<Pace>();
  #freeAtMs = 0;
  #timer: NodeJS.Timeout | undefined;
  #hasEnded = false;
  #isOver = false;
  #isPumping = false;

  constructor(source: Socket, outlet: Outlet, maxPayloadBytes: number, handlers: PipeHandlers) {
    this.parser = new FrameParser(maxPayloadBytes);
    this.#source = source;
    this.#outlet = outlet;
    this.#handlers = handlers;
    source.on('data', (chunk: Buffer) => {
      if (this.#isOver) return;
      this.parser.push(chunk);
      this.#pump();
    });
    for (const event of ['end', 'close']) {
      source.on(event, () => {
        this.#hasEnded = true;
        this.#pump();
      });
    }
    for (const event of ['drain', 'close']) outlet.socket.on(event, () => this.#pump());
  }

  /** `onHeld` is called whenever there is something that can't pass. Returns how to end the stall. */
  stall(onHeld: () => void): () => void {
    const stall = (): void => onHeld();
    this.#stalls.add(stall);
    return () => this.#ease(() => this.#stalls.delete(stall));
  }

  pace(bytesPerSecond: number, onSlowed: () => void): () => void {
    const pace = { bytesPerSecond, onSlowed };
    this.#paces.add(pace);
    return () => this.#ease(() => this.#paces.delete(pace));
  }

  /** Lifts every stall and pace. */
  clear(): void {
    this.#ease(() => [this.#stalls, this.#paces].forEach((set) => set.clear()));
  }

  /** From now on, what comes is read and thrown away. Unread bytes would turn our close into a reset. */
  stop(): void {
    this.#isOver = true;
    clearTimeout(this.#timer);
    this.#source.resume();
  }

  #ease(change: () => void): void {
    change();
    this.#freeAtMs = 0;
    this.#pump();
  }

  #pump(): void {
    if (this.#isOver || this.#isPumping) return;
    this.#isPumping = true;
    let isStarved = false;
    try {
      while (!isStarved && !this.#isOver && this.#mayPass()) {
        const bytes = this.#handlers.step(this.parser);
        isStarved = bytes === 0;
        for (const { bytesPerSecond } of this.#paces) {
          // A little credit makes up for timers that fire late.
          this.#freeAtMs = Math.max(this.#freeAtMs, nowMs() - 10) + (bytes * 1000) / bytesPerSecond;
        }
      }
    } catch (error) {
      this.#handlers.onError(error);
    }
    this.#isPumping = false;
    if (this.#isOver) return;
    if (isStarved && this.#hasEnded) {
      this.stop();
      this.#handlers.onEnd();
    } else if (isStarved || this.parser.bufferedBytes < maxReadAheadBytes) this.#source.resume();
    else this.#source.pause();
  }

  #mayPass(): boolean {
    const hasBytes = this.parser.bufferedBytes > 0;
    if (this.#stalls.size > 0) {
      if (hasBytes) for (const onHeld of this.#stalls) onHeld();
      return false;
    }
    const waitMs = this.#paces.size > 0 && hasBytes ? this.#freeAtMs - nowMs() : 0;
    if (waitMs <= 0) return !this.#outlet.isFull;
    for (const { onSlowed } of this.#paces) onSlowed();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#pump(), Math.min(waitMs, 1000));
    return false;
  }
}
