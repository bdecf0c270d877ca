import { randomUUID } from 'node:crypto';
import { appendFileSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { FieldDigests } from '../base/field-digests.js';

const maxBytes = 256 * 2 ** 20;

/** Names a message among those of a run, by what the observation of its delivery has. */
export const messageOutputId = (key: string, digest: number): string => `${digest} ${key}`;

/**
 * The digests of the outputs that one adapter has seen: the messages that reach an end, and the rows that go to a store. A
 * digest of a small value gives the value away, so they stay in the run's temporary folder, and out of its recording. Each is
 * written at once, since the process may be killed.
 */
export class OutputLog {
  readonly #path: string;
  #bytes = 0;

  constructor(folder: string) {
    this.#path = join(folder, randomUUID());
  }

  add(id: string, fields: FieldDigests): void {
    const line = `${JSON.stringify([id, fields])}\n`;
    if ((this.#bytes += line.length) <= maxBytes) appendFileSync(this.#path, line);
  }
}

/** Reads the logs of all adapters. A last line without its end is one that a kill cut off. */
export const readOutputLogs = (folder: string): Map<string, FieldDigests> =>
  new Map(
    readdirSync(folder)
      .flatMap((name) => readFileSync(join(folder, name), 'utf8').split('\n').slice(0, -1))
      .map((line) => JSON.parse(line) as [string, FieldDigests]),
  );
