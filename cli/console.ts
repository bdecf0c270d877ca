import { progressOn } from '../simulation/render/progress.js';
import { loadScenario } from '../simulation/actions/load-scenario.js';
import { untilStopped, withBoard } from './with-board.js';
import { type ConsoleFlags, consoleSettings } from './options.js';
import { settingsFrom } from './settings.js';
import { withSession } from './with-session.js';

const progress = progressOn(process.stderr);

export async function openConsole(
  path: string | undefined,
  flags: ConsoleFlags,
  signal: AbortSignal,
): Promise<void> {
  const settings = await settingsFrom(flags, {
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
