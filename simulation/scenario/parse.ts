import { existsSync } from 'node:fs';
import { dirname, parse, resolve } from 'node:path';
import { z } from 'zod';
import { readTextFile } from '../../base/files/text-file.js';
import type { FaultPlan } from './fault-plan.js';
import type { FaultTable } from './faults-section.js';
import { bodyFormatsOf } from './body-formats.js';
import { definitionsOf } from './definitions.js';
import { fileVariablesOf, withFileVariables } from './env-file.js';
import { hasKey, listOf, text } from '../../base/files/yaml-fields.js';
import { nameProblems, referenceProblems } from './references.js';
import { type Scenario, scenarioFile } from './scenario.js';
import { YamlFile } from '../../base/files/yaml-file.js';

const folderOf = (path: string, folder = '.'): string => resolve(dirname(path), folder);

/** The paths of the modules under a scenario's `actions`. They must be loaded before its faults can be read. */
export function actionModulesOf(source: string, path: string): { files: string[]; folder: string } {
  const { actions, folder } = new YamlFile(source, path).as(
    z.object({ actions: listOf(text).default([]), folder: text.optional() }),
  );
  return { files: actions, folder: folderOf(path, folder) };
}

const rulesOutline = z.object({
  rules: z.record(z.string(), z.unknown()),
  inputs: z.record(z.string(), z.object({ exchange: text.optional() })).catch({}),
});

/** Only the names are needed here. The detector checks the rules themselves when it starts. */
function namesInRules(path: string | undefined): Pick<Scenario, 'situationNames' | 'situationExchanges'> {
  const { rules = {}, inputs = {} } =
    path === undefined ? {} : new YamlFile(readTextFile(path), path).as(rulesOutline);
  const exchanges = Object.values(inputs).flatMap(({ exchange }) => exchange ?? []);
  return {
    situationNames: Object.keys(rules),
    situationExchanges: exchanges.filter((name) => !name.startsWith('eventsim.')),
  };
}

/** Throws an InputError with a line for each mistake. `path` is for messages, and for the paths that the text has. */
export function parseScenarioWith<Plan extends FaultPlan>(
  source: string,
  path: string,
  actions: FaultTable<Plan>,
): Scenario<Plan> {
  const file = new YamlFile(source, path);
  const folder = folderOf(path, file.as(z.object({ folder: text.optional() })).folder);
  if (!existsSync(folder) && hasKey(file.value, 'folder'))
    file.refuse([{ path: ['folder'], message: `There is no folder ${folder}.` }]);
  const fileVariables = fileVariablesOf(file, folder);
  const scenario = file.as(withFileVariables(scenarioFile(actions), fileVariables));
  const { system } = scenario;
  const situations = namesInRules(scenario.situations && resolve(folder, scenario.situations));
  file.refuse(referenceProblems(scenario, situations.situationNames));
  return {
    ...scenario,
    name: scenario.name ?? parse(path).name,
    folder,
    source,
    fileVariables,
    actionTable: actions,
    ...situations,
    definitions: system.definitions === undefined ? undefined : definitionsOf(system.definitions, folder),
    bodyFormats: bodyFormatsOf(system, folder),
    checkNames: (names) => file.refuse(nameProblems(scenario, names)),
  };
}
