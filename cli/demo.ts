import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { causes } from '../ledger/outcome.js';
import { exitCodes, InputError } from '../base/errors.js';
import { plain } from '../base/text.js';
import { readTextFile } from '../base/files/text-file.js';
import { newOutFolder, type OutFolder, withOutFolders } from '../simulation/recording/out/out-folder.js';
import { progressOn } from '../simulation/render/progress.js';
import type { Report } from '../simulation/recording/report.js';
import { summaryOf } from '../simulation/render/summary.js';
import { loadScenario, type RunnableScenario } from '../simulation/actions/load-scenario.js';
import { untilStopped, withBoard } from './with-board.js';
import { type ServingFlags, consoleSettings, type RunOptions } from './options.js';
import { settingsFrom } from './settings.js';
import { inColour, print, printJson } from './output.js';
import { readPrices } from './prices.js';
import { withSession } from './with-session.js';

export interface DemoOptions extends RunOptions, ServingFlags {
  prices?: string;
  columns?: string;
  decimal?: 'point' | 'comma';
}

const example = fileURLToPath(new URL('../../sut-example/correlation/', import.meta.url));

const modes = {
  fragile: 'Fragile: each worker acks first and works afterwards, with no confirms.',
  hardened: 'Hardened: the same kills, but each worker acks only when its output is confirmed.',
};

async function scenarioFor(
  mode: string,
  store: string | undefined,
  seed: number | undefined,
): Promise<RunnableScenario> {
  const scenario = await loadScenario(join(example, 'kills.yaml'));
  scenario.name = `the ${mode} example under kills`;
  scenario.seed = seed ?? scenario.seed;
  scenario.system.env.MODE = mode;
  if (store !== undefined && scenario.workload) {
    scenario.system.env.STORE = store;
    scenario.workload = { ...scenario.workload, file: store, count: undefined };
  }
  return scenario;
}

/** Replicas write out of order, so the last result is the one with the highest n. */
function lastResult({ recording }: Report): { n: number; r: number | null } {
  const path = join(recording, 'scratch', 'results.jsonl');
  const lines = existsSync(path) ? readTextFile(path).split('\n').filter(Boolean) : [];
  return lines
    .map((line) => JSON.parse(line) as { n: number; r: number | null })
    .reduce((last, result) => (result.n > last.n ? result : last), { n: 0, r: null });
}

export async function demo(options: DemoOptions, signal: AbortSignal): Promise<number> {
  const { out } = options;
  const paths = out === undefined ? [] : Object.keys(modes).map((mode) => join(out, mode));
  return withOutFolders(paths, 'recording', (claimed) => runBoth(claimed, options, signal));
}

/** `claimed` has a folder for each run, if `--out` was given. */
async function runBoth(claimed: OutFolder[], options: DemoOptions, signal: AbortSignal): Promise<number> {
  const settings = await settingsFrom(options, consoleSettings(options));
  if (options.prices === undefined && options.columns !== undefined)
    throw new InputError('--columns goes with --prices.');
  const pairs =
    options.prices === undefined ? undefined : readPrices(options.prices, options.columns, options.decimal);
  const folder = options.out ?? newOutFolder();

  const progress = progressOn(process.stderr);
  return withBoard(settings, options, (observer) =>
    withSession({ settings, signal, progress, observer }, async (session) => {
      for (const out of claimed) session.lookAfter(out);
      const store = pairs && join(session.temporaryFolder(), 'prices.jsonl');
      if (store) writeFileSync(store, pairs.map((pair) => `${JSON.stringify(pair)}\n`).join(''));
      const runIn = async (mode: keyof typeof modes): Promise<Report> => {
        progress.say(modes[mode]);
        const out = claimed[Object.keys(modes).indexOf(mode)] ?? join(folder, mode);
        const report = await session.run(await scenarioFor(mode, store, options.seed), out);
        if (!options.json) print(`\n${summaryOf(report, inColour)}\n`);
        return report;
      };
      const code = conclude([await runIn('fragile'), await runIn('hardened')], options);
      if (options.console)
        await untilStopped(signal, session.attend(await loadScenario(join(example, 'live.yaml')), 'endless'));
      return code;
    }),
  );
}

/** Prints what the two runs showed. The demo succeeds if the first failed for known causes and the second passed. */
function conclude(runs: readonly [Report, Report], options: DemoOptions): number {
  const [fragile, hardened] = runs;
  const isExplained = fragile.losses.every(({ cause }) => cause !== causes.unexplained);
  const wentAsExpected = fragile.verdict === 'fail' && isExplained && hardened.verdict === 'pass';
  const { n, r } = lastResult(hardened);
  if (options.json) printJson({ runs, correlation: r });
  else {
    const source = options.prices === undefined ? 'generated prices' : plain(options.prices);
    const warning = wentAsExpected
      ? ''
      : 'The demo did not go as it should: the first run must fail, and the second pass.\n';
    const lost = `Of ${hardened.lifecycles.emitted} events, the fragile example lost ${fragile.lifecycles.lost} and the hardened one ${hardened.lifecycles.lost}.`;
    print(
      `${warning}${lost}\nOver ${n} pairs of ${source}, r = ${r?.toFixed(12) ?? 'undefined, as one price never changes'}\n`,
    );
  }
  return wentAsExpected ? exitCodes.pass : exitCodes.fail;
}
