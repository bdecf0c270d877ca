import { nowMs } from '../base/clock.js';
import { exitCodes, InputError } from '../base/errors.js';
import { loadScenario } from '../simulation/actions/load-scenario.js';
import {
  newOutFolder,
  type OutFolder,
  withOutFolder,
  withOutFolders,
} from '../simulation/recording/out/out-folder.js';
import { runsJunit, runsText } from '../simulation/render/many-runs.js';
import { progressOn } from '../simulation/render/progress.js';
import { runMany } from '../simulation/run/many-runs.js';
import { writeJunit } from './junit-file.js';
import type { RunOptions, ServingFlags } from './options.js';
import { settingsFrom } from './settings.js';
import { print, printJson } from './output.js';
import { withSession } from './with-session.js';

export interface ManyRunsFlags extends RunOptions, ServingFlags {
  junit?: string;
  latency?: boolean;
  allowDestructive?: boolean;
}

const maxRuns = 10_000;

export const runSeeds = (
  path: string,
  count: number,
  flags: ManyRunsFlags,
  signal: AbortSignal,
): Promise<number> =>
  withOutFolder(flags.out, 'runs', async (given) => {
    if (count < 1 || count > maxRuns) throw new InputError(`--runs must be from 1 to ${maxRuns}.`);
    if (flags.console || flags.latency || flags.metricsPort !== undefined)
      throw new InputError(
        '--console, --latency and --metrics-port show one run. Leave out --runs, and give its --seed.',
      );
    const settings = await settingsFrom(flags, { allowDestructive: flags.allowDestructive });
    const scenario = await loadScenario(path);
    const [progress, startMs] = [progressOn(process.stderr), nowMs()];
    async function runInto(out: OutFolder | undefined): Promise<number> {
      if (!out) return withOutFolders([newOutFolder()], 'runs', ([made]) => runInto(made));
      const report = await withSession({ settings, signal, progress, isTerse: true }, (session) =>
        runMany({ ...scenario, seed: flags.seed ?? scenario.seed }, count, session, out, progress),
      );
      writeJunit(flags.junit, () => runsJunit(report, nowMs() - startMs));
      if (flags.json) printJson(report);
      else print(`\n${runsText(report)}`);
      return exitCodes[report.verdict];
    }
    return runInto(given);
  });
