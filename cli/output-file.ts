import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { maxFileBytes, unwritable, writeTextFile } from '../base/files/text-file.js';
import { InputError } from '../base/errors.js';

/** Tells by a file's content whether EventSim wrote it, for the flag in question. */
export type Proof = (text: string) => boolean;

/** Undefined where there is nothing to lose: no file, an empty one, or a device such as /dev/stdout. */
function contentAt(path: string): string | undefined {
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found?.isFile() || found.size === 0) return undefined;
  return found.size > maxFileBytes ? '' : readFileSync(path, 'utf8');
}

/** Writes the file that a flag names. One that is already there is replaced only if EventSim wrote it. */
export function writeOutputFile(flag: string, path: string, text: string, isOurs: Proof): void {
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
const receiptPathOf = (path: string): string => join(dirname(path), `.${basename(path)}.eventsim`);

/** A file of the user's own lines has no room for a mark of ours, so a hidden file beside it holds its checksum. */
export function writeReceipt(path: string): void {
  const content = contentAt(path);
  if (content === undefined) rmSync(receiptPathOf(path), { force: true });
  else writeTextFile(receiptPathOf(path), digestOf(content));
}

export const matchesReceipt =
  (path: string): Proof =>
  (text) =>
    contentAt(receiptPathOf(path)) === digestOf(text);
