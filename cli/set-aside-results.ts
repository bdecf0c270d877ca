import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import type { OutFolderKind } from '../simulation/recording/out/inventory.js';
import { withOutFolders } from '../simulation/recording/out/out-folder.js';

/** The folders under `--out` from which each command's verdict is read. */
const results = new Map<string | undefined, { kind: OutFolderKind; folders: string[] }>([
  ['run', { kind: 'recording', folders: ['.'] }],
  ['demo', { kind: 'recording', folders: ['fragile', 'hardened'] }],
  ['explore', { kind: 'exploration', folders: ['.'] }],
]);

/** For a command line that was refused: sets aside the results in its `--out` folder, so that no earlier pass remains. */
export async function setAsideResults(args: string[]): Promise<void> {
  const { out } = parseArgs({ args, strict: false, options: { out: { type: 'string' } } }).values;
  const result = results.get(args[0]);
  if (typeof out !== 'string' || !result) return;
  const paths = result.folders.map((folder) => join(out, folder)).filter(existsSync);
  // If the folder cannot be claimed, that error is dropped, since the mistyped flag is the one to report.
  await withOutFolders(paths, result.kind, () => Promise.resolve()).catch(() => {});
}
