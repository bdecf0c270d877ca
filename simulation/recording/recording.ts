import { createReadStream, createWriteStream, existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import avro from 'avsc';
import { InputError, messageOf } from '../../base/errors.js';
import { ScratchFileError } from '../../base/files/scratch-file.js';
import { readTextFile, unwritable, writeTextFile } from '../../base/files/text-file.js';
import { type ObservationBatch, schemaTexts } from '../../schemas/generated.js';
import type { Manifest } from './manifest.js';
import { fromFormatOne, type ManifestOne } from './migration.js';

export interface RecordedBatch {
  /** When the batch reached the recorder, by the Simulation's clock. */
  arrivedAtMs: number;
  batch: ObservationBatch;
}

const observationsFile = 'observations.avro';
export const samplesFile = 'samples.jsonl';
const manifestFile = 'run.json';

const entrySchema = {
  type: 'record',
  name: 'eventsim.RecordedBatch',
  fields: [
    { name: 'arrivedAtMs', type: 'double' },
    { name: 'batch', type: JSON.parse(schemaTexts.ObservationBatch) as unknown },
  ],
} as avro.Schema;

const unreadable =
  (path: string) =>
  (error: unknown): never => {
    throw new InputError(`Cannot read the recording's ${path}: ${messageOf(error)}`);
  };

/**
 * Writes the observations of a run to its recording, which is the only input to the verdict.
 *
 * A recording is a folder with three files. observations.avro has the adapters' batches as they arrived, and this class
 * writes it. samples.jsonl has the periodic readings that constraints are evaluated on. run.json, the manifest, is
 * written last, and has the scenario's rules and the final state of the system. So `eventsim report FOLDER` can judge a
 * run again, on another machine or with other expectations.
 */
export class Recorder {
  readonly #encoder = new avro.streams.BlockEncoder(entrySchema, { writeHeader: true });
  readonly #written: Promise<void>;

  constructor(folder: string, onError: (error: unknown) => void) {
    this.#written = pipeline(this.#encoder, createWriteStream(join(folder, observationsFile))).catch(
      (error: unknown) => Promise.reject(unwritable(join(folder, observationsFile), error)),
    );
    this.#written.catch(onError);
  }

  /**
   * Calls `onTaken` once the file's stream has taken the batch. The caller acks only then, so a slow disk leaves
   * batches in the broker and does not fill memory.
   */
  write(entry: RecordedBatch, onTaken: () => void): void {
    if (!this.#encoder.writableEnded) this.#encoder.write(entry, onTaken);
  }

  close(): Promise<void> {
    this.#encoder.end();
    return this.#written;
  }
}

const sizeOf = (folder: string, name: string): number | undefined =>
  statSync(join(folder, name), { throwIfNoEntry: false })?.size;

/** Gives the names of the files that are shorter than the run left them, as after a broken download. */
export const cutShort = (folder: string, { sizes }: Pick<Manifest, 'sizes'>): string[] =>
  [observationsFile, samplesFile].filter((name) => (sizeOf(folder, name) ?? 0) < (sizes?.[name] ?? 0));

/**
 * Gives a handler for an error in reading a file. It ignores the error if the file was cut short, since the report says
 * so, and throws otherwise.
 */
export const unlessCut =
  (folder: string, name: string) =>
  (error: unknown): void => {
    if (!cutShort(folder, readManifest(folder)).includes(name)) unreadable(join(folder, name))(error);
  };

/** Calls `take` with each recorded batch. If the file was cut short, it stops after the last whole block. */
export async function readBatches(folder: string, take: (entry: RecordedBatch) => void): Promise<void> {
  let failure: unknown;
  await pipeline(
    createReadStream(join(folder, observationsFile)),
    new avro.streams.BlockDecoder(),
    async (entries) => {
      try {
        for await (const entry of entries) take(entry as RecordedBatch);
      } catch (error) {
        // The pipeline may report only that its streams were aborted.
        throw (failure = error);
      }
    },
  ).catch((error: unknown) => {
    if (failure instanceof ScratchFileError) throw failure;
    unlessCut(folder, observationsFile)(error);
  });
}

export function writeManifest(folder: string, manifest: Manifest): void {
  const sizes = Object.fromEntries(
    [observationsFile, samplesFile].map((name) => [name, sizeOf(folder, name)]),
  );
  writeTextFile(join(folder, manifestFile), `${JSON.stringify({ ...manifest, sizes })}\n`);
}

export function readManifest(folder: string): Manifest {
  const path = join(folder, manifestFile);
  if (!existsSync(path))
    throw new InputError(
      `${folder} is not the recording of a run that finished: it has no ${manifestFile}. ` +
        'Name the folder that a run prints at its end, by default under .eventsim/.',
    );
  let manifest: Manifest | { format: unknown };
  try {
    manifest = { format: null, ...(JSON.parse(readTextFile(path)) as object) };
  } catch (error) {
    return unreadable(path)(error);
  }
  if (manifest.format === 2) return manifest as Manifest;
  if (manifest.format === 1) return fromFormatOne(manifest as ManifestOne);
  throw new InputError(
    `${path} has format ${JSON.stringify(manifest.format)}, and this release reads formats 1 and 2.`,
  );
}
