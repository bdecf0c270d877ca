import { deflateSync, gzipSync, unzipSync } from 'node:zlib';
import { codeOf } from '../../base/errors.js';
import { EvaluationError } from '../../base/expressions/expression.js';

/** A few kilobytes of gzip can stand for gigabytes. */
const maxUnpackedBytes = 64 * 2 ** 20;

const isGzip = (content: Buffer): boolean => content[0] === 0x1f && content[1] === 0x8b;

/** RFC 1950: deflate with the usual window, and a check on the first two bytes. Celery calls this gzip too. */
const isZlib = (content: Buffer): boolean => content[0] === 0x78 && (0x7800 + (content[1] ?? 0)) % 31 === 0;

/** A body without its compression. The bytes decide, since each framework names it in a property or header of its own. */
export function unpacked(content: Buffer): Buffer {
  if (!isGzip(content) && !isZlib(content)) return content;
  try {
    return unzipSync(content, { maxOutputLength: maxUnpackedBytes });
  } catch (error) {
    if (codeOf(error) === 'ERR_BUFFER_TOO_LARGE')
      throw new EvaluationError('The body is larger than 64 MiB once it is unpacked');
    // It only happened to begin like a compressed body.
    return content;
  }
}

/** Compresses a changed body as the original was. */
export const packedLike = (original: Buffer, content: Buffer): Buffer =>
  unpacked(original) === original ? content : isGzip(original) ? gzipSync(content) : deflateSync(content);

/** Compresses a body as its `contentEncoding` says. */
export const packedAs = (encoding: string | undefined, content: Buffer): Buffer =>
  encoding === 'gzip' ? gzipSync(content) : encoding === 'deflate' ? deflateSync(content) : content;

/** Confluent's serializers begin a body with a zero byte, and then the schema's id in four. */
export function confluentHeader(schemaId: number): Buffer {
  const header = Buffer.alloc(5);
  header.writeUInt32BE(schemaId, 1);
  return header;
}

/** How many bytes at the start of a body look like that header: five, or none. */
export const confluentLength = (content: Buffer): number => (content[0] === 0 && content.length >= 5 ? 5 : 0);
