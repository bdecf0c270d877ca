import { relative } from 'node:path';
import { stringify } from 'yaml';
import { YamlFile } from '../../base/files/yaml-file.js';
import { changesBetween } from '../scenario/extending.js';
import type { Scenario } from '../scenario/scenario.js';
import { loopSymptoms } from './cause.js';

/** What sets one trial apart from the user's scenario. */
export interface Variation {
  name: string;
  seed: number;
  faults: readonly object[];
  /** How many of the workload's events to send. Undefined for all. */
  count: number | undefined;
  /** Replaces the scenario's `lifecycle.within`. */
  withinMs?: number | undefined;
  /** The component that runs one instance more. */
  replica?: string | undefined;
  /** Replaces the scenario's `lifecycle.compare`. */
  compare?: true | { ignore?: string[]; show: string[] } | undefined;
}

interface Stated {
  system: { components: Record<string, object> };
  workload?: object;
  lifecycle: object;
}

export const restartAfter = '200ms';
/** An event that goes round for ever is never lost, so a scenario's own expectations would miss it. */
const noLoops = `!findings.exists(f, f.symptom in [${loopSymptoms.map((name) => `'${name}'`).join(', ')}])`;

/**
 * Whether a constraint reads the number of instances. Trials leave those out, because every injected kill would break
 * them.
 */
export const countsInstances = (expression: string): boolean => /\binstances\b/.test(expression);

/**
 * Gives the YAML of one trial: the user's scenario with the variation applied, and its paths made relative to `folder`.
 */
export function draftOf(
  scenario: Scenario,
  folder: string,
  { name, seed, faults, count, withinMs, replica, compare }: Variation,
): string {
  const stated = new YamlFile(scenario.source, scenario.name).value as Stated;
  const components = Object.entries(stated.system.components).map(([key, spec]): [string, object] => {
    const { job, instances = 1, hosts = [] } = scenario.system.components[key] ?? {};
    const isTwice = replica !== undefined && [key, ...hosts].includes(replica);
    return [
      key,
      { ...(!job && { restart: restartAfter }), ...spec, ...(isTwice && { instances: instances + 1 }) },
    ];
  });
  const kept = Object.entries(scenario.constraints)
    .map(
      ([key, list]) =>
        [
          key,
          list
            .filter(({ holds }) => !countsInstances(holds))
            .map(({ holds, grace }) => ({ holds, grace: `${grace}ms` })),
        ] as const,
    )
    .filter(([, list]) => list.length > 0);
  const own = { name, seed, folder: relative(folder, scenario.folder) || '.' };
  return stringify(
    {
      ...own,
      ...stated,
      ...own,
      system: { ...stated.system, components: Object.fromEntries(components) },
      workload: stated.workload && { ...stated.workload, ...(count !== undefined && { count }) },
      lifecycle: {
        drain: '10s',
        ...stated.lifecycle,
        ...(withinMs && { within: `${withinMs}ms` }),
        ...(compare && { compare }),
      },
      constraints: kept.length > 0 ? Object.fromEntries(kept) : undefined,
      faults,
      expect: [...new Set([...scenario.expect, noLoops])],
    },
    { aliasDuplicateObjects: false, lineWidth: 0 },
  );
}

/**
 * Gives the same trial as a short YAML file that `extends` the user's scenario at `path`. It copies no command and no
 * variable, since those may hold secrets.
 */
export function findingOf(scenario: Scenario, path: string, folder: string, variation: Variation): string {
  const valueOf = (source: string) => new YamlFile(source, scenario.name).value as Record<string, unknown>;
  const { folder: _, ...changes } = changesBetween(
    valueOf(scenario.source),
    valueOf(draftOf(scenario, folder, variation)),
  );
  const { name, seed, faults } = variation;
  return stringify(
    { extends: relative(folder, path), name, seed, ...changes, faults },
    { aliasDuplicateObjects: false, lineWidth: 0 },
  );
}
