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

/** All that it takes to finish a folder. The supervisor has a copy, in case the run is killed. */
export interface Sealing {
  folder: string;
  kind: OutFolderKind;
  id: string;
  passwords: string[];
}

const chunkBytes = 2 ** 20;

/** Each password becomes as many asterisks, so that a binary file keeps its offsets. */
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
    // A file with a second name is also somewhere else, where it must not change.
    if (stats?.isFile() && stats.nlink === 1) ifPermitted(() => overwrite(path, sought));
  }
}

/** Moves `from` into `to`. Whatever is in the way goes to the folder that `shelter` gives. */
function merge(folder: string, from: string, to: string, shelter: () => string): void {
  const [source, target] = [join(folder, from), join(folder, to)];
  if (statsOf(source)?.isDirectory() && statsOf(target)?.isDirectory()) {
    for (const name of readdirSync(source)) merge(folder, join(from, name), join(to, name), shelter);
    return remove(folder, [from]);
  }
  if (statsOf(target)) {
    mkdirSync(dirname(join(shelter(), to)), { recursive: true });
    renameSync(target, join(shelter(), to));
  }
  renameSync(source, target);
}

/** Puts what a run wrote in its final place, with no password in it, and lists it in the inventory. */
export function seal({ folder, kind, id, passwords }: Sealing): void {
  const inventory = readInventory(folder, kind);
  if (inventory?.open?.id !== id) return;
  let kept: string | undefined;
  const shelter = (): string => (kept ??= mkdtempSync(join(folder, 'kept-')));
  const written = inventory.open.files.filter((name) => statsOf(join(folder, name)));
  const inner = Object.entries(inventory.open.folders).flatMap(([name, working]) => {
    const paths = treeOf(folder, working).filter(
      (path) => name !== 'logs' || path === working || path.endsWith('.log'),
    );
    if (name === 'scratch') hidePasswords(folder, paths, passwords);
    if (working !== name && paths.length > 0) merge(folder, working, name, shelter);
    return paths.map((path) => name + path.slice(working.length));
  });
  const files = fingerprintsOf(folder, [...written, ...inner]);
  writeInventory(folder, kind, { files, previous: inventory.previous });
}
