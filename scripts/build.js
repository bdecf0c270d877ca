// Takes a bare clone to a built one, so it may use nothing but Node itself.
import { spawnSync } from 'node:child_process';
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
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

const packagesIn = (lock) => (existsSync(lock) ? JSON.parse(readFileSync(lock, 'utf8')).packages : {});

const installed = packagesIn('node_modules/.package-lock.json');
// An optional package, such as a compiler's build for another system, may rightly be missing.
const installIsStale = Object.entries(packagesIn('package-lock.json')).some(
  ([path, { version, optional }]) => path !== '' && !optional && installed[path]?.version !== version,
);
if (installIsStale && !process.argv.includes('--no-install')) {
  console.error('Installing dependencies');
  run('npm', ['ci', '--include=dev', '--ignore-scripts']);
}
run('node_modules/.bin/tsc', []);
// tsc leaves behind the output of a file that has moved, and an import of the old place would go on working.
for (const file of readdirSync('dist', { recursive: true })) {
  const source = file.replace(/\.(d\.ts|js)$/, '.ts');
  if (source !== file && !/^(chunks|types)\/|\/assets\//.test(file) && !existsSync(source))
    rmSync(`dist/${file}`);
}
await import('./bundle.js');
await import('./public-types.js');
chmodSync('dist/cli/main.js', 0o755);
