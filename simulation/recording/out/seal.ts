import {
  closeSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readdirSync,
  readSync,
  renameSync,
  writeSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { ifPermitted, remove, statsOf, treeOf } from './file-tree.js';
import { fingerprintsOf, type OutFolderKind, readInventory, writeInventory } from './inventory.js';

/** All that `seal` needs. The supervisor keeps a copy, so that it can finish the folder if the run is killed. */
export interface Sealing {
  folder: string;
  kind: OutFolderKind;
  id: string;
  passwords: string[];
}

const chunkBytes = 2 ** 20;

/** Overwrites each password in a file with the same number of asterisks, so that a binary file keeps its offsets. */
function overwrite(path: string, passwords: readonly Buffer[]): void {
  const overlap = Math.max(...passwords.map(({ length }) => length));
  const size = statsOf(path)?.size ?? 0;
  const [chunk, file] = [Buffer.allocUnsafe(Math.min(size, chunkBytes + overlap)), openSync(path, 'r+')];
  try {
    for (let offset = 0; offset < size; offset += chunkBytes) {
      const bytes = chunk.subarray(0, readSync(file, chunk, 0, chunk.length, offset));
      for (const password of passwords)
        for (let at = bytes.indexOf(password); at >= 0; at = bytes.indexOf(password, at + 1))
          writeSync(file, '*'.repeat(password.length), offset + at);
    }
  } finally {
    closeSync(file);
  }
}

function hidePasswords(folder: string, paths: readonly string[], passwords: readonly string[]): void {
  if (passwords.length === 0) return;
  const sought = passwords.map((password) => Buffer.from(password));
  for (const path of paths.map((each) => join(folder, each))) {
    const stats = statsOf(path);
    // A file with another hard link also exists somewhere else, where it must not change.
    if (stats?.isFile() && stats.nlink === 1) ifPermitted(() => overwrite(path, sought));
  }
}

/**
 * Moves `from` into `to`. A file that is in the way is not overwritten, but moved to the folder that `keptFolder`
 * returns.
 */
function merge(folder: string, from: string, to: string, keptFolder: () => string): void {
  const [source, target] = [join(folder, from), join(folder, to)];
  if (statsOf(source)?.isDirectory() && statsOf(target)?.isDirectory()) {
    for (const name of readdirSync(source)) merge(folder, join(from, name), join(to, name), keptFolder);
    return remove(folder, [from]);
  }
  if (statsOf(target)) {
    mkdirSync(dirname(join(keptFolder(), to)), { recursive: true });
    renameSync(target, join(keptFolder(), to));
  }
  renameSync(source, target);
}

/**
 * Finishes a folder: hides the passwords in the programs' files, moves what the run wrote to its final place, and lists
 * it in the inventory.
 */
export function seal({ folder, kind, id, passwords }: Sealing): void {
  const inventory = readInventory(folder, kind);
  if (inventory?.open?.id !== id) return;
  let kept: string | undefined;
  const keptFolder = (): string => (kept ??= mkdtempSync(join(folder, 'kept-')));
  const written = inventory.open.files.filter((name) => statsOf(join(folder, name)));
  const inner = Object.entries(inventory.open.folders).flatMap(([name, working]) => {
    const paths = treeOf(folder, working).filter(
      (path) => name !== 'logs' || path === working || path.endsWith('.log'),
    );
    if (name === 'scratch') hidePasswords(folder, paths, passwords);
    if (working !== name && paths.length > 0) merge(folder, working, name, keptFolder);
    return paths.map((path) => name + path.slice(working.length));
  });
  const files = fingerprintsOf(folder, [...written, ...inner]);
  writeInventory(folder, kind, { files, previous: inventory.previous });
}
