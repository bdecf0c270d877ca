import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { bugFile } from '../support/bugs.js';
import { startNode } from '../support/cli.js';
import { folderWith, root } from '../support/files.js';
import { pathWithPython } from '../support/python.js';
import { spread } from './turns.js';

const release1 = '15e1c66';

function builtAt(commit) {
  const folder = folderWith();
  const archive = execFileSync('git', ['archive', commit], { cwd: root, maxBuffer: 2 ** 28 });
  execFileSync('tar', ['x'], { cwd: folder, input: archive });
  execFileSync('npm', ['run', 'build'], { cwd: folder, stdio: ['ignore', 2, 2], timeout: 900_000 });
  return folder;
}

/** Explores a healthy twin with the default settings. A pair counts as two faults. */
async function faultsInAMinute(checkout) {
  const args = ['explore', bugFile('early-ack'), '--json', '--out', join(folderWith(), 'out')];
  const { stdout, stderr } = await startNode([join(checkout, 'dist/cli/main.js'), ...args], {
    env: { PATH: pathWithPython(), FIXED: 'yes' },
    timeout: 600_000,
  }).done;
  const { verdict, matrix, pairs, elapsedMs } = JSON.parse(stdout || '{}');
  if (verdict !== 'pass') throw new Error(stderr);
  const singles = matrix.filter(({ result }) => result === 'survived').length;
  console.error(`${singles} single faults and ${pairs.tried} pairs in ${elapsedMs} ms`);
  return ((singles + 2 * pairs.tried) * 60_000) / elapsedMs;
}

export default async function explore() {
  const [before, now] = [await faultsInAMinute(builtAt(release1)), await faultsInAMinute(root)];
  return {
    faultsInAMinuteAtRelease1: spread([before]),
    faultsInAMinute: spread([now]),
    faultsInAMinuteVsRelease1: spread([now / before]),
  };
}
