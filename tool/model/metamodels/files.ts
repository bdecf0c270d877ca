import { existsSync, realpathSync } from 'node:fs';
import { dirname, isAbsolute, join } from 'node:path';
import { type ReadMetamodel, readMetamodel } from '../../../codegen/read.js';
import { readTextFile } from '../../../base/files/text-file.js';
import { defaultMetamodel } from '../../../schemas/model/default.js';
import { parseLabel } from '../../../schemas/model/descriptor.js';
import { quoted } from '../../../base/text.js';
import { classConstraintProblem } from '../elements/class-constraint.js';

export type MetamodelFile = ReadMetamodel & { source: string };

/**
 * Reads a metamodel's file and those of the metamodels that it extends, and returns them with the bases first. A base
 * is given as a path, or as the name of a file in the same folder. `under` lists the files that led here, to find a
 * cycle.
 */
export function readMetamodelFiles(
  path: string,
  version?: number,
  under: readonly string[] = [],
): MetamodelFile[] {
  const source = readTextFile(path);
  const chain = [...under, realpathSync(path)];
  const bases: MetamodelFile[] = [];
  const own = readMetamodel(source, path, {
    version,
    checkConstraint: classConstraintProblem,
    findBase(reference) {
      const wanted = parseLabel(reference);
      const start = isAbsolute(wanted.name) ? wanted.name : join(dirname(path), wanted.name);
      const found = (/\.(ya?ml|json|ecore)$/.test(start) ? [''] : ['.yaml', '.yml', '.ecore'])
        .map((ending) => start + ending)
        .find(existsSync);
      if (wanted.name !== defaultMetamodel.descriptor.name) {
        if (found === undefined) return `There is no file for ${quoted(wanted.name)} beside this one.`;
        if (chain.includes(realpathSync(found)))
          return `${quoted(reference)} extends this metamodel in turn.`;
        bases.push(...readMetamodelFiles(found, wanted.version, chain));
      }
      const { descriptor } =
        (wanted.name !== defaultMetamodel.descriptor.name && bases.at(-1)) || defaultMetamodel;
      return (wanted.version ?? descriptor.version) === descriptor.version
        ? descriptor
        : `${descriptor.name} has version ${descriptor.version}.`;
    },
  });
  return [...bases, { ...own, source }];
}
