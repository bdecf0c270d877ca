import { accessSync, constants, existsSync, readdirSync, realpathSync } from 'node:fs';
import { delimiter, join } from 'node:path';

export interface Installation {
  server: string;
  epmd: string;
  /** A PATH on which the server finds its Erlang. */
  path: string;
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

export const pathFolders = (): string[] => (process.env.PATH ?? '').split(delimiter).filter(Boolean);

export const findProgram = (name: string, folders = pathFolders()): string | undefined =>
  folders.map((folder) => join(folder, name)).find(isExecutable);

/** The RabbitMQ that belongs to a folder of programs, such as /usr/bin. */
export function installationAt(bin: string): Installation | undefined {
  // Debian and conda put wrappers on the PATH, which insist on their own user and folders.
  const scripts = [join(bin, '../lib/rabbitmq/sbin'), join(bin, '../lib/rabbitmq/bin'), bin];
  const folders = [bin, ...pathFolders()];
  const server = findProgram('rabbitmq-server', scripts);
  const epmd = findProgram('epmd', folders);
  return server && epmd ? { server, epmd, path: folders.join(delimiter) } : undefined;
}

/** The folders of its plug-ins. Undefined if they are not kept beside its scripts, as under Homebrew. */
export function pluginFoldersOf({ server }: Installation): string[] | undefined {
  const own = join(realpathSync(server), '../../plugins');
  // Debian and Red Hat look in the second folder for plug-ins that were added.
  const folders = [own, join(server, '../../plugins'), '/usr/lib/rabbitmq/plugins'].filter((path) =>
    existsSync(path),
  );
  return folders.includes(own) ? [...new Set(folders.map((folder) => realpathSync(folder)))] : undefined;
}

/** The plug-ins that it can enable, if that is known. */
export const pluginsOf = (installation: Installation): string[] | undefined =>
  pluginFoldersOf(installation)?.flatMap((folder) =>
    readdirSync(folder).map((name) => name.replace(/-.*/, '')),
  );
