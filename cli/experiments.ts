import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseDocument } from 'yaml';
import { InputError } from '../base/errors.js';
import { nearest, quoted } from '../base/text.js';
import { readTextFile } from '../base/files/text-file.js';
import { newOutFolder, withOutFolders } from '../simulation/recording/out/out-folder.js';
import { progressOn } from '../simulation/render/progress.js';
import { parseScenario, type RunnableScenario } from '../simulation/actions/load-scenario.js';
import { resultsText, type Row, rowOf, trendsIn } from './experiments/results.js';
import {
  allSeries,
  eventsPerSecond,
  runSeconds,
  type ExperimentSeries,
  type ExperimentTrial,
} from './experiments/series.js';
import type { RunOptions } from './options.js';
import { settingsFrom } from './settings.js';
import { print, printJson } from './output.js';
import { withSession } from './with-session.js';

export interface ExperimentFlags extends RunOptions {
  only: string[];
}

const example = fileURLToPath(new URL('../../sut-example/correlation/', import.meta.url));

function chosen(only: readonly string[]): ExperimentSeries[] {
  const names = allSeries.map(({ name }) => name);
  const unmatched = only.find((start) => !names.some((name) => name.startsWith(start)));
  if (unmatched !== undefined)
    throw new InputError(`No series starts with ${quoted(unmatched)}.${nearest(unmatched, names)}`);
  return allSeries.filter(({ name }) => only.length === 0 || only.some((start) => name.startsWith(start)));
}

/** Writes the example's prices to a file, repeated until there are enough for the highest load, and returns its path. */
function writeStore(folder: string): string {
  const rows = readTextFile(join(example, 'generated-prices.jsonl')).trim().split('\n');
  const lines = Array.from({ length: eventsPerSecond[5000] * runSeconds }, (_, index) =>
    JSON.stringify({ ...(JSON.parse(rows[index % rows.length] ?? '') as object), n: index + 1 }),
  );
  const path = join(folder, 'prices.jsonl');
  writeFileSync(path, `${lines.join('\n')}\n`);
  return path;
}

export function scenarioOf(
  series: ExperimentSeries,
  { load, changes }: ExperimentTrial,
  store: string,
): RunnableScenario {
  const path = join(example, 'experiments', `${series.scenario}.yaml`);
  const document = parseDocument(readTextFile(path));
  for (const [key, value] of Object.entries(changes)) document.setIn(['faults', 0, ...key.split('.')], value);
  document.setIn(['system', 'env', 'STORE'], store);
  document.setIn(['workload', 'file'], store);
  document.setIn(['workload', 'count'], eventsPerSecond[load] * runSeconds);
  document.setIn(['workload', 'rate'], `${eventsPerSecond[load]}/s`);
  return parseScenario(document.toString(), path);
}

export async function experiments(flags: ExperimentFlags, signal: AbortSignal): Promise<void> {
  const trials = chosen(flags.only).flatMap((series) =>
    series.trials.map((trial, index) => ({ series, trial, index })),
  );
  const folder = flags.out ?? newOutFolder();
  const paths = trials.map(({ series, index }) => join(folder, `${series.name}-${index + 1}`));
  const progress = progressOn(process.stderr);
  const rows: Row[] = [];
  await withOutFolders(paths, 'recording', async (folders) =>
    withSession({ settings: await settingsFrom(flags), signal, progress }, async (session) => {
      for (const out of folders) session.lookAfter(out);
      const store = writeStore(session.temporaryFolder());
      for (const { series, trial } of trials) {
        progress.say(`${rows.length + 1} of ${trials.length}: ${series.name} ${trial.label}`);
        const scenario = scenarioOf(series, trial, store);
        const out = folders[rows.length];
        rows.push(
          rowOf(
            series.name,
            trial,
            await session.run({ ...scenario, seed: flags.seed ?? scenario.seed }, out),
          ),
        );
      }
    }),
  );
  const trends = trendsIn(rows);
  if (flags.json) printJson({ rows, trends });
  else print(`\n${resultsText(rows, trends)}`);
}
