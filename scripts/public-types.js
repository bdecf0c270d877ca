// Copies to dist/types/ the declarations that the package's exports need, and no others. Some mention the types of a
// bundled library, which users don't have installed. So those are copied too, into a node_modules of that folder.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { packagesOf } from './licences.js';
import { writeFiles } from './write-files.js';

const { exports, dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const entries = Object.values(exports).flatMap(({ types }) => types?.replace('dist/types/', 'dist/') ?? []);
const usersHave = [...Object.keys(dependencies), 'undici-types'].map((name) => `node_modules/${name}/`);

const flags = ['--ignoreConfig', '--listFilesOnly', '--noLib', '--preserveSymlinks', '--module', 'nodenext'];
const needed = execFileSync('node_modules/.bin/tsc', [...flags, ...entries], {
  encoding: 'utf8',
  timeout: 300_000,
})
  .trim()
  .split('\n')
  .map((path) => relative('.', path))
  .filter((path) => !usersHave.some((folder) => path.startsWith(folder)));
const manifests = packagesOf(needed).map((folder) => `${folder}/package.json`);

const copyOf = (path) => [resolve('dist/types', path.replace(/^dist\//, '')), readFileSync(path, 'utf8')];
writeFiles(new Map([...needed, ...manifests].map(copyOf)), 'dist/types');
