import { type ByteBuffer, ProtocolViolation } from '../dependency/byte-buffer.js';
import { splitInline } from './inline.js';
import { expectCrlf, lengthIn, lineEnd } from './wire.js';

/** Undefined stands for an argument that was too long to read. */
export type Argument = string | undefined;

const maxValueBytes = 4 * 2 ** 20;
const maxCommandBytes = 16 * 2 ** 20;
const maxArguments = 200_000;
const [asterisk, dollar] = Buffer.from('*$');

/**
 * Finds the arguments and the end of one command at the start of a buffer. It goes on from where it stopped, so no byte
 * is looked at twice. A command over the limits is `isLong`: the rest of it is not read, and need not be kept.
 */
export class CommandScanner {
  /** The name comes first. There are none in an empty command, which Redis does not answer. */
  arguments: Argument[] = [];
  isWhole = false;
  isLong = false;
  readonly #buffer: ByteBuffer;
  #offset = 0;
  #argumentsLeft: number | undefined;
  /** What is left of the current argument, without its CRLF. Undefined between arguments. */
  #bytesLeft: number | undefined;
  #isReading = false;

  constructor(buffer: ByteBuffer) {
    this.#buffer = buffer;
  }

  scan(): void {
    while (!this.isWhole && this.#step()) this.isWhole = this.#argumentsLeft === 0;
  }

  /** Removes the bytes that have been scanned from the buffer. */
  take(): Buffer {
    const bytes = this.#buffer.take(this.#offset);
    this.#offset = 0;
    return bytes;
  }

  #step(): boolean {
    if (this.#argumentsLeft === undefined) return this.#readFirstLine();
    if (this.#bytesLeft === undefined) return this.#readLength(this.#argumentsLeft);
    if (!this.#readValue(this.#bytesLeft)) return false;
    this.#argumentsLeft--;
    return true;
  }

  #readFirstLine(): boolean {
    const buffer = this.#buffer;
    const end = lineEnd(buffer, 0);
    if (end === undefined) return false;
    this.#offset = end;
    if (buffer.at(0) === asterisk) this.#argumentsLeft = Math.max(0, lengthIn(buffer, 0, end));
    else {
      this.arguments = splitInline(buffer.text(0, end, 'latin1')) ?? [''];
      this.#argumentsLeft = 0;
    }
    return true;
  }

  #readLength(argumentsLeft: number): boolean {
    const [buffer, from] = [this.#buffer, this.#offset];
    const end = lineEnd(buffer, from);
    if (end === undefined) return false;
    const length = buffer.at(from) === dollar ? lengthIn(buffer, from, end) : -1;
    if (length < 0) throw new ProtocolViolation('an argument of a command is not a bulk string');
    [this.#offset, this.#bytesLeft] = [end, length];
    this.#isReading = false;
    if (this.isLong) return true;
    if (end + length > maxCommandBytes || this.arguments.length >= maxArguments) {
      this.isLong = true;
      // Three stand for all the rest. That is enough to show that a further key or option went unread.
      for (let count = Math.min(argumentsLeft, 3); count > 0; count--) this.arguments.push(undefined);
    } else if (length > maxValueBytes) this.arguments.push(undefined);
    else this.#isReading = true;
    return true;
  }

  #readValue(bytesLeft: number): boolean {
    const [buffer, from] = [this.#buffer, this.#offset];
    const available = buffer.bufferedBytes - from;
    if (available < bytesLeft + 2) {
      const skipped = this.#isReading ? 0 : Math.min(available, bytesLeft);
      [this.#offset, this.#bytesLeft] = [from + skipped, bytesLeft - skipped];
      return false;
    }
    expectCrlf(buffer, from + bytesLeft);
    if (this.#isReading) this.arguments.push(buffer.text(from, from + bytesLeft, 'utf8'));
    [this.#offset, this.#bytesLeft] = [from + bytesLeft + 2, undefined];
    return true;
  }
}
