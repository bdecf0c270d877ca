import { resolve } from 'node:path';
import { listen } from '../runtime/http-server.js';
import { serveMetrics } from '../runtime/metrics.js';
import type { Settings } from '../runtime/settings.js';
import { loadActions } from '../simulation/actions/custom.js';
import { Board } from '../simulation/console/board.js';
import { RunningSystems } from '../simulation/console/running-systems.js';
import { type ConsoleOptions, consoleServer } from '../simulation/console/server.js';
import { progressOn } from '../simulation/render/progress.js';
import { askFolder } from '../tool/api/folder-api.js';
import { launchers } from './launchers.js';
import type { ConsoleFlags } from './options.js';

const progress = progressOn(process.stderr);

const localStore: ConsoleOptions['localStore'] = {
  folder: '.eventsim/metamodels',
  ask: (request, files) => askFolder('.eventsim', request, files),
};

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
  const server = consoleServer({ settings, board, running, localStore });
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

/** Serves the console and the metrics that were asked for, until `use` has finished. */
export async function serveBoard<Result>(
  settings: Settings,
  flags: ConsoleFlags,
  use: (board: Board) => Promise<Result>,
): Promise<Result> {
  const { metricsPort } = settings;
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
