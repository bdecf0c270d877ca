import type { Descriptor } from '../schemas/model/descriptor.js';
import type { FindBase } from './draft.js';
import { readEcore } from './read-ecore.js';
import { readYaml } from './read-yaml.js';
import { type CheckConstraint, resolve } from './resolve.js';

export interface ReadOptions {
  findBase: FindBase;
  checkConstraint: CheckConstraint;
  /** For Ecore, which states none. */
  version?: number | undefined;
}

export interface ReadMetamodel {
  descriptor: Descriptor;
  warnings: string[];
}

/** YAML or Ecore. Throws an InputError with a line for each mistake. */
export function readMetamodel(
  source: string,
  path: string,
  { findBase, checkConstraint, version }: ReadOptions,
): ReadMetamodel {
  const draft = source.trimStart().startsWith('<')
    ? readEcore(source, path, findBase, version)
    : readYaml(source, path, findBase);
  return { descriptor: resolve(draft, checkConstraint), warnings: draft.warnings };
}
