import { closeSync, constants, ftruncateSync, mkdirSync, openSync, readFileSync, writeSync } from 'node:fs';
import { dirname } from 'node:path';
import { redact } from '../../../base/secrets.js';

/** A text that must not be shown, and what is shown in its place. */
export type Mask = readonly [hidden: string, shown: string];

const headBytes = 2 * 2 ** 20;
const tailBytes = 2 * 2 ** 20;
/** Wherever we cut into a line, this much of it is held back or dropped, so that no cut halves a secret. */
const marginBytes = 2 ** 14;

const noteOf = (bytes: number): string => `\n[EventSim left out ${bytes} bytes of output here.]\n`;
const notePattern = /^\n\[EventSim left out (\d+) bytes of output here\.\]\n/;

export function masked(text: string, masks: readonly Mask[]): string {
  // A secret that contains another must go first, or the rest of it would show.
  const longestFirst = masks.toSorted(([a], [b]) => b.length - a.length);
  return redact(longestFirst.reduce((safe, [hidden, shown]) => safe.replaceAll(hidden, () => shown), text));
}

/** Output need not be UTF-8, so it is handled as Latin-1, which has one character for each byte. */
const asBytes = (text: string): string => Buffer.from(text).toString('latin1');

/**
 * A log file that keeps the first and the last 2 MiB of what is written to it, with a line between them that says how
 * much was left out. The start is written as it comes. The end is kept in memory, and is rewritten at each `flush`.
 * Secrets are masked before anything reaches the disk.
 */
export class CappedLog {
  readonly #file: number;
  readonly #masks: Mask[];
  #headLength: number;
  /** The unfinished last line of the start. A secret in it may be unfinished too. */
  #line = '';
  readonly #tail: Buffer[] = [];
  #tailLength = 0;
  #leftOut = 0;
  #isFlushed = true;

  /** It goes on from what the file holds, as after the restart of an instance. */
  constructor(path: string, masks: readonly Mask[]) {
    mkdirSync(dirname(path), { recursive: true });
    this.#file = openSync(path, constants.O_RDWR | constants.O_CREAT);
    this.#masks = masks.map(([hidden, shown]) => [asBytes(hidden), asBytes(shown)]);
    const earlier = readFileSync(this.#file);
    this.#headLength = Math.min(earlier.length, headBytes);
    const [note = '', leftOut = 0] =
      notePattern.exec(earlier.toString('latin1', headBytes, headBytes + 100)) ?? [];
    this.#leftOut = Number(leftOut);
    this.#keep(earlier.subarray(headBytes + note.length));
  }

  write(chunk: Buffer): void {
    this.#isFlushed = false;
    if (this.#headLength >= headBytes) return this.#keep(chunk);
    const text = this.#line + chunk.toString('latin1');
    const lineStart = text.lastIndexOf('\n') + 1;
    if (text.length - lineStart < 2 * marginBytes) {
      this.#line = text.slice(lineStart);
      return this.#addToHead(masked(text.slice(0, lineStart), this.#masks));
    }
    const safe = masked(text, this.#masks);
    this.#line = safe.slice(-marginBytes);
    this.#addToHead(safe.slice(0, -marginBytes));
  }

  /** `isLast`: no more of the last line is coming. */
  flush(isLast: boolean): void {
    if (isLast && this.#line !== '') {
      const line = this.#line;
      this.#line = '';
      this.#isFlushed = false;
      this.#addToHead(masked(line, this.#masks));
    }
    if (this.#isFlushed || this.#tailLength === 0) return;
    this.#isFlushed = true;
    const whole = masked(Buffer.concat(this.#tail).toString('latin1'), this.#masks);
    const start = this.#leftOut > 0 ? whole.slice(0, marginBytes).indexOf('\n') + 1 || marginBytes : 0;
    const text = (this.#leftOut > 0 ? noteOf(this.#leftOut + start) : '') + whole.slice(start);
    this.#put(text, headBytes);
  }

  close(): void {
    this.flush(true);
    closeSync(this.#file);
  }

  #addToHead(safe: string): void {
    const part = safe.slice(0, headBytes - this.#headLength);
    if (part !== '') this.#put(part, this.#headLength);
    this.#headLength += part.length;
    if (this.#headLength < headBytes) return;
    this.#keep(Buffer.from(safe.slice(part.length) + this.#line, 'latin1'));
    this.#line = '';
  }

  #keep(chunk: Buffer): void {
    if (chunk.length === 0) return;
    // Small writes are joined, so that the list stays short.
    const last = this.#tail.at(-1);
    if (last && last.length < 4096) this.#tail[this.#tail.length - 1] = Buffer.concat([last, chunk]);
    else this.#tail.push(chunk);
    this.#tailLength += chunk.length;
    while (this.#tailLength > tailBytes) {
      const first = this.#tail.shift() ?? Buffer.alloc(0);
      const dropped = Math.min(first.length, this.#tailLength - tailBytes);
      if (dropped < first.length) this.#tail.unshift(first.subarray(dropped));
      this.#tailLength -= dropped;
      this.#leftOut += dropped;
    }
  }

  #put(text: string, offset: number): void {
    try {
      writeSync(this.#file, text, offset, 'latin1');
      if (offset === headBytes) ftruncateSync(this.#file, offset + text.length);
    } catch {
      // A full disk must not end the supervisor. The run notices it when it writes its recording.
    }
  }
}
