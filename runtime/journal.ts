import { closeSync, openSync, readdirSync, readFileSync, rmSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { decode, encode } from '../schemas/codec.js';
import type { ObservationBatch } from '../schemas/generated.js';

const segmentBytes = 2 ** 20;

/**
 * Writes each batch to a file before the step that it observes takes effect, so a SIGKILL hides nothing.
 * A segment is named `incarnation.pid.first`, and holds batches behind 4-byte lengths.
 */
export class JournalWriter {
  readonly #prefix: string;
  readonly #segments: number[] = [];
  #file: number | undefined;
  #bytes = 0;

  constructor(folder: string, incarnation: string) {
    this.#prefix = join(folder, `${incarnation}.${process.pid}.`);
  }

  append(batch: ObservationBatch): void {
    if (this.#file === undefined || this.#bytes >= segmentBytes) {
      if (this.#file !== undefined) closeSync(this.#file);
      this.#file = openSync(this.#prefix + batch.first, 'a');
      this.#segments.push(batch.first);
      this.#bytes = 0;
    }
    const body = encode('ObservationBatch', batch);
    const record = Buffer.allocUnsafe(4 + body.length);
    record.writeUInt32BE(body.length);
    body.copy(record, 4);
    if (writeSync(this.#file, record) < record.length) throw new Error('the disk is full');
    this.#bytes += record.length;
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

/** A torn last record is left out: the step that it announces never happened. */
export function* readJournal({ paths }: Journal): Generator<ObservationBatch> {
  for (const path of paths) {
    const bytes = readFileSync(path);
    for (let start = 4; start <= bytes.length;) {
      const end = start + bytes.readUInt32BE(start - 4);
      if (end > bytes.length) break;
      yield decode('ObservationBatch', bytes.subarray(start, end));
      start = end + 4;
    }
  }
}
