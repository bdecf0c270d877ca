import { once } from 'node:events';
import type { Settings } from '../runtime/settings.js';
import type { Board } from '../simulation/console/board.js';
import { progressOn } from '../simulation/render/progress.js';
import type { ConsoleFlags } from './options.js';

/**
 * Gives `use` a board to show its runs on, if the console or metrics were asked for. Most runs ask for neither, and
 * so the HTTP server and the metrics library are loaded only here.
 */
export async function withBoard<Result>(
  settings: Settings,
  flags: ConsoleFlags,
  use: (board: Board | undefined) => Promise<Result>,
): Promise<Result> {
  if (!flags.console && settings.metricsPort === null) return use(undefined);
  return (await import('./serve-board.js')).serveBoard(settings, flags, use);
}

/** Keeps the console open until Ctrl-C. That is the usual way to close it, so it does not count as an interruption. */
export async function untilStopped(signal: AbortSignal, work?: Promise<void>): Promise<void> {
  progressOn(process.stderr).say('The console stays open until Ctrl-C');
  await work?.catch((error: unknown) => {
    if (!signal.aborted) throw error;
  });
  if (!signal.aborted) await once(signal, 'abort');
}
