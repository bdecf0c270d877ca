import { randomUUID } from 'node:crypto';
import { closeSync, openSync, readSync, unlinkSync, writeSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { InputError, messageOf } from '../errors.js';
import { type Extent, FreeSpace } from './free-space.js';

/** A scratch file may hold evidence for a verdict. So code that passes over bad input must not pass over this. */
export class ScratchFileError extends InputError {
  constructor(cause: unknown) {
    super(
      `Cannot use a scratch file in ${tmpdir()}: ${messageOf(cause)}. Make room there, or set TMPDIR to another folder.`,
    );
  }
}

const closeWhenCollected = new FinalizationRegistry<number>(closeSync);

/**
 * A numbered list of values that are too many to keep in memory. It stores copies, as `structuredClone` would make them.
 *
 * The first few megabytes stay in memory, so that a small run touches no disk. The rest go to a file in the temporary
 * folder. The file's name is removed before anything is written, so nobody can open it, and nothing is left behind even if
 * the process is killed. Its space is freed when this object is collected.
 */
export class ScratchFile<Value> {
  readonly #entries: (Buffer | Extent)[] = [];
  readonly #space = new FreeSpace();
  readonly #maxBytesInMemory: number;
  #bytesInMemory = 0;
  #descriptor: number | undefined;

  constructor(maxBytesInMemory = 4 * 2 ** 20) {
    this.#maxBytesInMemory = maxBytesInMemory;
  }

  get length(): number {
    return this.#entries.length;
  }

  get(index: number): Value {
    const entry = this.#entries[index];
    if (!entry) throw new RangeError(`A scratch file has no value ${index}`);
    // The buffers and typed arrays of the value are views on these bytes, so each reader needs its own.
    const bytes = Buffer.allocUnsafe(entry.length);
    if (Buffer.isBuffer(entry)) entry.copy(bytes);
    else this.#transfer(readSync, bytes, entry.position);
    return deserialize(bytes) as Value;
  }

  /** Replaces a value, whose room is then used again. If `index` is the length, it adds one. */
  set(index: number, value: Value): void {
    const [bytes, old] = [serialize(value), this.#entries[index]];
    const others = this.#bytesInMemory - (Buffer.isBuffer(old) ? old.length : 0);
    const fitsInMemory = others + bytes.length <= this.#maxBytesInMemory;
    if (old && !Buffer.isBuffer(old)) this.#space.release(old);
    this.#entries[index] = fitsInMemory ? bytes : this.#write(bytes);
    this.#bytesInMemory = others + (fitsInMemory ? bytes.length : 0);
  }

  #write(bytes: Buffer): Extent {
    const extent = this.#space.claim(bytes.length);
    this.#transfer(writeSync, bytes, extent.position);
    return extent;
  }

  /** A disk that is filling up takes a part of the bytes, and reports the error only for the rest. */
  #transfer(
    readOrWrite: (file: number, bytes: Buffer, offset: number, length: number, position: number) => number,
    bytes: Buffer,
    position: number,
  ): void {
    try {
      for (let done = 0; done < bytes.length;) {
        const count = readOrWrite(this.#open(), bytes, done, bytes.length - done, position + done);
        if (count === 0) throw new Error('it ends too soon');
        done += count;
      }
    } catch (error) {
      throw new ScratchFileError(error);
    }
  }

  #open(): number {
    if (this.#descriptor !== undefined) return this.#descriptor;
    const path = join(tmpdir(), `eventsim-scratch-${randomUUID()}`);
    const descriptor = openSync(path, 'wx+', 0o600);
    closeWhenCollected.register(this, descriptor);
    unlinkSync(path);
    return (this.#descriptor = descriptor);
  }
}
