import { nowMs, until } from '../../../base/clock.js';
import type { Death } from '../../recording/manifest.js';
import { namesOf, type SystemSpec } from '../../scenario/system-section.js';
import { asDeclareRace } from './declare-race.js';
import { Worker, type WorkerContext } from './worker.js';

/** All instances of all components that a run starts. A job runs to its end, and a service runs until it is stopped. */
export class Fleet {
  readonly workers: readonly Worker[];
  /** When the traffic began. */
  begunAtMs = Infinity;

  /** `mostInstances` says how far a `scale` fault may scale the process that has these names. The extra ones wait as spares. */
  static of(
    { components }: SystemSpec,
    mostInstances: (names: string[]) => number,
    context: WorkerContext,
  ): Fleet {
    return new Fleet(
      Object.entries(components).flatMap(([name, spec]) =>
        Array.from(
          { length: Math.max(spec.instances, mostInstances(namesOf(name, spec))) },
          (_, index) => new Worker(name, index + 1, spec, context),
        ),
      ),
    );
  }

  constructor(workers: readonly Worker[]) {
    this.workers = workers;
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

  /** Why probes could not observe their programs. The proxy needs no such list, since it reports a refused connection as an observation. */
  get obstacles(): string[] {
    return this.workers.flatMap(({ spec, obstacle }) => (spec.adapter !== 'proxy' && obstacle) || []);
  }

  get isRecovering(): boolean {
    return this.services.some(({ state }) => state === 'down' || state === 'starting');
  }

  /** Whether the run started this instance, and it is now dead or paused. */
  isOut(instance: string): boolean {
    return this.workers.some(
      (worker) => worker.instance === instance && (worker.isPaused || !worker.isRunning),
    );
  }

  /** Resolves when every service is ready. Throws if one exits, or is not ready in time. */
  async startServices(signal: AbortSignal): Promise<void> {
    const { services } = this;
    const startMs = nowMs();
    for (const worker of services) worker.start();
    const areReady = async (): Promise<boolean> => {
      for (const worker of services.filter(({ isRunning }) => !isRunning)) {
        await worker.awaitExitRecorded();
        worker.assertAlive();
      }
      const waiting = services.filter((worker) => worker.state !== 'ready');
      const late = waiting.find((worker) => nowMs() - startMs > worker.spec.readyWithin);
      if (late) throw late.notReadyError;
      return waiting.length === 0;
    };
    await until(areReady, { timeoutMs: Infinity, signal }).catch((error: unknown) => {
      throw asDeclareRace(error);
    });
  }

  /** Starts the jobs as the traffic begins. From now on a service that exits is restarted, if the scenario says so. */
  begin(): void {
    this.begunAtMs = nowMs();
    for (const worker of this.services) worker.assertAlive();
    for (const worker of this.workers) worker.allowRestarts();
    for (const job of this.jobs) job.start();
  }

  async stop(): Promise<void> {
    await Promise.all(this.workers.map((worker) => worker.stop()));
  }
}
