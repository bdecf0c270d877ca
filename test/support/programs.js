import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { loadSettings } from '#dist/runtime/settings.js';
import { findConda } from '#dist/simulation/testbed/broker/conda.js';
import { findProgram } from '#dist/simulation/testbed/broker/installation.js';

/**
 * Installs packages from conda-forge into the cache, and returns the folder of their programs. Two workers may ask at
 * once, so each installs into a folder of its own, and the first to finish links it to the name that all look for.
 */
export function fromConda(name, packages, otherwise) {
  const { cacheDir } = loadSettings();
  const conda = findConda();
  if (!conda) throw new Error(`These tests need ${name}: sudo apt-get install ${otherwise}`);
  mkdirSync(cacheDir, { recursive: true });
  const prefix = join(mkdtempSync(join(cacheDir, 'conda-')), 'env');
  execFileSync(
    conda,
    [
      'create',
      '--yes',
      '--quiet',
      '--prefix',
      prefix,
      '--override-channels',
      '--channel',
      'conda-forge',
      ...packages,
    ],
    { timeout: 280_000 },
  );
  const link = join(cacheDir, `test-${name}`);
  if (!existsSync(link)) symlinkSync(prefix, link);
  return join(prefix, 'bin');
}

/** The path of a program, which is installed if it has to be. */
export const program = (name, itsPackage = name) =>
  findProgram(name) ??
  findProgram(name, [join(loadSettings().cacheDir, `test-${itsPackage}`, 'bin')]) ??
  join(fromConda(itsPackage, [itsPackage], itsPackage), name);

/** For a test that reads a compose file in its own process, or in one that it starts. */
export function putComposeOnPath() {
  process.env.PATH += delimiter + dirname(program('docker-compose'));
}
