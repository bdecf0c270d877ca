// Takes a bare clone to a built one, so it may use nothing but Node itself.
import { spawnSync } from 'node:child_process';
import { chmodSync, existsSync, readdirSync, rmSync, statSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

if (process.platform === 'win32') {
  console.error('EventSim does not run on Windows itself. Clone and build it inside WSL.');
  process.exit(2);
}

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

function run(command, args) {
  // Standard output belongs to whatever runs next, which may be asked for JSON.
  const { status, error } = spawnSync(command, args, { stdio: ['ignore', 2, 2], timeout: 900_000 });
  if (error) console.error(`${command}: ${error.message}`);
  if (status !== 0) process.exit(2);
}

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

const installIsStale = changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json');
if (installIsStale && !process.argv.includes('--no-install')) {
  console.error('Installing dependencies');
  run('npm', ['ci', '--include=dev', '--ignore-scripts']);
}
run('node_modules/.bin/tsc', []);
// tsc leaves behind the output of a file that has moved, and an import of the old place would go on working.
for (const file of readdirSync('dist', { recursive: true })) {
  const source = file.replace(/\.(d\.ts|js)$/, '.ts');
  if (source !== file && !/^chunks\/|\/assets\//.test(file) && !existsSync(source)) rmSync(`dist/${file}`);
}
const pages = ['main.tsx', 'main.css'].map((name) => `simulation/console/web/${name}`);
run('node_modules/.bin/esbuild', [
  ...pages,
  '--bundle',
  '--minify',
  '--format=esm',
  '--log-level=warning',
  '--outdir=dist/simulation/render/assets',
]);
await import('./bundle.js');
chmodSync('dist/cli/main.js', 0o755);
