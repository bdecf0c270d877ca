import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { Metamodel } from '#dist/schemas/model/metamodel.js';
import { Metamodels } from '#dist/tool/model/metamodels/metamodels.js';
import { folderWith, root } from './files.js';

export const metamodelOf = (source) => new Metamodel(new Metamodels().parse(source, 'm.yaml').descriptor);

/** A user's project, in which EventSim is installed. */
export function projectWith(files) {
  const folder = folderWith({ 'package.json': '{"type":"module"}', ...files });
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(root, join(folder, 'node_modules/eventsim'));
  return folder;
}
