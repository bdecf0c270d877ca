import { existsSync } from 'node:fs';
import { dirname, parse, resolve } from 'node:path';
import { z } from 'zod';
import { type Constraint, constraintProblem } from '../../runtime/constraints/variables.js';
import { readTextFile } from '../../base/files/text-file.js';
import { loadActions } from './custom.js';
import { type ActionTable, builtInActions } from './table.js';
import { bodyFormatsOf } from '../scenario/body-formats.js';
import { constraintsOf, constraintsSection, withoutPath } from '../scenario/checks-section.js';
import { definitionsOf } from '../scenario/definitions.js';
import { readScenarioText } from '../scenario/extending.js';
import { listOf, name, text } from '../../base/files/yaml-fields.js';
import { nameProblems, referenceProblems } from '../scenario/references.js';
import { type Scenario, scenarioFile } from '../scenario/scenario.js';
import { YamlFile } from '../../base/files/yaml-file.js';

const folderOf = (path: string, folder = '.'): string => resolve(dirname(path), folder);

/** Throws an InputError with a line for each mistake. */
export async function loadScenario(path: string): Promise<Scenario> {
  const source = readScenarioText(path);
  const { actions, folder } = new YamlFile(source, path).as(
    z.object({ actions: listOf(text).default([]), folder: text.optional() }),
  );
  return parseScenario(source, path, await loadActions(actions, folderOf(path, folder)));
}

/** The detector itself checks the rest, when it starts. */
const ruleNamesIn = (path: string): string[] =>
  Object.keys(
    new YamlFile(readTextFile(path), path).as(z.object({ rules: z.record(z.string(), z.unknown()) })).rules,
  );

export function parseScenario(source: string, path: string, actions: ActionTable = builtInActions): Scenario {
  const file = new YamlFile(source, path);
  const scenario = file.as(scenarioFile(actions));
  const { system } = scenario;
  const folder = folderOf(path, scenario.folder);
  if (scenario.folder !== undefined && !existsSync(folder))
    file.refuse([{ path: ['folder'], message: `There is no folder ${folder}.` }]);
  const situationNames =
    scenario.situations === undefined ? [] : ruleNamesIn(resolve(folder, scenario.situations));
  file.refuse(referenceProblems(scenario, situationNames));
  return {
    ...scenario,
    name: scenario.name ?? parse(path).name,
    folder,
    source,
    actionTable: actions,
    situationNames,
    definitions: system.definitions === undefined ? undefined : definitionsOf(system.definitions, folder),
    bodyFormats: bodyFormatsOf(system, folder),
    checkNames: (names) => file.refuse(nameProblems(scenario, names)),
  };
}

const constraintsFile = z.object({
  system: z.object({ name, version: name.default('1') }),
  constraints: constraintsSection.refine((section) => Object.keys(section).length > 0, 'There are none.'),
});

/** For monitoring: the name and the constraints of a scenario, or of a file that has nothing else. */
export function loadConstraints(path: string): {
  system: string;
  systemVersion: string;
  constraints: Constraint[];
} {
  const file = new YamlFile(readTextFile(path), path);
  const { system, constraints: section } = file.as(constraintsFile);
  const constraints = constraintsOf(section, []);
  file.refuse(
    constraints.flatMap(({ component, expression, path: place }) => {
      const message = constraintProblem(expression, component !== null);
      return message === undefined ? [] : [{ path: place, message }];
    }),
  );
  return { system: system.name, systemVersion: system.version, constraints: constraints.map(withoutPath) };
}
