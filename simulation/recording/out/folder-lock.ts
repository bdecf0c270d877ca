import { randomBytes } from 'node:crypto';
import { closeSync, constants, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { codeOf } from '../../../base/errors.js';
import { openNewPipe } from '../../../base/named-pipe.js';

const lockName = '.eventsim-lock';
const pipeName = /\/eventsim-lock-[0-9a-f]{16}$/;

const pipeOf = (id: string): string => resolve(tmpdir(), `eventsim-lock-${id}`);

function pipeNamedIn(lockFile: string): string | undefined {
  try {
    return readFileSync(lockFile, 'utf8');
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}

function hasReader(pipe: string): boolean {
  try {
    closeSync(openSync(pipe, constants.O_WRONLY | constants.O_NONBLOCK));
    return true;
  } catch (error) {
    // Another user's pipe cannot be opened to find out, so assume that their run is alive.
    return codeOf(error) === 'EACCES';
  }
}

/** Removes the files of a lock, unless another run has taken the folder since. */
export function removeLock(folder: string, id: string): void {
  if (pipeNamedIn(join(folder, lockName)) === pipeOf(id)) rmSync(join(folder, lockName));
  rmSync(pipeOf(id), { force: true });
}

/**
 * Keeps a second run out of a folder. The lock is a file that names a pipe, which the holder keeps open. The kernel
 * closes the pipe when the holder dies, so the next run knows at once that a lock was left behind. A lock that went by
 * its age would make that run wait, and would be taken from a holder that is only busy or suspended.
 */
export class FolderLock {
  readonly id = randomBytes(8).toString('hex');
  readonly #pipe = pipeOf(this.id);
  readonly #folder: string;
  readonly #lockFile: string;
  readonly #reader: number;

  /** Throws if a live run holds the folder. */
  constructor(folder: string) {
    this.#folder = folder;
    this.#lockFile = join(folder, lockName);
    const other = pipeNamedIn(this.#lockFile);
    const taken = new Error('another run is using it');
    if (other !== undefined && pipeName.test(other)) {
      if (hasReader(other)) throw taken;
      rmSync(other, { force: true });
    }
    if (other !== undefined && pipeNamedIn(this.#lockFile) === other) rmSync(this.#lockFile, { force: true });
    this.#reader = openNewPipe(this.#pipe);
    try {
      writeFileSync(this.#lockFile, this.#pipe, { flag: 'wx' });
    } catch (error) {
      this.release();
      throw codeOf(error) === 'EEXIST' ? taken : error;
    }
  }

  /**
   * Whether the lock is still ours. A run on another machine that shares the folder cannot see the pipe, and may have
   * taken the lock over.
   */
  get isHeld(): boolean {
    return pipeNamedIn(this.#lockFile) === this.#pipe;
  }

  release(): void {
    removeLock(this.#folder, this.id);
    closeSync(this.#reader);
  }
}
