import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { layouts, type OutFolderKind } from '../simulation/recording/out/inventory.js';
import { withOutFolders } from '../simulation/recording/out/out-folder.js';

/** The folders under `--out` from which each command's verdict is read. */
const results = new Map<string | undefined, { kinds: OutFolderKind[]; folders: string[] }>([
  ['run', { kinds: ['recording', 'runs'], folders: ['.'] }],
  ['demo', { kinds: ['recording'], folders: ['fragile', 'hardened'] }],
  ['explore', { kinds: ['exploration'], folders: ['.'] }],
]);

/** For a command line that was refused: sets aside the results in its `--out` folder, so that no earlier pass remains. */
export async function setAsideResults(args: string[]): Promise<void> {
  const { out } = parseArgs({ args, strict: false, options: { out: { type: 'string' } } }).values;
  const result = results.get(args[0]);
  if (typeof out !== 'string' || !result) return;
  for (const kind of result.kinds)
    await setAside(
      result.folders.map((folder) => join(out, folder)),
      kind,
    );
}

/** If a folder cannot be claimed, that error is dropped, since the command reports it or has a worse one to report. */
export async function setAside(folders: readonly string[], kind: OutFolderKind): Promise<void> {
  const paths = folders.filter((folder) =>
    layouts[kind].files.some((name) => existsSync(join(folder, name))),
  );
  await withOutFolders(paths, kind, () => Promise.resolve()).catch(() => {});
}
