import { exitCodes } from '../runtime/errors.js';
import { progressOn } from '../simulation/report/progress.js';
import { summaryOf } from '../simulation/report/summary.js';
import { loadScenario } from '../simulation/scenario/load.js';
import { type RunOptions, settingsFrom } from './options.js';
import { inColour, print, printJson } from './output.js';
import { withSession } from './with-session.js';

export async function run(path: string, options: RunOptions, signal: AbortSignal): Promise<number> {
  const settings = settingsFrom(options);
  const scenario = loadScenario(path);
  const report = await withSession({ settings, signal, progress: progressOn(process.stderr) }, (session) =>
    session.run({ ...scenario, seed: options.seed ?? scenario.seed }, options.out),
  );
  if (options.json) printJson(report);
  else print(`\n${summaryOf(report, inColour)}`);
  return exitCodes[report.verdict];
}
