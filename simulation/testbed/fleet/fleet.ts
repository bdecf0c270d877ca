import { nowMs, until } from '../../../base/clock.js';
import type { Death } from '../../recording/manifest.js';
import { namesOf, type SystemSpec } from '../../scenario/system-section.js';
import { Worker, type WorkerContext } from './worker.js';

/** All instances of all components of a run. */
export class Fleet {
  readonly workers: Worker[];
  readonly #signal: AbortSignal;

  /** `most` says how many instances a `scale` may ask for, by the name that it gives. */
  constructor({ components }: SystemSpec, most: (names: string[]) => number, context: WorkerContext) {
    this.#signal = context.signal;
    this.workers = Object.entries(components).flatMap(([name, spec]) =>
      Array.from(
        { length: Math.max(spec.instances, most(namesOf(name, spec))) },
        (_, index) => new Worker(name, index + 1, spec, context),
      ),
    );
  }

  get jobs(): Worker[] {
    return this.workers.filter((worker) => worker.spec.job && worker.state !== 'spare');
  }

  get services(): Worker[] {
    return this.workers.filter((worker) => !worker.spec.job && worker.state !== 'spare');
  }

  get deaths(): Death[] {
    return this.workers.flatMap((worker) => worker.deaths).sort((a, b) => a.atMs - b.atMs);
  }

  /** Those of the probes. What the proxy turned away is among its observations. */
  get obstacles(): string[] {
    return this.workers.flatMap(({ spec, obstacle }) => (spec.adapter !== 'proxy' && obstacle) || []);
  }

  get isRecovering(): boolean {
    return this.services.some(({ state }) => state === 'down' || state === 'starting');
  }

  /** Whether it is an instance of ours that is dead or paused. */
  isOut(instance: string): boolean {
    return this.workers.some(
      (worker) => worker.instance === instance && (worker.isPaused || !worker.isRunning),
    );
  }

  /** Throws if one exits, or is not ready in time. */
  async startServices(): Promise<void> {
    const { services } = this;
    const startMs = nowMs();
    for (const worker of services) worker.start();
    const areReady = async (): Promise<boolean> => {
      for (const worker of services.filter(({ isRunning }) => !isRunning)) {
        await worker.awaitBurial();
        worker.assertAlive();
      }
      const waiting = services.filter((worker) => worker.state !== 'ready');
      const late = waiting.find((worker) => nowMs() - startMs > worker.spec.readyWithin);
      if (late) throw late.lateness;
      return waiting.length === 0;
    };
    await until(areReady, { timeoutMs: Infinity, signal: this.#signal });
  }

  /** The moment from which `at` counts. */
  begin(): void {
    for (const worker of this.services) worker.assertAlive();
    for (const worker of this.workers) worker.allowRestarts();
    for (const job of this.jobs) job.start();
  }

  async stop(): Promise<void> {
    await Promise.all(this.workers.map((worker) => worker.stop()));
  }
}
