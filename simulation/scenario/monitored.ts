import { dirname, resolve } from 'node:path';
import { z } from 'zod';
import { name, text } from '../../base/files/yaml-fields.js';
import { YamlFile } from '../../base/files/yaml-file.js';
import { type Constraint, constraintProblem } from '../../constraints/variables.js';
import type { LifecycleRules } from '../../ledger/context/judging-context.js';
import { bodyFormatsOf } from './body-formats.js';
import { constraintsOf, constraintsSection, withoutPath } from './checks-section.js';
import { type Definitions, definitionsOf } from './definitions.js';
import { fileVariablesOf, withFileVariables } from './env-file.js';
import { readScenarioText } from './extending.js';
import { lifecycleSection } from './lifecycle-section.js';
import { lifecycleProblems } from './references.js';
import { rulesOf } from './scenario.js';
import { allNames, systemSection, type SystemSpec } from './system-section.js';

/** What monitoring takes from a scenario. Its workload, its faults and its commands play no part. */
export interface MonitoredSystem {
  system: SystemSpec;
  rules: LifecycleRules;
  definitions: Definitions | undefined;
}

const lifecycleFile = z.object({
  system: systemSection,
  lifecycle: lifecycleSection,
});

const constraintsFile = z.object({
  system: z.object({ name, version: name.default('1') }),
  lifecycle: z.unknown().optional(),
  constraints: constraintsSection.refine((section) => Object.keys(section).length > 0, 'There are none.'),
});

/** Reads a scenario's `system` and `lifecycle`. The file may lack the other keys. */
export function loadMonitored(path: string): MonitoredSystem {
  const file = new YamlFile(readScenarioText(path), path);
  const folder = resolve(dirname(path), file.as(z.object({ folder: text.default('.') })).folder);
  const { system, lifecycle } = file.as(withFileVariables(lifecycleFile, fileVariablesOf(file, folder)));
  file.refuse(lifecycleProblems(lifecycle, system.isRunning ? undefined : allNames(system)));
  return {
    system,
    rules: rulesOf({ system, lifecycle, bodyFormats: bodyFormatsOf(system, folder) }),
    definitions: system.definitions === undefined ? undefined : definitionsOf(system.definitions, folder),
  };
}

/** Reads a system's name and its constraints. The file may lack the other keys of a scenario. */
export function loadConstraints(path: string): {
  system: string;
  systemVersion: string;
  constraints: Constraint[];
  hasLifecycle: boolean;
} {
  const file = new YamlFile(readScenarioText(path), path);
  const { system, lifecycle, constraints: section } = file.as(constraintsFile);
  const constraints = constraintsOf(section, []);
  file.refuse(
    constraints.flatMap(({ component, expression, path: place }) => {
      const message = constraintProblem(expression, component !== null);
      return message === undefined ? [] : [{ path: place, message }];
    }),
  );
  return {
    system: system.name,
    systemVersion: system.version,
    constraints: constraints.map(withoutPath),
    hasLifecycle: lifecycle !== undefined,
  };
}
