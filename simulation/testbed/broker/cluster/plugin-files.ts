import { copyFileSync } from 'node:fs';
import { basename, delimiter, join } from 'node:path';
import { InputError, messageOf } from '../../../../base/errors.js';
import { type Installation, pluginFoldersOf } from '../installation.js';

/** Copies `.ez` files to this folder, and returns the variables with which a node finds them beside its own plug-ins. */
export function providePluginFiles(
  paths: readonly string[],
  folder: string,
  installation: Installation,
): Record<string, string> {
  if (paths.length === 0) return {};
  const own = pluginFoldersOf(installation);
  if (!own)
    throw new InputError(
      `EventSim can't tell where ${installation.server} keeps its plug-ins. Put ${basename(paths[0] ?? '')} there, and list it by its name.`,
    );
  for (const path of paths) {
    try {
      copyFileSync(path, join(folder, basename(path)));
    } catch (error) {
      throw new InputError(`system.broker.plugins: cannot read ${path}: ${messageOf(error)}`);
    }
  }
  return { RABBITMQ_PLUGINS_DIR: [...own, folder].join(delimiter) };
}
