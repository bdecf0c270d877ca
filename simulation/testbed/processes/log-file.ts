import { closeSync, existsSync, fstatSync, openSync, readSync, statSync } from 'node:fs';
import { stripVTControlCharacters } from 'node:util';
import { redact } from '../../../base/secrets.js';
import { plain } from '../../../base/text.js';

const maxReadBytes = 2 ** 20;
const tailBytes = 65_536;
const tailLines = 20;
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

/** The last lines of a log that match `wanted`, to go at the end of an error message. */
export function endOfLog(path: string, wanted = /\S/): string {
  const text = redact(
    stripVTControlCharacters(readFrom(path, Math.max(0, logSizeOf(path) - tailBytes)).toString()),
  );
  const lines = text.split(/\r?\n/).filter((line) => wanted.test(line));
  if (lines.length === 0) return 'It printed nothing.';
  const shown = lines
    .slice(-tailLines)
    .map((line) => `  | ${plain(line.replaceAll('\t', '  ').slice(0, maxLineLength))}`);
  return `The end of its log:\n${shown.join('\n')}`;
}
