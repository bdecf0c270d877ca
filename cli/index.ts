import { withOutFolder } from '../simulation/recording/out/out-folder.js';
import { silentProgress } from '../simulation/render/progress.js';
import type { Report } from '../simulation/recording/report.js';
import { loadScenario } from '../simulation/actions/load-scenario.js';
import { settingsFrom } from './options.js';
import { withSession } from './with-session.js';

export type { ActionContext, CustomAction } from '../simulation/actions/custom.js';
export type { Report, Verdict } from '../simulation/recording/report.js';
export { summaryOf } from '../simulation/render/summary.js';

export interface RunScenarioOptions {
  broker?: string;
  seed?: number;
  /** The folder to record into. */
  out?: string;
  /** Lets purgeQueue, deleteQueue and unbind act on the given broker. */
  allowDestructive?: boolean;
  signal?: AbortSignal;
}

/** Does what `eventsim run` does. It rejects on bad input, and resolves with the report whatever the verdict. */
export async function runScenario(path: string, options: RunScenarioOptions = {}): Promise<Report> {
  return withOutFolder(options.out, 'recording', async (out) => {
    const scenario = await loadScenario(path);
    const { seed = scenario.seed, signal = new AbortController().signal } = options;
    return withSession(
      {
        settings: settingsFrom(options, { allowDestructive: options.allowDestructive }),
        signal,
        progress: silentProgress,
      },
      (session) => session.run({ ...scenario, seed }, out),
    );
  });
}
