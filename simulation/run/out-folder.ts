import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { InputError, messageOf } from '../../schemas/errors.js';

const ownFiles = [
  'logs',
  'scratch',
  'observations.avro',
  'samples.jsonl',
  'run.json',
  'report.json',
  'report.html',
  'lifecycles.jsonl',
];

/** A new folder under `.eventsim/` in the working directory. */
export function newOutFolder(): string {
  const parent = resolve('.eventsim');
  return writing(parent, () => {
    mkdirSync(parent, { recursive: true });
    writeFileSync(join(parent, '.gitignore'), '*\n');
    const stamp = new Date().toISOString().slice(0, 19).replaceAll(':', '');
    return mkdtempSync(join(parent, `${stamp}-`));
  });
}

/** Clears an earlier recording, so that its report can't be taken for this run's. Nothing else is touched. */
export function prepareOutFolder(folder: string): void {
  writing(folder, () => {
    mkdirSync(folder, { recursive: true });
    const clash = readdirSync(folder).find((name) => ownFiles.includes(name));
    if (clash !== undefined && !existsSync(join(folder, 'observations.avro'))) {
      throw new Error(`it has a ${clash} that is not from an earlier run`);
    }
    for (const name of ownFiles) rmSync(join(folder, name), { recursive: true, force: true });
    writeFileSync(join(folder, 'observations.avro'), '');
    for (const name of ['logs', 'scratch']) mkdirSync(join(folder, name));
  });
}

export function writing<Result>(folder: string, write: () => Result): Result {
  try {
    return write();
  } catch (error) {
    throw new InputError(
      `Cannot record into ${folder}: ${messageOf(error)}. Choose another folder with --out.`,
    );
  }
}
