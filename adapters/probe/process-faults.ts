import { nowMs } from '../../base/clock.js';
import { isMeantFor } from '../faults/selection.js';
import { lruMap } from '../../base/lru.js';
import type { SharedProbeState } from './tap.js';

const maxRemembered = 10_000;

/** Applies the faults that act on the probe's own process, and undoes each when it ends. */
export class ProcessFaults {
  readonly #undos = new Map<string, () => void>();
  /** Faults that act only once. They stay in force until they are healed, and must not act again meanwhile. */
  readonly #doneOnce = lruMap<string, true>(maxRemembered);

  update({ agent, reporter, held }: SharedProbeState): void {
    const inForce = agent.faults.inForce(nowMs());
    for (const [id, undo] of this.#undos) if (!inForce.has(id) && this.#undos.delete(id)) undo();
    const { instance, components } = reporter.identity;
    for (const [id, { command, behavior }] of inForce) {
      const component = components.find((name) => isMeantFor(command, instance, name));
      if (!behavior.inProcess || component === undefined || this.#undos.has(id) || this.#doneOnce.has(id))
        continue;
      reporter.note(component, { kind: 'faulted', fault: id });
      const undo = behavior.inProcess();
      if (undo) this.#undos.set(id, undo);
      else this.#doneOnce.set(id, true);
      reporter.beat();
    }
    for (const holding of Object.values(held)) holding.release(({ fault }) => !inForce.has(fault));
  }
}
