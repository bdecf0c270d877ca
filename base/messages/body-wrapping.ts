import { deflateSync, gzipSync, unzipSync } from 'node:zlib';
import { codeOf } from '../errors.js';
import { EvaluationError } from '../expressions/expression.js';

/** Unpacking is limited, because a few kilobytes of gzip can expand to gigabytes. */
const maxUnpackedBytes = 64 * 2 ** 20;

const isGzip = (content: Buffer): boolean => content[0] === 0x1f && content[1] === 0x8b;

/**
 * Recognises a zlib stream (RFC 1950) by its first two bytes, which must be a multiple of 31. Celery's "gzip" is
 * this format.
 */
const isZlib = (content: Buffer): boolean => content[0] === 0x78 && (0x7800 + (content[1] ?? 0)) % 31 === 0;

/**
 * Decompresses a body if it is gzip or zlib, and otherwise returns it unchanged. It goes by the first bytes,
 * because each framework announces compression in a different property or header.
 */
export function unpacked(content: Buffer): Buffer {
  if (!isGzip(content) && !isZlib(content)) return content;
  try {
    return unzipSync(content, { maxOutputLength: maxUnpackedBytes });
  } catch (error) {
    if (codeOf(error) === 'ERR_BUFFER_TOO_LARGE')
      throw new EvaluationError('The body is larger than 64 MiB once it is unpacked');
    // The body is not compressed. Its first bytes only happened to look that way.
    return content;
  }
}

/** Compresses `content` the same way as `original` was compressed, if it was. */
export const packedLike = (original: Buffer, content: Buffer): Buffer =>
  unpacked(original) === original ? content : isGzip(original) ? gzipSync(content) : deflateSync(content);

/** Compresses a body as its `contentEncoding` says. */
export const packedAs = (encoding: string | undefined, content: Buffer): Buffer =>
  encoding === 'gzip' ? gzipSync(content) : encoding === 'deflate' ? deflateSync(content) : content;

/**
 * The header with which Confluent's serializers begin a body: a zero byte, and then the schema's id in four bytes.
 */
export function confluentHeader(schemaId: number): Buffer {
  const header = Buffer.alloc(5);
  header.writeUInt32BE(schemaId, 1);
  return header;
}

/** Returns 5 if the body starts with what looks like a Confluent header, and 0 otherwise. */
export const confluentLength = (content: Buffer): number => (content[0] === 0 && content.length >= 5 ? 5 : 0);
