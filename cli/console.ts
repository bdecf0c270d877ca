import { once } from 'node:events';
import { resolve } from 'node:path';
import { listen } from '../runtime/http-server.js';
import { serveMetrics } from '../runtime/metrics.js';
import type { Settings } from '../runtime/settings.js';
import { loadActions } from '../simulation/actions/custom.js';
import { Board } from '../simulation/console/board.js';
import { RunningSystems } from '../simulation/console/running-systems.js';
import { consoleServer } from '../simulation/console/server.js';
import { progressOn } from '../simulation/render/progress.js';
import { loadScenario } from '../simulation/actions/load-scenario.js';
import { launchers } from './launchers.js';
import { type CommonOptions, type ServingFlags, consoleSettings, settingsFrom } from './options.js';
import { withSession } from './with-session.js';

export interface ConsoleFlags extends CommonOptions, ServingFlags {
  runs?: string[];
  actions?: string[];
  allowDestructive?: boolean;
}

const progress = progressOn(process.stderr);

async function serveConsole(
  settings: Settings,
  board: Board,
  { runs = [], actions: files = [] }: ConsoleFlags,
): Promise<() => Promise<unknown>> {
  for (const folder of ['.eventsim', ...runs]) board.pastRuns.add(folder);
  const actions = { files: files.map((file) => resolve(file)), table: await loadActions(files, '.') };
  const running =
    settings.brokerUrl === ''
      ? undefined
      : new RunningSystems({ settings, launchers, observer: board, actions });
  const server = consoleServer({ settings, board, running });
  const close = (): Promise<unknown> => Promise.all([server.close(), running?.close()]);
  try {
    await running?.open();
    progress.say(
      `The console is at ${await listen(server, { host: settings.host, port: settings.consolePort })}`,
    );
    return close;
  } catch (error) {
    await close();
    throw error;
  }
}

/** Serves the console and the metrics that were asked for, while `use` goes on. With neither, there is no board. */
export async function withBoard<Result>(
  settings: Settings,
  flags: ConsoleFlags,
  use: (board: Board | undefined) => Promise<Result>,
): Promise<Result> {
  const { metricsPort } = settings;
  if (!flags.console && metricsPort === null) return use(undefined);
  const board = new Board(settings, { isInteractive: flags.console ?? false, allowExec: flags.allowExec });
  const closers = [];
  try {
    if (flags.console) closers.push(await serveConsole(settings, board, flags));
    const metrics =
      metricsPort === null
        ? undefined
        : await serveMetrics(board.registry, { ...settings, port: metricsPort });
    if (metrics) progress.say(`Metrics are at ${metrics.url}/metrics`);
    closers.push(metrics?.close);
    return await use(board);
  } finally {
    await Promise.all(closers.map(async (close) => close?.()));
  }
}

/** Here Ctrl-C is the usual way out, and no interruption. */
export async function untilStopped(signal: AbortSignal, work?: Promise<void>): Promise<void> {
  progress.say('The console stays open until Ctrl-C');
  await work?.catch((error: unknown) => {
    if (!signal.aborted) throw error;
  });
  if (!signal.aborted) await once(signal, 'abort');
}

export async function openConsole(
  path: string | undefined,
  flags: ConsoleFlags,
  signal: AbortSignal,
): Promise<void> {
  const settings = settingsFrom(flags, {
    ...consoleSettings(flags),
    allowDestructive: flags.allowDestructive,
  });
  const scenario = path === undefined ? undefined : await loadScenario(path);
  await withBoard(settings, { ...flags, console: true }, (observer) =>
    withSession({ settings, signal, progress, observer }, (session) =>
      untilStopped(signal, scenario && session.attend(scenario, 'endless')),
    ),
  );
}
