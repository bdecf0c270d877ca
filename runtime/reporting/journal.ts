import { closeSync, openSync, readdirSync, readFileSync, rmSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import type { Observation } from '../../schemas/observation.js';

const segmentBytes = 2 ** 21;

/** An observation with its number. With no observation, it says only that the numbers got this far. */
export type JournalEntry = [number: number, row?: Observation];

/**
 * Writes each observation to a file before its step takes effect, so a SIGKILL hides nothing. A segment is named
 * `incarnation.pid.first` and holds JSON lines, which cost a young process far less than batches of one would.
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

  /** Observations below this number need the journal no longer. The last segment stays, to give the total. */
  release(below: number): void {
    while ((this.#segments[1] ?? Infinity) <= below)
      rmSync(this.#prefix + this.#segments.shift(), { force: true });
  }

  /** A journal that stops early would pass for the whole story, so a failed one must go. */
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

/** A torn last line is left out: the step that it announces never happened. */
export function* readJournal({ paths }: Journal): Generator<JournalEntry> {
  for (const path of paths) {
    // A segment's name counts too, in case the process died between making it and writing to it.
    yield [Number(path.split('.').at(-1))];
    for (const line of readFileSync(path, 'utf8').split('\n').slice(0, -1))
      yield JSON.parse(line) as JournalEntry;
  }
}
