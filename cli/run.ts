import { exitCodes } from '../schemas/errors.js';
import { junitOf, unfinishedJunit } from '../simulation/report/junit.js';
import { progressOn } from '../simulation/report/progress.js';
import { summaryOf } from '../simulation/report/summary.js';
import { loadScenario } from '../simulation/scenario/load.js';
import { writeJunit } from './junit-file.js';
import { untilStopped, withBoard } from './console.js';
import { type ConsoleOptions, consoleSettings, type RunOptions, settingsFrom } from './options.js';
import { inColour, print, printJson } from './output.js';
import { withSession } from './with-session.js';

export interface RunFlags extends RunOptions, ConsoleOptions {
  junit?: string;
  allowDestructive?: boolean;
}

export async function run(path: string, options: RunFlags, signal: AbortSignal): Promise<number> {
  // Whatever happens next, the file of an earlier run must not be taken for this one's.
  writeJunit(options.junit, () => unfinishedJunit(path));
  const settings = settingsFrom(options, {
    ...consoleSettings(options),
    allowDestructive: options.allowDestructive,
  });
  const scenario = await loadScenario(path);
  return withBoard(settings, options, async (onlooker) => {
    const report = await withSession(
      { settings, signal, progress: progressOn(process.stderr), onlooker },
      (session) => session.run({ ...scenario, seed: options.seed ?? scenario.seed }, options.out),
    );
    writeJunit(options.junit, () => junitOf(report));
    if (options.json) printJson(report);
    else print(`\n${summaryOf(report, inColour)}`);
    if (options.console) await untilStopped(signal);
    return exitCodes[report.verdict];
  });
}
