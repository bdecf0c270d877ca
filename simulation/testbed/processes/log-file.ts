import { closeSync, existsSync, fstatSync, openSync, readSync, statSync } from 'node:fs';
import { stripVTControlCharacters } from 'node:util';
import { redact } from '../../../base/secrets.js';
import { plain } from '../../../base/text.js';

const maxReadBytes = 2 ** 20;
const shownLines = 20;
const maxLineLength = 300;

export const logSizeOf = (path: string): number => statSync(path, { throwIfNoEntry: false })?.size ?? 0;

function readFrom(path: string, offset: number): Buffer {
  if (!existsSync(path)) return Buffer.alloc(0);
  const file = openSync(path, 'r');
  try {
    const bytes = Buffer.alloc(Math.max(0, Math.min(maxReadBytes, fstatSync(file).size - offset)));
    return bytes.subarray(0, readSync(file, bytes, 0, bytes.length, offset));
  } finally {
    closeSync(file);
  }
}

/** Returns a check of whether the text has been logged since the offset. Each call reads only what is new. */
export function watchFor(text: string, path: string, offset: number): () => boolean {
  const overlap = Buffer.byteLength(text);
  let next = offset;
  return () => {
    const bytes = readFrom(path, next);
    if (bytes.includes(text)) return true;
    next += Math.max(0, bytes.length - overlap);
    return false;
  };
}

const linesFrom = (path: string, offset: number): string[] =>
  redact(stripVTControlCharacters(readFrom(path, offset).toString()))
    .split(/\r?\n/)
    .filter((line) => line.trim() !== '');

const quote = (lines: readonly string[]): string =>
  lines.map((line) => `  | ${plain(line.replaceAll('\t', '  ').slice(0, maxLineLength))}`).join('\n');

/** The last lines of a log, to go at the end of an error message. */
export function endOfLog(path: string): string {
  const lines = linesFrom(path, Math.max(0, logSizeOf(path) - 16_384));
  return lines.length === 0
    ? 'It printed nothing.'
    : `The end of its log:\n${quote(lines.slice(-shownLines))}`;
}

/** The same for a program that states its reason first, and then buries it. It quotes from the first line with the sign. */
export function logFromFirst(sign: RegExp, path: string, offset = 0): string {
  const lines = linesFrom(path, offset);
  const first = lines.findIndex((line) => sign.test(line));
  return first < 0 ? endOfLog(path) : `Its log says:\n${quote(lines.slice(first, first + shownLines))}`;
}
