import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { codeOf, InputError, messageOf } from '../schemas/errors.js';

const maxFileBytes = 256 * 2 ** 20;

export function readTextFile(path: string, adviceIfMissing = 'Check the path'): string {
  try {
    if (statSync(path).size > maxFileBytes) throw new Error('it is larger than 256 MiB');
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path));
  } catch (error) {
    const reasons = new Map<unknown, string>([
      ['ENOENT', `there is no such file. ${adviceIfMissing}`],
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
