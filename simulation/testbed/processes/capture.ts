import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { closeSync, mkdirSync, openSync, readSync, rmSync } from 'node:fs';
import { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { until } from '../../../base/clock.js';
import { CappedLog } from './capped-log.js';
import { openNewPipe, systemEnv } from '../../../base/named-pipe.js';
import type { ProcessSpec } from './supervisor-protocol.js';

const flushEveryMs = 1000;
/** No pipe holds more, so one read of this size empties it. */
const pipeBytes = Buffer.allocUnsafe(2 ** 20);

/** By path. Two processes can have one log, as when a child of an instance outlives it. */
const logs = new Map<string, { log: CappedLog; users: number }>();

/**
 * Carries the output of one process to its log, in the supervisor. It uses a real pipe, because the sockets that Node
 * gives a child make `echo > /dev/stderr` fail.
 */
export class Capture {
  static readonly #open = new Set<Capture>();
  readonly #spec: ProcessSpec;
  readonly #onPrinted: () => void;
  #awaited: Buffer | undefined;
  /** The end of the output so far, in which the awaited text may have begun. */
  #recent: Buffer = Buffer.alloc(0);
  #pipe: { reader: number; socket: Socket; log: CappedLog } | undefined;

  /** A daemon that left its process group may still write. A `cat` takes over its pipe, or a SIGPIPE would kill it. */
  static async endAll(): Promise<void> {
    await until(() => Capture.#open.size === 0, { timeoutMs: 200, everyMs: 5 });
    for (const capture of Capture.#open) {
      capture.catchUp();
      const stdio = [capture.#pipe?.reader, 'ignore', 'ignore'] as const;
      spawn('cat', { detached: true, cwd: '/', env: systemEnv, stdio: [...stdio] }).on('error', () => {});
    }
  }

  constructor(spec: ProcessSpec, onPrinted: () => void) {
    this.#spec = spec;
    this.#onPrinted = onPrinted;
    this.#awaited = spec.awaited === undefined ? undefined : Buffer.from(spec.awaited);
  }

  /** `start` gets the files for the standard output and the standard error of the process. */
  around<Child>(start: (files: [number, number]) => Child): Child {
    const { log, output, masks } = this.#spec;
    const opened: number[] = [];
    const open = (path: string, isWhole: boolean): number => {
      mkdirSync(dirname(path), { recursive: true });
      const file = isWhole ? openSync(path, 'a') : this.#openPipe(path);
      opened.push(file);
      return file;
    };
    try {
      const errors = open(log, masks === undefined);
      return start([output === undefined ? errors : open(output, true), errors]);
    } finally {
      opened.forEach(closeSync);
    }
  }

  /** Puts all that has been printed so far into the log, so that it is there when an exit is reported. */
  catchUp(): void {
    if (!this.#pipe || this.#pipe.socket.destroyed) return;
    try {
      this.#take(Buffer.from(pipeBytes.subarray(0, readSync(this.#pipe.reader, pipeBytes))));
    } catch {
      // The pipe is empty, and somebody still has it open.
    }
    this.#pipe.log.flush(true);
  }

  /** Returns the end to write to. */
  #openPipe(path: string): number {
    const shared = logs.get(path) ?? { log: new CappedLog(path, this.#spec.masks ?? []), users: 0 };
    const name = join(tmpdir(), `eventsim-pipe-${randomBytes(8).toString('hex')}`);
    const reader = openNewPipe(name);
    const writer = openSync(name, 'w');
    rmSync(name);
    logs.set(path, shared);
    shared.users++;
    const socket = new Socket({ fd: reader, readable: true, writable: false });
    const flushing = setInterval(() => shared.log.flush(false), flushEveryMs);
    this.#pipe = { reader, socket, log: shared.log };
    Capture.#open.add(this);
    const end = (): void => {
      if (!Capture.#open.delete(this)) return;
      this.#pipe = undefined;
      clearInterval(flushing);
      if (--shared.users > 0) return shared.log.flush(true);
      logs.delete(path);
      shared.log.close();
    };
    socket
      .on('data', (chunk) => this.#take(chunk))
      .on('end', end)
      .on('error', end);
    return writer;
  }

  #take(chunk: Buffer): void {
    this.#pipe?.log.write(chunk);
    if (!this.#awaited) return;
    const seen = Buffer.concat([this.#recent, chunk]);
    this.#recent = seen.subarray(-this.#awaited.length);
    if (!seen.includes(this.#awaited)) return;
    this.#awaited = undefined;
    this.#onPrinted();
  }
}
