import { mkdirSync, readdirSync, renameSync, rmSync, writeFileSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { readTextFile } from '../../../base/files/text-file.js';
import { InputError, messageOf } from '../../../base/errors.js';
import { type Descriptor, labelOf } from '../../../schemas/model/descriptor.js';
import { formatProblem } from '../../../schemas/stored-format.js';

const format = 1;

export interface StoredMetamodel {
  /** The YAML or Ecore, as it was given. */
  source: string;
  descriptor: Descriptor;
}

/** Keeps each version of each metamodel in a file of its own. */
export class MetamodelFolder {
  readonly #path: string;

  constructor(dataDir: string) {
    this.#path = join(dataDir, 'metamodels');
  }

  readAll(): StoredMetamodel[] {
    const names = existsSync(this.#path)
      ? readdirSync(this.#path).filter((name) => name.endsWith('.json'))
      : [];
    return names.sort().map((name) => {
      const path = join(this.#path, name);
      try {
        const { format: found, ...kept } = JSON.parse(readTextFile(path)) as StoredMetamodel & {
          format: unknown;
        };
        const problem = formatProblem(found, format);
        if (problem) throw new Error(problem);
        return kept;
      } catch (error) {
        throw new InputError(`Cannot read the stored metamodel ${path}: ${messageOf(error)}`);
      }
    });
  }

  write(kept: StoredMetamodel): void {
    const path = this.#fileOf(kept.descriptor);
    mkdirSync(this.#path, { recursive: true });
    writeFileSync(`${path}.draft`, `${JSON.stringify({ format, ...kept })}\n`, { flush: true });
    renameSync(`${path}.draft`, path);
  }

  remove(descriptor: Descriptor): void {
    rmSync(this.#fileOf(descriptor), { force: true });
  }

  #fileOf(descriptor: Descriptor): string {
    return join(this.#path, `${labelOf(descriptor)}.json`);
  }
}
