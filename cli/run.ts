import { exitCodes } from '../base/errors.js';
import { type OutFolder, withOutFolder } from '../simulation/recording/out/out-folder.js';
import { junitOf, unfinishedJunit } from '../simulation/render/junit.js';
import { latencyText } from '../simulation/render/latency-text.js';
import { progressOn } from '../simulation/render/progress.js';
import { summaryOf } from '../simulation/render/summary.js';
import { loadScenario } from '../simulation/actions/load-scenario.js';
import { limitHeapGrowth } from './heap.js';
import { writeJunit } from './junit-file.js';
import { untilStopped, withBoard } from './with-board.js';
import { type ManyRunsFlags, runSeeds } from './run-many.js';
import { setAside } from './set-aside-results.js';
import { consoleSettings } from './options.js';
import { settingsFrom } from './settings.js';
import { inColour, print, printJson } from './output.js';
import { withSession } from './with-session.js';

export interface RunFlags extends ManyRunsFlags {
  runs?: number;
}

export async function run(
  path: string,
  { runs, ...options }: RunFlags,
  signal: AbortSignal,
): Promise<number> {
  limitHeapGrowth();
  // The JUnit file is replaced first. If this run never finishes, CI must not read an earlier run's result from it.
  writeJunit(options.junit, () => unfinishedJunit(path));
  // One run and many write different files, so each would leave the other's verdict standing.
  if (options.out !== undefined) await setAside([options.out], runs === undefined ? 'runs' : 'recording');
  if (runs !== undefined) return runSeeds(path, runs, options, signal);
  return withOutFolder(options.out, 'recording', (out) => runInto(out, path, options, signal));
}

async function runInto(
  out: OutFolder | undefined,
  path: string,
  options: ManyRunsFlags,
  signal: AbortSignal,
): Promise<number> {
  const settings = await settingsFrom(options, {
    ...consoleSettings(options),
    allowDestructive: options.allowDestructive,
  });
  const scenario = await loadScenario(path);
  return withBoard(settings, options, async (observer) => {
    const report = await withSession(
      { settings, signal, progress: progressOn(process.stderr), observer },
      (session) => session.run({ ...scenario, seed: options.seed ?? scenario.seed }, out),
    );
    writeJunit(options.junit, () => junitOf(report));
    if (options.json) printJson(report);
    else print(`\n${summaryOf(report, inColour)}${options.latency ? latencyText(report) : ''}`);
    if (options.console) await untilStopped(signal);
    return exitCodes[report.verdict];
  });
}
