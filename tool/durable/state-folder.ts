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

/** Its length and checksum, and then the value. */
function framed(value: unknown): Buffer {
  const body = serialize(value);
  const head = Buffer.alloc(8);
  head.writeUInt32LE(body.length);
  head.writeUInt32LE(crc32(body), 4);
  return Buffer.concat([head, body]);
}

/** Undefined unless a whole frame starts here. */
function bodyAt(bytes: Buffer, offset: number): Buffer | undefined {
  // V8 starts each value with 0xff, which saves a checksum at most offsets.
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

/** A kill can tear only the last frame, so a whole one behind a bad one shows other damage, perhaps to its length. */
const hasWholeFrame = (bytes: Buffer): boolean => bytes.some((_, offset) => bodyAt(bytes, offset));

/** A checkpoint, and all that has come in since, in a folder. Together they outlast a SIGKILL at any moment. */
export class StateFolder<State, Entry> {
  bytes = 0;
  readonly #folder: string;
  #generation = 0;
  #file: number | undefined;
  #isGivenUp = false;

  constructor(folder: string) {
    this.#folder = folder;
  }

  /** What an earlier process left. An entry that it was killed in the middle of was never acted on. */
  open(): { state: State | undefined; entries: Entry[] } {
    return this.#doing('read', () => {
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
    this.#doing('write', () => writeFileSync(this.#file ?? -1, frame));
    this.bytes += frame.length;
  }

  /** So that it also outlasts the machine. */
  sync(): void {
    this.#doing('write', () => fdatasyncSync(this.#file ?? -1));
  }

  /** `state` has all entries so far in it. */
  checkpoint(state: State): void {
    this.#doing('write', () => {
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

  /** It is another process's now, so all that follows fails. */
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

  #doing<Result>(what: string, act: () => Result): Result {
    try {
      if (this.#isGivenUp)
        throw new Error('it has lost the lock on it. Give each detector its own --data-dir');
      return act();
    } catch (error) {
      throw new InputError(`Cannot ${what} the detector's state in ${this.#folder}: ${messageOf(error)}.`);
    }
  }
}
