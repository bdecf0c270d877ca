// Turns the parts of a request into text in which keys can be found.
import { unescape } from 'node:querystring';
import { brotliDecompressSync, gunzipSync, inflateRawSync, inflateSync } from 'node:zlib';
import type { Head } from './head.js';

/** The longest body that is read, both as it is sent and when it has been decompressed. */
export const maxBodyBytes = 4 * 2 ** 20;
const maxCodings = 3;
const bounded = { maxOutputLength: maxBodyBytes };

/** Some clients leave out the zlib header, whose first byte always ends in 8. */
const inflate = (bytes: Buffer): Buffer =>
  ((bytes[0] ?? 0) % 16 === 8 ? inflateSync : inflateRawSync)(bytes, bounded);

const decoders = new Map<string, (bytes: Buffer) => Buffer>([
  ['identity', (bytes) => bytes],
  ['gzip', (bytes) => gunzipSync(bytes, bounded)],
  ['x-gzip', (bytes) => gunzipSync(bytes, bounded)],
  ['deflate', inflate],
  ['br', (bytes) => brotliDecompressSync(bytes, bounded)],
]);

/** A head is read as Latin-1, but what clients put in it without escaping is UTF-8. */
export const asUtf8 = (latin1: string): string => Buffer.from(latin1, 'latin1').toString();

/** Each run of escapes is decoded by itself, so that a stray % spoils nothing else. */
export const percentDecoded = (text: string): string =>
  text.replace(/(?:%[\da-f]{2}){1,4096}/gi, (run) => unescape(run));

export const formDecoded = (text: string): string => percentDecoded(text.replaceAll('+', ' '));

function decompressed(head: Head, content: Buffer): Buffer | undefined {
  const codings = [...head.list('content-encoding'), ...head.list('transfer-encoding').slice(0, -1)];
  if (codings.length > maxCodings) return undefined;
  try {
    return codings.reduceRight<Buffer | undefined>(
      (bytes, name) => bytes && decoders.get(name)?.(bytes),
      content,
    );
  } catch {
    // It is damaged, or too long.
    return undefined;
  }
}

/** Undefined if the body is in a coding or a character set that we cannot read. */
export function textOf(head: Head, content: Buffer): string | undefined {
  const bytes = content.length === 0 ? content : decompressed(head, content);
  if (!bytes) return undefined;
  const type = head.values('content-type')[0]?.toLowerCase() ?? '';
  if (type.startsWith('application/x-www-form-urlencoded')) return formDecoded(bytes.toString());
  const charset = /charset="?([\w-]+)/.exec(type)?.[1] ?? 'utf-8';
  if (charset === 'utf-8') return bytes.toString();
  // Java's UTF-16 is big-endian and starts with a mark that says so, which TextDecoder does not look at.
  const isBigEndian = charset === 'utf-16' && bytes[0] === 0xfe;
  try {
    return new TextDecoder(isBigEndian ? 'utf-16be' : charset).decode(bytes);
  } catch {
    return undefined;
  }
}
