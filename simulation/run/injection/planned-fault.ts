import type { Action } from '../../actions/core/action.js';
import type { FaultRecord } from '../../recording/manifest.js';
import { type FaultEntry, type FaultSpec, flatten } from '../../scenario/faults-section.js';

/** One fault of a run, with what the run has settled about it before it starts. */
export interface PlannedFault {
  spec: FaultSpec<Action>;
  /** The groups around it, outermost first, and then its own entry. */
  lineage: FaultEntry<Action>[];
  salt: string;
  /** The keys that can meet it, if they are known. */
  keys: Iterable<string> | undefined;
  /** What the recording will say about it. It is filled in as the fault runs. */
  record: FaultRecord;
}

/**
 * What a fault's random choices are made from. It doesn't depend on the fault's place in the scenario, so adding another
 * fault doesn't change which events this one hits. `twins` counts the earlier faults with the same kind and label.
 */
export const saltOf = (seed: number, { kind, label }: FaultSpec, twins = 0): string =>
  JSON.stringify([seed, kind, label, twins]);

const startsAtOnce = ({ atMs, when }: FaultEntry): boolean => atMs === 0 && when === undefined;

/** Whether it acts on events from the very first one. Of a sequence, only the first entry can. */
export const actsFromStart = ({ spec, lineage }: Pick<PlannedFault, 'spec' | 'lineage'>): boolean =>
  (spec.timing === 'events' || spec.trigger !== undefined) &&
  lineage.every(
    (entry, depth) =>
      startsAtOnce(entry) &&
      (!('entries' in entry) || !entry.inTurn || entry.entries[0] === lineage[depth + 1]),
  );

/** The faults of a run, by their entries. Each gets its id, its salt and its record here. */
export class PlannedFaults {
  readonly #faults = new Map<FaultEntry<Action>, PlannedFault>();
  readonly #seed: number;

  constructor(seed: number) {
    this.#seed = seed;
  }

  get all(): PlannedFault[] {
    return [...this.#faults.values()];
  }

  /** Undefined for the entry of a group. */
  of(entry: FaultEntry<Action>): PlannedFault | undefined {
    return this.#faults.get(entry);
  }

  /** `keys` are those of the whole run, if they are known. `isLate` says that the traffic has begun already. */
  add(entries: readonly FaultEntry<Action>[], keys: Iterable<string> | undefined, isLate: boolean): void {
    for (const { entry, lineage } of flatten(entries)) {
      if (!('fault' in entry)) continue;
      const spec = entry.fault;
      const { kind, label, components, planned = null } = spec;
      const number = this.#faults.size + 1;
      const twins = this.all.filter(({ record }) => record.kind === kind && record.label === label).length;
      // If it is on for only part of the run, which keys it meets depends on timing, and not on the seed alone.
      const isWindowed =
        isLate ||
        !actsFromStart({ spec, lineage }) ||
        // The `for` of a fault with a trigger counts only from its step.
        lineage.some(
          (each) => (each.everyMs ?? (each === entry && spec.trigger ? undefined : each.forMs)) !== undefined,
        );
      const record = {
        id: `${kind}#${number}`,
        kind,
        label: spec.isKnownByPlace ? `#${number}` : label,
        components,
        dependency: spec.dependency?.name,
        planned,
        reproducible: !isWindowed && (spec.isReproducible?.(keys !== undefined) ?? false),
        windows: [],
        fired: 0,
        firings: [],
        refusals: [],
        misses: [],
      };
      const salt = saltOf(this.#seed, spec, twins);
      this.#faults.set(entry, { spec, lineage, salt, keys: isWindowed ? undefined : keys, record });
    }
  }
}
