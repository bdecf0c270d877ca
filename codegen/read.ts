import type { Descriptor } from '../schemas/model/descriptor.js';
import type { FindBase } from './draft.js';
import { readEcore } from './read-ecore.js';
import { readYaml } from './read-yaml.js';
import { type CheckConstraint, resolve } from './resolve.js';

export interface ReadOptions {
  findBase: FindBase;
  checkConstraint: CheckConstraint;
  /** The version to give a metamodel in Ecore, since that format has none. */
  version?: number | undefined;
}

export interface ReadMetamodel {
  descriptor: Descriptor;
  warnings: string[];
}

/**
 * Reads a metamodel, which declares the classes of elements that a system's model may hold. The YAML or Ecore
 * source is first read into a draft, and that is checked and turned into a descriptor. The Tool stores descriptors,
 * and the rest of this folder generates TypeScript, Avro schemas and a diagram from one:
 *
 *     const { descriptor } = readMetamodel(source, 'sensors.yaml', { findBase, checkConstraint });
 *     const files = sourcesOf(new Metamodel(descriptor));
 *
 * @throws An InputError with a line for each mistake.
 */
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
