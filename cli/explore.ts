import { basename, dirname, resolve } from 'node:path';
import { parseDuration } from '../base/units.js';
import { exitCodes, InputError } from '../base/errors.js';
import { quoted } from '../base/text.js';
import { explorationJunit } from '../simulation/explore/junit.js';
import { unfinishedJunit } from '../simulation/render/junit.js';
import type { ExploredKind } from '../simulation/scenario/explored-kinds.js';
import { writeJunit } from './junit-file.js';
import { explore } from '../simulation/explore/explore.js';
import { explorationText } from '../simulation/explore/text.js';
import { type OutFolder, withOutFolder } from '../simulation/recording/out/out-folder.js';
import { progressOn } from '../simulation/render/progress.js';
import { loadScenario } from '../simulation/actions/load-scenario.js';
import type { RunOptions } from './options.js';
import { settingsFrom } from './settings.js';
import { inColour, print, printJson, programName } from './output.js';
import { withSession } from './with-session.js';

export interface ExploreFlags extends RunOptions {
  budget?: string;
  repeats: number;
  jobs: number;
  also?: ExploredKind[];
  junit?: string;
  allowDestructive?: boolean;
}

const maxJobs = 32;

export async function exploreScenario(
  path: string,
  flags: ExploreFlags,
  signal: AbortSignal,
): Promise<number> {
  if (
    flags.out !== undefined &&
    resolve(flags.out) === dirname(resolve(path)) &&
    basename(path).startsWith('finding-')
  )
    throw new InputError(`${path} would be replaced. Choose another folder with --out.`);
  writeJunit(flags.junit, () => unfinishedJunit(path));
  return withOutFolder(flags.out, 'exploration', (out) => exploreInto(out, path, flags, signal));
}

async function exploreInto(
  out: OutFolder | undefined,
  path: string,
  flags: ExploreFlags,
  signal: AbortSignal,
): Promise<number> {
  if (flags.jobs < 1 || flags.jobs > maxJobs) throw new InputError(`--jobs must be from 1 to ${maxJobs}.`);
  const settings = await settingsFrom(flags, { allowDestructive: flags.allowDestructive });
  const scenario = await loadScenario(path);
  // Each fault on a node needs a trial of its own, in which the cluster has to become whole again.
  const { budget = (scenario.system.broker.nodes ?? 1) > 1 ? '15m' : '3m' } = flags;
  const budgetMs = parseDuration(budget);
  if (!budgetMs)
    throw new InputError(`--budget: ${quoted(budget)} is not a duration. Write it like 90s or 3m.`);
  const progress = progressOn(process.stderr);
  const { repeats, jobs, also = [], seed = scenario.seed } = flags;

  const exploration = await withSession({ settings, signal, progress, isTerse: true }, (session) =>
    explore({ ...scenario, seed }, session, {
      scenarioPath: resolve(path),
      budgetMs,
      repeats,
      jobs,
      also,
      out,
      brokerUrl: settings.brokerUrl,
      allowDestructive: settings.allowDestructive,
      progress,
    }),
  );
  writeJunit(flags.junit, () => explorationJunit(exploration, programName));
  if (flags.json) printJson(exploration);
  else print(`\n${explorationText(exploration, inColour, programName)}`);
  return exitCodes[exploration.verdict];
}
