import { Worker } from 'node:worker_threads';
import { withTimeout } from '../../../../../base/clock.js';
import type { Network } from './network.js';

export interface NetworkCall {
  id: number;
  method: keyof Network;
  args: unknown[];
}

export interface NetworkResult {
  id: number;
  value?: unknown;
  error?: string;
}

const callTimeoutMs = 60_000;

/**
 * Runs a `Network` on a thread of its own. The Simulation's thread may be busy for seconds, which the nodes would take
 * for a partition. A thread ends with its process, so its ports and its partitions can't outlive a kill.
 */
export class NetworkThread {
  readonly #worker = new Worker(new URL('network-main.js', import.meta.url), { execArgv: [] });
  readonly #waiting = new Map<number, (result: NetworkResult) => void>();
  #lastId = 0;
  #failure: string | undefined;

  constructor() {
    this.#worker.on('message', (result: NetworkResult) => this.#waiting.get(result.id)?.(result));
    this.#worker.on('error', ({ message }: Error) => (this.#failure = message));
    this.#worker.on('exit', () => {
      this.#failure ??= 'it has ended';
      for (const [id, tell] of this.#waiting) tell({ id, error: this.#failure });
    });
  }

  /** Why it no longer carries anything. Undefined while it works. */
  get failure(): string | undefined {
    return this.#failure;
  }

  async call<Method extends keyof Network>(
    method: Method,
    ...args: Parameters<Network[Method]>
  ): Promise<Awaited<ReturnType<Network[Method]>>> {
    const id = ++this.#lastId;
    const answered = new Promise<NetworkResult>((resolve) => {
      if (this.#failure !== undefined) return resolve({ id, error: this.#failure });
      this.#waiting.set(id, resolve);
      this.#worker.postMessage({ id, method, args } satisfies NetworkCall, []);
    });
    const { value, error } = await withTimeout(answered, callTimeoutMs, "The cluster's network").finally(() =>
      this.#waiting.delete(id),
    );
    if (error !== undefined) throw new Error(`the cluster's network failed: ${error}`);
    return value as Awaited<ReturnType<Network[Method]>>;
  }

  async close(): Promise<void> {
    await this.#worker.terminate();
  }
}
