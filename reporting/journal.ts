import { closeSync, openSync, readdirSync, readFileSync, rmSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import type { Observation } from '../schemas/observation.js';

const segmentBytes = 2 ** 21;

/** An observation and its number. An entry with no observation only records that all lower numbers have been used. */
export type JournalEntry = [number: number, row?: Observation];

/**
 * Writes each observation to a file before the step that it describes takes effect, so that none is lost to a
 * SIGKILL. The journal is split into segments, each a file named `INCARNATION.PID.FIRST_NUMBER`. They hold JSON
 * lines, because in a process that has just started, those are far cheaper to write than an Avro batch for each
 * observation.
 */
export class JournalWriter {
  readonly #prefix: string;
  readonly #segments: number[] = [];
  #file: number | undefined;
  #bytes = 0;

  constructor(folder: string, incarnation: string) {
    this.#prefix = join(folder, `${incarnation}.${process.pid}.`);
  }

  append(entry: JournalEntry): void {
    if (this.#file === undefined || this.#bytes >= segmentBytes) {
      if (this.#file !== undefined) closeSync(this.#file);
      this.#file = openSync(this.#prefix + entry[0], 'a');
      this.#segments.push(entry[0]);
      this.#bytes = 0;
    }
    const line = `${JSON.stringify(entry)}\n`;
    const written = writeSync(this.#file, line);
    if (written < Buffer.byteLength(line)) throw new Error('the disk is full');
    this.#bytes += written;
  }

  /**
   * Deletes the segments that hold only observations below this number, which the broker has confirmed. The last
   * segment always stays, because it shows how many observations there were in all.
   */
  release(below: number): void {
    while ((this.#segments[1] ?? Infinity) <= below)
      rmSync(this.#prefix + this.#segments.shift(), { force: true });
  }

  /**
   * Deletes the journal after a write has failed. A reader would otherwise take what it holds for everything that
   * happened.
   */
  discard(): void {
    for (const first of this.#segments.splice(0)) rmSync(this.#prefix + first, { force: true });
  }
}

export interface Journal {
  incarnation: string;
  pid: number;
  paths: string[];
}

export function journalsIn(folder: string): Journal[] {
  const journals = new Map<string, Journal>();
  const segments = readdirSync(folder).map((name) => name.split('.'));
  for (const parts of segments.toSorted((a, b) => Number(a[2]) - Number(b[2]))) {
    const [incarnation = '', pid] = parts;
    const journal = journals.get(incarnation) ?? { incarnation, pid: Number(pid), paths: [] };
    journal.paths.push(join(folder, parts.join('.')));
    journals.set(incarnation, journal);
  }
  return [...journals.values()];
}

/**
 * Reads a journal's entries. An incomplete last line is skipped: the process died while writing it, and so before
 * that step.
 */
export function* readJournal({ paths }: Journal): Generator<JournalEntry> {
  for (const path of paths) {
    // The number in a segment's name is an entry too, in case the process died before it wrote the first line.
    yield [Number(path.split('.').at(-1))];
    for (const line of readFileSync(path, 'utf8').split('\n').slice(0, -1))
      yield JSON.parse(line) as JournalEntry;
  }
}
