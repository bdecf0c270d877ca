import { closeSync, openSync, readFileSync, readSync, statSync, writeFileSync } from 'node:fs';
import { extname } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { codeOf, InputError, messageOf } from '../errors.js';
import type { LongText } from './long-text.js';
import { ScratchList } from './scratch-list.js';

export const maxFileBytes = 256 * 2 ** 20;
const pieceBytes = 2 ** 16;

export const isGzipped = (path: string): boolean => /\.gz$/i.test(path);

/** A file's extension in lower case, ignoring `.gz`. It is `.csv` for both `Orders.CSV` and `orders.csv.gz`. */
export const extensionOf = (path: string): string => extname(path.replace(/\.gz$/i, '')).toLowerCase();

export const isTableFile = (path: string): boolean => ['.csv', '.tsv'].includes(extensionOf(path));

function checkSize(bytes: number): void {
  if (bytes > maxFileBytes) throw new Error('it is larger than 256 MiB');
}

/** Each piece but the last is full, though a pipe gives fewer bytes at a time. The next piece overwrites it. */
function* storedPieces(path: string): Generator<Buffer> {
  const [file, piece] = [openSync(path, 'r'), Buffer.allocUnsafe(pieceBytes)];
  try {
    let [total, count] = [0, 0];
    do {
      const from = total % pieceBytes;
      count = readSync(file, piece, from, pieceBytes - from, null);
      checkSize((total += count));
      if (count === 0 || from + count === pieceBytes) yield piece.subarray(0, from + count);
    } while (count > 0);
  } finally {
    closeSync(file);
  }
}

/** Node can unpack piece by piece only in a stream, for which the caller would have to wait. */
function* unpackedPieces(path: string): Generator<Buffer> {
  const bytes = gunzipSync(readFileSync(path), { maxOutputLength: maxFileBytes });
  for (let from = 0; from < bytes.length; from += pieceBytes) yield bytes.subarray(from, from + pieceBytes);
}

function* textPieces(path: string, adviceIfMissing = 'Check the path'): Generator<string> {
  try {
    checkSize(statSync(path).size);
    const decoder = new TextDecoder('utf-8', { fatal: true });
    for (const bytes of isGzipped(path) ? unpackedPieces(path) : storedPieces(path))
      yield decoder.decode(bytes, { stream: true });
    yield decoder.decode();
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

/** Reads a user's file as UTF-8, and unpacks it if its name ends in `.gz`. Any failure is thrown as an InputError. */
export const readTextFile = (path: string, adviceIfMissing?: string): string =>
  [...textPieces(path, adviceIfMissing)].join('');

/**
 * Reads a file as `readTextFile` does, but into a scratch file. So every pass sees the same text, even if the file is a
 * pipe or is being changed.
 */
export const readLongText = (path: string, adviceIfMissing?: string): LongText =>
  new ScratchList(textPieces(path, adviceIfMissing), (piece) => piece.length);

export const unwritable = (path: string, error: unknown): InputError =>
  new InputError(`Cannot write ${path}: ${messageOf(error)}.`);

export function writeTextFile(path: string, text: string): void {
  try {
    writeFileSync(path, text);
  } catch (error) {
    throw unwritable(path, error);
  }
}
