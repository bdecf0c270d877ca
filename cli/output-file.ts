import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { maxFileBytes, unwritable, writeTextFile } from '../base/files/text-file.js';
import { InputError } from '../base/errors.js';

/** Tells from a file's content whether an earlier use of the same flag wrote it. */
export type OwnershipCheck = (text: string) => boolean;

/** The content that a write would destroy. It is undefined for no file, an empty one, or a device such as /dev/stdout. */
function contentAt(path: string): string | undefined {
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found?.isFile() || found.size === 0) return undefined;
  return found.size > maxFileBytes ? '' : readFileSync(path, 'utf8');
}

/** Writes the file that a flag names. One that is already there is replaced only if EventSim wrote it. */
export function writeOutputFile(flag: string, path: string, text: string, isOurs: OwnershipCheck): void {
  let earlier;
  try {
    earlier = contentAt(path);
    mkdirSync(dirname(path), { recursive: true });
  } catch (error) {
    throw unwritable(path, error);
  }
  if (earlier !== undefined && !isOurs(earlier))
    throw new InputError(
      `${flag} would overwrite ${path}, which is not what an earlier ${flag} wrote. Name another file, or remove that one.`,
    );
  writeTextFile(path, text);
}

const digestOf = (text: string): string => createHash('sha256').update(text).digest('hex');
const checksumPathOf = (path: string): string => join(dirname(path), `.${basename(path)}.eventsim`);

/**
 * Notes that EventSim wrote this file. A file of late events holds only the user's own lines and has no room for a
 * mark, so its checksum goes into a hidden file beside it.
 */
export function writeChecksum(path: string): void {
  const content = contentAt(path);
  if (content === undefined) rmSync(checksumPathOf(path), { force: true });
  else writeTextFile(checksumPathOf(path), digestOf(content));
}

export const matchesChecksum =
  (path: string): OwnershipCheck =>
  (text) =>
    contentAt(checksumPathOf(path)) === digestOf(text);
