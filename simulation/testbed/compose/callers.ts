import { until } from '../../../base/clock.js';
import { type Listed, listContainers } from './create-containers.js';
import type { Engine } from './engine/engine.js';

const timeoutMs = 10_000;

/** Knows which of a run's containers has which IP address. A container may get another each time it starts. */
export class Callers {
  readonly #engine: Engine;
  readonly #project: string;
  readonly #signal: AbortSignal;
  #listing: Promise<Listed[]> | undefined;

  constructor(engine: Engine, project: string, signal: AbortSignal) {
    this.#engine = engine;
    this.#project = project;
    this.#signal = signal;
  }

  /** Call it when a container has exited, since the next one to start may get its address. */
  forget(): void {
    this.#listing = undefined;
  }

  /** A container can connect before the engine lists it as running, so this waits for one that matches. */
  async find(matches: (container: Listed) => boolean, withinMs = timeoutMs): Promise<Listed | undefined> {
    let found: Listed | undefined;
    const isFound = async (): Promise<boolean> => {
      const listing = (this.#listing ??= listContainers(this.#engine, this.#project, false).catch(() => []));
      found = (await listing).find(matches);
      if (!found && this.#listing === listing) this.forget();
      return found !== undefined;
    };
    await until(isFound, { timeoutMs: withinMs, everyMs: 20, signal: this.#signal });
    return found;
  }
}
