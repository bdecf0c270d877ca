import { execFileSync } from 'node:child_process';
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { folderWith, root } from './files.js';

const readJson = (name) => JSON.parse(readFileSync(join(root, name), 'utf8'));

/**
 * Gives a project what `npm install` of the tarball would, with no registry: the files that npm packs, and this
 * checkout's copy of each package that is not only for development. Returns the paths of both.
 */
export function installPackage(project) {
  const manifest = readJson('package.json');
  // npm runs `prepare` for a folder that it packs, and that must not build while other tests run.
  const copy = folderWith({ 'package.json': JSON.stringify({ ...manifest, scripts: {} }) });
  for (const name of new Set(['README.md', 'LICENSE', ...manifest.files.map((path) => path.split('/')[0])]))
    cpSync(join(root, name), join(copy, name), { recursive: true });
  const listing = execFileSync('npm', ['pack', '--dry-run', '--json', '--offline'], {
    cwd: copy,
    timeout: 120_000,
  });
  const files = JSON.parse(String(listing))[0].files.map(({ path }) => path);
  for (const path of files) cpSync(join(copy, path), join(project, 'node_modules/eventsim', path));

  const dependencies = Object.entries(readJson('package-lock.json').packages)
    .filter(([path, { dev }]) => path !== '' && !dev)
    .map(([path]) => path);
  for (const path of dependencies) cpSync(join(root, path), join(project, path), { recursive: true });
  return { files, dependencies };
}
