import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { until, withTimeout } from '../../../base/clock.js';
import type { Sealing } from '../../recording/out/seal.js';
import {
  type Exit,
  type Notice,
  type ProcessSpec,
  type SupervisorRequest,
  undoTimeoutMs,
} from './supervisor-protocol.js';

/** A process with all of its group, or a container. */
export interface Running {
  readonly exited: Promise<Exit>;
  /** Set once it has exited. */
  readonly exit: Exit | undefined;
  /** Whether it has printed the text that its spec awaits. */
  readonly hasPrinted: boolean;
  signal(name: NodeJS.Signals): void;
  /** Only a container has it, since a signal takes a while to get there. It resolves with whether the signal was sent. */
  send?(name: NodeJS.Signals): Promise<boolean>;
  stop(): Promise<void>;
}

/** A process that the supervisor has started. */
export interface Supervised extends Running {
  readonly id: number;
}

const stopTimeoutMs = 15_000;
const unsupervised: Exit = { code: null, signal: null, error: 'the supervisor is gone' };

/** With no exit, it was still running when its time was up. */
export function describeExit(exit: Exit | undefined): string {
  if (!exit) return 'took too long';
  const { code, signal, error } = exit;
  if (error !== undefined) return `could not be started (${error})`;
  return signal ? `was ended by ${signal}` : `exited with code ${code}`;
}

/** Starts processes through a supervisor of their own, which outlives us just long enough to stop them. */
export class Supervisor {
  readonly #child: ChildProcess;
  readonly #gone: Promise<unknown>;
  readonly #running = new Map<number, (notice: Notice) => void>();
  #lastId = 0;
  #isGone = false;

  constructor() {
    // In a session of its own, a Ctrl-C at the terminal doesn't reach it before we have healed.
    this.#child = fork(new URL('supervisor-main.js', import.meta.url), {
      detached: true,
      execArgv: [],
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    });
    this.#child.on('message', (notice: Notice) => this.#running.get(notice.id)?.(notice));
    this.#gone = once(this.#child, 'exit').finally(() => {
      this.#isGone = true;
      for (const [id, tell] of this.#running) tell({ id, exit: unsupervised });
    });
  }

  spawn(spec: ProcessSpec): Supervised {
    const id = ++this.#lastId;
    let exit: Exit | undefined;
    let hasPrinted = false;
    const exited = new Promise<Exit>((resolve) => {
      this.#running.set(id, (notice) => {
        if ('hasPrinted' in notice) return void (hasPrinted = true);
        this.#running.delete(id);
        resolve((exit = notice.exit));
      });
    });
    if (this.#isGone) this.#running.get(id)?.({ id, exit: unsupervised });
    else this.#send({ do: 'spawn', id, spec });
    return {
      id,
      exited,
      get exit() {
        return exit;
      },
      get hasPrinted() {
        return hasPrinted;
      },
      signal: (name) => this.#send({ do: 'signal', id, name }),
      stop: async () => {
        this.#send({ do: 'stop', id });
        await withTimeout(exited, stopTimeoutMs, `Stopping ${spec.command}`);
      },
    };
  }

  /** Runs to its end, or is stopped. Undefined if it took too long. */
  async run(spec: ProcessSpec, timeoutMs: number, signal: AbortSignal): Promise<Exit | undefined> {
    const child = this.spawn(spec);
    let isOver = false;
    try {
      isOver = await until(() => child.exit !== undefined, { timeoutMs, everyMs: 10, signal });
      return child.exit;
    } finally {
      if (!isOver) await child.stop();
    }
  }

  /** The step runs even if we are killed. The returned function runs it now, and gives its exit. */
  ownUndo(spec: ProcessSpec, after?: Supervised): () => Promise<Exit | undefined> {
    const id = ++this.#lastId;
    this.#send({ do: 'ownUndo', id, spec, after: after?.id });
    return async () => {
      await after?.stop();
      const exit = await this.run(spec, undoTimeoutMs, new AbortController().signal);
      this.#send({ do: 'releaseUndo', id });
      return exit;
    };
  }

  /** A folder that is removed when the supervisor ends, unless it is kept. */
  temporaryFolder(parent = tmpdir(), prefix = 'eventsim-'): string {
    const path = mkdtempSync(join(parent, prefix));
    this.#send({ do: 'ownFolder', path });
    return path;
  }

  keepFolder(path: string): void {
    this.#send({ do: 'releaseFolder', path });
  }

  /** If we are killed, the supervisor finishes this folder and unlocks it. */
  ownSealing(sealing: Sealing): void {
    this.#send({ do: 'ownSealing', sealing });
  }

  async close(): Promise<void> {
    this.#send({ do: 'shutDown' });
    await withTimeout(this.#gone, stopTimeoutMs + undoTimeoutMs, 'Stopping the supervisor');
  }

  #send(request: SupervisorRequest): void {
    // If the supervisor is gone, its exit has already ended every wait.
    this.#child.send(request, () => {});
  }
}
