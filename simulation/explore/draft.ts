import { relative } from 'node:path';
import { stringify } from 'yaml';
import { YamlFile } from '../../base/files/yaml-file.js';
import { changesBetween } from '../scenario/extending.js';
import type { Scenario } from '../scenario/scenario.js';
import { loops } from './cause.js';

/** What sets one trial apart from the user's scenario. */
export interface Variation {
  name: string;
  seed: number;
  faults: readonly object[];
  /** Of the workload's events. Undefined for all. */
  count: number | undefined;
  /** In place of the scenario's. */
  withinMs?: number | undefined;
}

interface Stated {
  system: { components: Record<string, object> };
  workload?: object;
  lifecycle: object;
}

export const restartAfter = '200ms';
/** An event that goes round for ever is never lost, so a scenario's own expectations would miss it. */
const noLoops = `!findings.exists(f, f.symptom in [${loops.map((name) => `'${name}'`).join(', ')}])`;

/** Our own kills would break such a constraint. */
export const countsInstances = (expression: string): boolean => /\binstances\b/.test(expression);

/** The user's scenario, as a file in `folder` would state it. */
export function draftOf(
  scenario: Scenario,
  folder: string,
  { name, seed, faults, count, withinMs }: Variation,
): string {
  const stated = new YamlFile(scenario.source, scenario.name).value as Stated;
  const components = Object.entries(stated.system.components).map(([key, spec]): [string, object] => [
    key,
    scenario.system.components[key]?.job || 'restart' in spec ? spec : { ...spec, restart: restartAfter },
  ]);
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
      lifecycle: { drain: '10s', ...stated.lifecycle, ...(withinMs && { within: `${withinMs}ms` }) },
      constraints: kept.length > 0 ? Object.fromEntries(kept) : undefined,
      faults,
      expect: [...new Set([...scenario.expect, noLoops])],
    },
    { aliasDuplicateObjects: false, lineWidth: 0 },
  );
}

/** The same as a file that extends the user's, at `path`. It copies no command and no variable, as those may hold secrets. */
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
