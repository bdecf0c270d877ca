// Where the body of a message ends, by the rules of RFC 9112, sections 6 and 7.
import { type ByteBuffer, ProtocolViolation } from '../dependency/byte-buffer.js';
import { type Head, maxHeadBytes } from './head.js';

/** The length of a body, or how else its end is found. */
type Framing = number | 'chunked' | 'untilClose';

const maxChunkLineBytes = 16 * 1024;

/** Throws if the two sides could disagree about where the body ends, since we might then miss a request. */
export function framingOf(head: Head, side: 'request' | 'response'): Framing {
  const lengths = head.values('content-length').flatMap((value) => value.split(','));
  if (head.values('transfer-encoding').length > 0) {
    if (lengths.length > 0)
      throw new ProtocolViolation(`a ${side} has both Content-Length and Transfer-Encoding`);
    const codings = head.list('transfer-encoding');
    if (codings.length > 0 && codings.indexOf('chunked') === codings.length - 1) return 'chunked';
    if (side === 'response' && codings.at(-1) !== 'chunked') return 'untilClose';
    throw new ProtocolViolation(`the Transfer-Encoding of a ${side} does not end in one "chunked"`);
  }
  if (lengths.length === 0) return side === 'request' ? 0 : 'untilClose';
  const [length = '', ...others] = new Set(lengths.map((each) => each.trim()));
  if (others.length > 0 || !/^0{0,32}\d{1,15}$/.test(length))
    throw new ProtocolViolation(`the Content-Length of a ${side} is not one number of up to 15 digits`);
  return Number(length);
}

/** Takes the bytes of one body out of a buffer as they arrive. */
export class Body {
  #expected: 'data' | 'size' | 'chunkEnd' | 'trailer' | 'nothing';
  #dataLeft: number;
  #trailerBytes = 0;
  readonly #isChunked: boolean;

  constructor(framing: Framing) {
    this.#isChunked = framing === 'chunked';
    this.#dataLeft = typeof framing === 'number' ? framing : Infinity;
    this.#expected = this.#isChunked ? 'size' : framing === 0 ? 'nothing' : 'data';
  }

  get isWhole(): boolean {
    return this.#expected === 'nothing';
  }

  /** The next piece, which is either content or the framing around it. Undefined if more must arrive first. */
  next(buffer: ByteBuffer, maxBytes: number): { bytes: Buffer; isContent: boolean } | undefined {
    if (this.isWhole || buffer.bufferedBytes === 0) return undefined;
    if (this.#expected === 'data') {
      const bytes = buffer.take(Math.min(maxBytes, this.#dataLeft));
      this.#dataLeft -= bytes.length;
      if (this.#dataLeft === 0) this.#expected = this.#isChunked ? 'chunkEnd' : 'nothing';
      return { bytes, isContent: true };
    }
    const end = this.#lineEnd(buffer);
    if (end === undefined) return undefined;
    this.#readLine(buffer.text(0, end, 'latin1'));
    return { bytes: buffer.take(end), isContent: false };
  }

  #lineEnd(buffer: ByteBuffer): number | undefined {
    if (this.#expected === 'chunkEnd') return buffer.lineEnd(0, 2, 'a chunk is longer than its size');
    if (this.#expected === 'size')
      return buffer.lineEnd(0, maxChunkLineBytes, 'the size line of a chunk is longer than 16 KiB');
    return buffer.lineEnd(0, maxHeadBytes - this.#trailerBytes, 'the trailers are longer than 64 KiB');
  }

  #readLine(line: string): void {
    if (!line.endsWith('\r\n')) throw new ProtocolViolation('a line of a chunked body does not end in CRLF');
    if (this.#expected === 'chunkEnd') this.#expected = 'size';
    else if (this.#expected === 'size') {
      this.#dataLeft = parseInt(/^([\da-f]+)[ \t]*(?:;[^\r]*)?\r\n$/i.exec(line)?.[1] ?? '', 16);
      if (!Number.isSafeInteger(this.#dataLeft))
        throw new ProtocolViolation('the size of a chunk is not a hexadecimal number below 2^53');
      this.#expected = this.#dataLeft > 0 ? 'data' : 'trailer';
    } else if (line === '\r\n') this.#expected = 'nothing';
    else this.#trailerBytes += line.length;
  }
}
