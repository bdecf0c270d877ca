import { nowMs } from '../../base/clock.js';
import { isMeantFor } from '../faults/selection.js';
import { boundedMap } from '../core/bounded.js';
import type { Host } from './tap.js';

const maxRemembered = 10_000;

/** Keeps a probe's process under exactly the faults that are in force for it. */
export class ProcessFaults {
  readonly #undos = new Map<string, () => void>();
  readonly #struck = boundedMap<true>(maxRemembered);

  update({ agent, reporter, held }: Host): void {
    const inForce = agent.faults.inForce(nowMs());
    for (const [id, undo] of this.#undos) if (!inForce.has(id) && this.#undos.delete(id)) undo();
    const { instance, components } = reporter.identity;
    for (const [id, { command, behavior }] of inForce) {
      const component = components.find((name) => isMeantFor(command, instance, name));
      if (!behavior.inProcess || component === undefined || this.#undos.has(id) || this.#struck.has(id))
        continue;
      reporter.note(component, { kind: 'faulted', fault: id });
      const undo = behavior.inProcess();
      if (undo) this.#undos.set(id, undo);
      else this.#struck.set(id, true);
      reporter.beat();
    }
    for (const holding of Object.values(held)) holding.release(({ fault }) => !inForce.has(fault));
  }
}
