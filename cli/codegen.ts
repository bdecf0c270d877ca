import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { packageOf, sourcesOf } from '../codegen/outputs.js';
import { InputError, messageOf } from '../base/errors.js';
import { Metamodel } from '../schemas/model/metamodel.js';
import { counted, plain } from '../base/text.js';
import { readMetamodelFiles } from '../tool/model/metamodels/files.js';
import { print, printJson } from './output.js';

export interface CodegenFlags {
  out: string;
  pack?: boolean;
  modelVersion?: number;
  json?: boolean;
}

/** This file lists what codegen wrote into the folder last time. Only those files may be replaced or removed. */
const listName = '.generated';

function replaceFiles(folder: string, files: ReadonlyMap<string, string | Buffer>): void {
  const list = join(folder, listName);
  const ours = existsSync(list)
    ? readFileSync(list, 'utf8')
        .split(/\r?\n/)
        .filter((path) => /^(avro\/)?\w[\w.-]*$/.test(path))
    : [];
  const clash = [...files.keys()].find((path) => !ours.includes(path) && existsSync(join(folder, path)));
  if (clash !== undefined) throw new Error(`it has a ${clash} that codegen did not write`);
  const record = (paths: Iterable<string>): void =>
    writeFileSync(list, `${[...new Set(paths)].join('\n')}\n`);
  mkdirSync(folder, { recursive: true });
  // If writing fails midway, the list still names both the old files and the new.
  record([...ours, ...files.keys()]);
  for (const [path, content] of files) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  for (const path of ours) if (!files.has(path)) rmSync(join(folder, path), { force: true });
  record(files.keys());
}

export function codegen(path: string, { out, pack, modelVersion, json }: CodegenFlags): void {
  if (modelVersion !== undefined && (modelVersion < 1 || modelVersion > 999_999))
    throw new InputError('--model-version is from 1 to 999999.');
  const read = readMetamodelFiles(path, modelVersion);
  for (const warning of read.flatMap(({ warnings }) => warnings))
    process.stderr.write(`Warning: ${warning}\n`);
  for (const { descriptor } of read.slice(-1)) {
    if (descriptor.version !== (modelVersion ?? descriptor.version))
      throw new InputError(`${path} states its own version. Leave out --model-version.`);
    const metamodel = new Metamodel(descriptor);
    const files = new Map<string, string | Buffer>(sourcesOf(metamodel));
    const tarball = pack ? packageOf(metamodel) : undefined;
    if (tarball) files.set(tarball.name, tarball.bytes);
    try {
      replaceFiles(out, files);
    } catch (error) {
      throw new InputError(
        `Cannot write into ${out}: ${messageOf(error)}. Choose another folder with --out.`,
      );
    }
    if (json) return printJson({ folder: out, files: [...files.keys()] });
    print(`Wrote ${counted(files.size, 'file')} for ${metamodel.label} into ${plain(out)}\n`);
    if (tarball)
      print(`Install it with: npm install ${plain(join(out, tarball.name).replace(/^(?![./])/, './'))}\n`);
  }
}
