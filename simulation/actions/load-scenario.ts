import { readScenarioText } from '../scenario/extending.js';
import { actionModulesOf, parseScenarioWith } from '../scenario/parse.js';
import type { Scenario } from '../scenario/scenario.js';
import type { Action, ActionTable } from './core/action.js';
import { loadActions } from './custom.js';
import { builtInActions } from './table.js';

/** A scenario whose faults can be started. */
export type RunnableScenario = Scenario<Action>;

/** Reads a scenario file, and imports the modules under its `actions`. Throws an InputError with a line for each mistake. */
export async function loadScenario(path: string): Promise<RunnableScenario> {
  const source = readScenarioText(path);
  const { files, folder } = actionModulesOf(source, path);
  return parseScenario(source, path, await loadActions(files, folder));
}

/** Reads a scenario from its text, with actions that have been loaded already. */
export const parseScenario = (
  source: string,
  path: string,
  actions: ActionTable = builtInActions,
): RunnableScenario => parseScenarioWith(source, path, actions);
