import { withOutFolder } from '../simulation/recording/out/out-folder.js';
import { silentProgress } from '../simulation/render/progress.js';
import type { Report } from '../simulation/recording/report.js';
import { loadScenario } from '../simulation/actions/load-scenario.js';
import { settingsFrom } from './settings.js';
import { withSession } from './with-session.js';

export type { ActionContext, CustomAction } from '../simulation/actions/custom.js';
export type { Report, Verdict } from '../simulation/recording/report.js';
export { summaryOf } from '../simulation/render/summary.js';

export interface RunScenarioOptions {
  /** The RabbitMQ to use, as an AMQP URL. Without it or `EVENTSIM_BROKER_URL`, a private broker is started. */
  broker?: string;
  /** Decides which events the faults hit, in place of the scenario's own seed. */
  seed?: number;
  /** The folder to record into. The default is a new folder under `.eventsim/`. */
  out?: string;
  /** Lets purgeQueue, deleteQueue and unbind act on the given broker. */
  allowDestructive?: boolean;
  /** Interrupts the run. Its faults are healed and its processes are stopped before the promise rejects. */
  signal?: AbortSignal;
}

/**
 * Runs a scenario, as `eventsim run` does, and prints nothing.
 *
 * @param path The scenario's YAML file.
 * @param options What the command takes as flags.
 * @returns The report, whatever its verdict. The promise rejects on bad input, or if the system could not be started.
 */
export async function runScenario(path: string, options: RunScenarioOptions = {}): Promise<Report> {
  return withOutFolder(options.out, 'recording', async (out) => {
    const scenario = await loadScenario(path);
    const { seed = scenario.seed, signal = new AbortController().signal } = options;
    return withSession(
      {
        settings: await settingsFrom(options, { allowDestructive: options.allowDestructive }),
        signal,
        progress: silentProgress,
      },
      (session) => session.run({ ...scenario, seed }, out),
    );
  });
}
