import { createHash } from 'node:crypto';
import {
  closeSync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readlinkSync,
  readSync,
  renameSync,
  rmdirSync,
  type Stats,
  unlinkSync,
} from 'node:fs';
import { dirname, join } from 'node:path';

export const statsOf = (path: string): Stats | undefined => lstatSync(path, { throwIfNoEntry: false });

/**
 * Runs a step on the file system, and gives undefined if it fails. Some failures are expected, as with files that a
 * container wrote as another user.
 */
export function ifPermitted<Result>(step: () => Result): Result | undefined {
  try {
    return step();
  } catch {
    return undefined;
  }
}

/**
 * Lists `path` and all that is below it, relative to `root`. Each folder comes after its contents, so the list can be
 * deleted in order. Links are not followed.
 */
export function treeOf(root: string, path: string): string[] {
  const stats = statsOf(join(root, path));
  if (!stats) return [];
  const names = stats.isDirectory() ? (ifPermitted(() => readdirSync(join(root, path))) ?? []) : [];
  return [...names.flatMap((name) => treeOf(root, join(path, name))), path];
}

function digestOf(path: string): string {
  const [hash, chunk, file] = [createHash('sha256'), Buffer.allocUnsafe(2 ** 16), openSync(path, 'r')];
  try {
    for (let length; (length = readSync(file, chunk)) > 0;) hash.update(chunk.subarray(0, length));
    return hash.digest('hex');
  } finally {
    closeSync(file);
  }
}

/**
 * Identifies a file by its contents and not by its times, so the fingerprint survives a copy or a download, but not an
 * edit.
 */
export function fingerprintOf(path: string): string | undefined {
  return ifPermitted(() => {
    const stats = lstatSync(path);
    if (stats.isFile()) return digestOf(path);
    if (stats.isSymbolicLink()) return `link to ${readlinkSync(path)}`;
    return stats.isDirectory() ? 'folder' : 'special';
  });
}

/** Deletes the paths that it can. A folder among them is deleted only if it is empty by then. */
export function remove(root: string, paths: readonly string[]): void {
  for (const path of paths.map((each) => join(root, each)))
    ifPermitted(() => (statsOf(path)?.isDirectory() ? rmdirSync(path) : unlinkSync(path)));
}

/** Moves files one by one, so that whatever else is in their folders stays where it is. */
export function move(from: string, to: string, paths: readonly string[]): void {
  for (const path of paths) {
    const isFolder = statsOf(join(from, path))?.isDirectory();
    mkdirSync(isFolder ? join(to, path) : dirname(join(to, path)), { recursive: true });
    if (isFolder) remove(from, [path]);
    else if (dirname(path) === '.') renameSync(join(from, path), join(to, path));
    else ifPermitted(() => renameSync(join(from, path), join(to, path)));
  }
}
