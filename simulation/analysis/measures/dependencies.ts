import { byText } from '../../../base/sets.js';
import { callIn } from '../../../schemas/call.js';
import { dependencyKinds, type Observation } from '../../../schemas/observation.js';
import type { DependencyReport } from '../../recording/report.js';

/** Counts the calls about events that each component made to each dependency. */
export class DependencyMeter {
  readonly #links = new Map<string, DependencyReport & { lastCommit?: string }>();

  take(row: Observation, incarnation: string): void {
    if (!dependencyKinds.has(row.kind)) return;
    const { component, peer: dependency } = row;
    const name = JSON.stringify([component, dependency]);
    const link = this.#links.get(name) ?? { component, dependency, calls: 0, failed: 0 };
    this.#links.set(name, link);
    if (row.kind !== 'called' || row.keys.length === 0) return;
    const { commit, outcome } = callIn(row);
    // The rows of one commit are recorded together, and count as one call.
    const id = `${incarnation} ${commit}`;
    if (id === link.lastCommit) return;
    link.lastCommit = id;
    link.calls++;
    if (outcome === 'failed') link.failed++;
  }

  get report(): DependencyReport[] {
    return [...this.#links].sort(([a], [b]) => byText(a, b)).map(([, { lastCommit: _, ...link }]) => link);
  }
}
