import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { extname } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { codeOf, InputError, messageOf } from '../errors.js';

export const maxFileBytes = 256 * 2 ** 20;

export const isGzipped = (path: string): boolean => /\.gz$/i.test(path);

/** A file's extension in lower case, ignoring `.gz`. It is `.csv` for both `Orders.CSV` and `orders.csv.gz`. */
export const extensionOf = (path: string): string => extname(path.replace(/\.gz$/i, '')).toLowerCase();

export const isTableFile = (path: string): boolean => ['.csv', '.tsv'].includes(extensionOf(path));

/** Reads a user's file as UTF-8, and unpacks it if its name ends in `.gz`. Any failure is thrown as an InputError. */
export function readTextFile(path: string, adviceIfMissing = 'Check the path'): string {
  try {
    if (statSync(path).size > maxFileBytes) throw new Error('it is larger than 256 MiB');
    const stored = readFileSync(path);
    const bytes = isGzipped(path) ? gunzipSync(stored, { maxOutputLength: maxFileBytes }) : stored;
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch (error) {
    const reasons = new Map<unknown, string>([
      ['ENOENT', `there is no such file. ${adviceIfMissing}`],
      ['ERR_BUFFER_TOO_LARGE', 'it is larger than 256 MiB once it is unpacked'],
      ['EISDIR', 'it is a folder. Name a file in it'],
      ['ERR_ENCODING_INVALID_ENCODED_DATA', 'it is not UTF-8. Save it as UTF-8'],
    ]);
    throw new InputError(`Cannot read ${path}: ${reasons.get(codeOf(error)) ?? messageOf(error)}.`);
  }
}

export const unwritable = (path: string, error: unknown): InputError =>
  new InputError(`Cannot write ${path}: ${messageOf(error)}.`);

export function writeTextFile(path: string, text: string): void {
  try {
    writeFileSync(path, text);
  } catch (error) {
    throw unwritable(path, error);
  }
}
