import {
  closeSync,
  existsSync,
  fdatasyncSync,
  ftruncateSync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { crc32 } from 'node:zlib';
import { InputError, messageOf } from '../../base/errors.js';
import { formatProblem } from '../../schemas/stored-format.js';

const format = 1;

/** A frame is the length and the checksum of the serialized value, followed by that value. */
function framed(value: unknown): Buffer {
  const body = serialize(value);
  const head = Buffer.alloc(8);
  head.writeUInt32LE(body.length);
  head.writeUInt32LE(crc32(body), 4);
  return Buffer.concat([head, body]);
}

/** Returns the serialized value of the frame at this offset, or undefined if no whole frame starts there. */
function bodyAt(bytes: Buffer, offset: number): Buffer | undefined {
  // V8 starts each value with 0xff, so most offsets can be ruled out without computing a checksum.
  if (bytes[offset + 8] !== 0xff) return undefined;
  const end = offset + 8 + bytes.readUInt32LE(offset);
  const body = bytes.subarray(offset + 8, end);
  return body.length > 0 && end <= bytes.length && crc32(body) === bytes.readUInt32LE(offset + 4)
    ? body
    : undefined;
}

/** Stops at the first frame that is not whole. */
function unframed(bytes: Buffer): { values: unknown[]; length: number } {
  const values = [];
  let length = 0;
  for (let body; (body = bodyAt(bytes, length)); length += 8 + body.length)
    values.push(deserialize(body) as unknown);
  return { values, length };
}

/**
 * A kill can cut off only the last frame. So a whole frame behind a bad one shows that the file was damaged otherwise.
 */
const hasWholeFrame = (bytes: Buffer): boolean => bytes.some((_, offset) => bodyAt(bytes, offset));

/**
 * Stores the detector's state in a folder, as a checkpoint and a log of the entries since. It survives a SIGKILL at any
 * moment.
 */
export class StateFolder<State, Entry> {
  bytes = 0;
  readonly #folder: string;
  #generation = 0;
  #file: number | undefined;
  #isGivenUp = false;

  constructor(folder: string) {
    this.#folder = folder;
  }

  /**
   * Reads what an earlier process stored. A half-written last entry is dropped, since that process never acted on it.
   */
  open(): { state: State | undefined; entries: Entry[] } {
    return this.#attempt('read', () => {
      const path = join(this.#folder, 'checkpoint');
      mkdirSync(this.#folder, { recursive: true });
      const [saved] = existsSync(path)
        ? (unframed(readFileSync(path)).values as { format: unknown; generation: number; state: State }[])
        : [{ format, generation: 0, state: undefined }];
      if (!saved) throw new Error('its checkpoint is damaged. Remove the folder to start afresh');
      const problem = formatProblem(saved.format, format);
      if (problem) throw new Error(problem);
      this.#generation = saved.generation;
      this.#file = openSync(this.#entriesPath, 'a');
      const bytes = readFileSync(this.#entriesPath);
      const { values, length } = unframed(bytes);
      if (hasWholeFrame(bytes.subarray(length)))
        throw new Error('an entry is damaged. Remove the folder to start afresh');
      ftruncateSync(this.#file, (this.bytes = length));
      return { state: saved.state, entries: values as Entry[] };
    });
  }

  append(entry: Entry): void {
    const frame = framed(entry);
    this.#attempt('write', () => writeFileSync(this.#file ?? -1, frame));
    this.bytes += frame.length;
  }

  /** Flushes the entries to disk, so that they also survive a crash of the machine. */
  sync(): void {
    this.#attempt('write', () => fdatasyncSync(this.#file ?? -1));
  }

  /** Replaces the log with a checkpoint. `state` must include the effect of every entry so far. */
  checkpoint(state: State): void {
    this.#attempt('write', () => {
      const [path, old] = [join(this.#folder, 'checkpoint'), this.#entriesPath];
      writeFileSync(`${path}.draft`, framed({ format, generation: this.#generation + 1, state }), {
        flush: true,
      });
      renameSync(`${path}.draft`, path);
      this.#generation++;
      this.close();
      this.#file = openSync(this.#entriesPath, 'a');
      this.bytes = 0;
      rmSync(old, { force: true });
    });
  }

  /** Called when another process has taken the folder's lock. Every later read or write then fails. */
  giveUp(): void {
    this.#isGivenUp = true;
  }

  close(): void {
    if (this.#file !== undefined) closeSync(this.#file);
    this.#file = undefined;
  }

  get #entriesPath(): string {
    return join(this.#folder, `entries-${this.#generation}`);
  }

  #attempt<Result>(what: string, act: () => Result): Result {
    try {
      if (this.#isGivenUp)
        throw new Error('it has lost the lock on it. Give each detector its own --data-dir');
      return act();
    } catch (error) {
      throw new InputError(`Cannot ${what} the detector's state in ${this.#folder}: ${messageOf(error)}.`);
    }
  }
}
