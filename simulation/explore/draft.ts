import { relative } from 'node:path';
import { stringify } from 'yaml';
import { YamlFile } from '../../schemas/yaml-file.js';
import type { Scenario } from '../scenario/scenario.js';

/** What sets one trial apart from the user's scenario. */
export interface Variation {
  name: string;
  seed: number;
  faults: readonly object[];
  /** Of the workload's events. Undefined for all. */
  count: number | undefined;
}

interface Stated {
  system: { components: Record<string, object> };
  workload?: object;
  lifecycle: object;
}

export const restartAfter = '200ms';
/** An event that goes round for ever is never lost, so a scenario's own expectations would miss it. */
export const noLoops = "!findings.exists(f, f.symptom in ['poison message', 'cycle'])";

/** The user's scenario, as a file in `folder` would state it. */
export function draftOf(
  scenario: Scenario,
  folder: string,
  { name, seed, faults, count }: Variation,
): string {
  const stated = new YamlFile(scenario.source, scenario.name).value as Stated;
  const components = Object.entries(stated.system.components).map(([key, spec]): [string, object] => [
    key,
    scenario.system.components[key]?.job || 'restart' in spec ? spec : { ...spec, restart: restartAfter },
  ]);
  const own = { name, seed, folder: relative(folder, scenario.folder) || '.' };
  return stringify(
    {
      ...own,
      ...stated,
      ...own,
      system: { ...stated.system, components: Object.fromEntries(components) },
      workload: stated.workload && { ...stated.workload, ...(count !== undefined && { count }) },
      lifecycle: 'drain' in stated.lifecycle ? stated.lifecycle : { ...stated.lifecycle, drain: '10s' },
      faults,
      expect: [...new Set([...scenario.expect, noLoops])],
    },
    { aliasDuplicateObjects: false, lineWidth: 0 },
  );
}
