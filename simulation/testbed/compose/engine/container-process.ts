import { finished } from 'node:stream/promises';
import { withTimeout } from '../../../../base/clock.js';
import { messageOf } from '../../../../base/errors.js';
import { CappedLog, type Mask } from '../../processes/capped-log.js';
import type { Running } from '../../processes/supervisor.js';
import type { Exit } from '../../processes/supervisor-protocol.js';
import type { Attached, Container } from './container.js';

export interface ContainerStart {
  container: Container;
  hasTerminal: boolean;
  log: string;
  masks: readonly Mask[];
  /** The text that `hasPrinted` is about. */
  awaited?: string | undefined;
  /** It starts when this resolves. */
  after: Promise<unknown>;
}

const flushEveryMs = 1000;
const lastOutputTimeoutMs = 2000;
const stopTimeoutMs = 90_000;
/** An engine reports an end by a signal as a shell does, with 128 and the signal's number. */
const signalsByCode = new Map([
  [137, 'SIGKILL'],
  [143, 'SIGTERM'],
]);

/** One start of a container, which looks to the fleet like a process. Its output goes to a log. */
export class ContainerProcess implements Running {
  readonly exited: Promise<Exit>;
  exit: Exit | undefined;
  hasPrinted = false;
  /** Resolves with whether it has started, or never will. */
  readonly started: Promise<boolean>;
  readonly #start: ContainerStart;
  #callOff: (signal: NodeJS.Signals) => void = () => {};
  #isPaused = false;

  constructor(start: ContainerStart) {
    this.#start = start;
    const calledOff = new Promise<NodeJS.Signals>((resolve) => (this.#callOff = resolve));
    let onStarted: (hasStarted: boolean) => void;
    this.started = new Promise((resolve) => (onStarted = resolve));
    this.exited = Promise.race([calledOff, start.after.then(() => undefined)])
      .then((signal) => (signal ? { code: null, signal } : this.#run(() => onStarted(true))))
      .catch((error: unknown) => ({ code: null, signal: null, error: messageOf(error) }))
      .then((exit) => {
        onStarted(false);
        return (this.exit = exit);
      });
  }

  async send(name: NodeJS.Signals): Promise<boolean> {
    const { container } = this.#start;
    if (name === 'SIGKILL' || name === 'SIGTERM') this.#callOff(name);
    if (!(await this.started) || this.exit) return name === 'SIGKILL' || name === 'SIGTERM';
    const isSent = await container.send(name);
    if (isSent && (name === 'SIGSTOP' || name === 'SIGCONT')) this.#isPaused = name === 'SIGSTOP';
    // Some engines refuse to kill a frozen container, and on some kernels it dies only when it is thawed.
    if (name === 'SIGKILL' && this.#isPaused && (await this.send('SIGCONT')) && !isSent)
      return container.send(name);
    return isSent;
  }

  signal(name: NodeJS.Signals): void {
    void this.send(name);
  }

  async stop(): Promise<void> {
    await this.send('SIGKILL');
    await withTimeout(this.exited, stopTimeoutMs, `Stopping ${this.#start.container.service}`);
  }

  async #run(onStarted: () => void): Promise<Exit> {
    const { container, hasTerminal, masks } = this.#start;
    const log = new CappedLog(this.#start.log, masks);
    const flushing = setInterval(() => log.flush(false), flushEveryMs).unref();
    let attached: Attached | undefined;
    try {
      attached = await container.attach({ hasTerminal });
      const streams = [attached.output, attached.errors].map((stream) =>
        stream.on('data', this.#writerTo(log)),
      );
      await container.start();
      onStarted();
      const code = await container.wait();
      const drained = Promise.all(streams.map((stream) => finished(stream)));
      await withTimeout(drained, lastOutputTimeoutMs, 'Its output').catch(() => {});
      const signal = signalsByCode.get(code) ?? null;
      return { code: signal ? null : code, signal };
    } finally {
      for (const stream of attached ? [attached.input, attached.output, attached.errors] : [])
        stream.destroy();
      clearInterval(flushing);
      log.close();
    }
  }

  #writerTo(log: CappedLog): (chunk: Buffer) => void {
    const awaited = Buffer.from(this.#start.awaited ?? '');
    let recent = Buffer.alloc(0);
    return (chunk) => {
      log.write(chunk);
      if (this.hasPrinted || awaited.length === 0) return;
      const seen = Buffer.concat([recent, chunk]);
      recent = seen.subarray(-awaited.length);
      this.hasPrinted = seen.includes(awaited);
    };
  }
}
