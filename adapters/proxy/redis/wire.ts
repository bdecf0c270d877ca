// What commands and replies have in common in RESP, and the limits on both.
import { type ByteBuffer, ProtocolViolation } from '../dependency/byte-buffer.js';

/** Redis has the same limit on an inline command. */
const maxLineBytes = 64 * 1024;
/** Eight times the default of `proto-max-bulk-len`. */
const maxLength = 2 ** 32;

export const lineEnd = (buffer: ByteBuffer, from: number): number | undefined =>
  buffer.lineEnd(from, maxLineBytes, 'a line is longer than 64 KiB');

export function expectCrlf(buffer: ByteBuffer, at: number): void {
  if (buffer.at(at) !== 0x0d || buffer.at(at + 1) !== 0x0a)
    throw new ProtocolViolation('a line or a string does not end in CRLF');
}

/** Reads the length in a line such as `$5` or `*2`. It is -1 for nil. */
export function lengthIn(buffer: ByteBuffer, from: number, end: number): number {
  expectCrlf(buffer, end - 2);
  const digits = buffer.text(from + 1, end - 2, 'latin1');
  if (!/^(-1|\d{1,10})$/.test(digits) || Number(digits) > maxLength)
    throw new ProtocolViolation('a length is not a number from 0 to 2^32');
  return Number(digits);
}
