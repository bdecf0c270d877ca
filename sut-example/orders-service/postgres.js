// Runs a throw-away PostgreSQL for the shop, until this process is told to stop. If the machine has none, conda installs one.
import { execFileSync, spawn } from 'node:child_process';
import { chownSync, existsSync, mkdtempSync, readdirSync, realpathSync, rmSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';

const port = process.argv[2];
const path = (process.env.PATH ?? '').split(delimiter);
const find = (name, folders) => folders.map((folder) => join(folder, name)).find((file) => existsSync(file));
// PostgreSQL refuses to run as root, and another user can't read root's home.
const isRoot = process.getuid() === 0;

function install(prefix) {
  const conda = ['micromamba', 'mamba', 'conda'].map((name) => find(name, path)).find(Boolean);
  if (!conda)
    throw new Error(
      'Install PostgreSQL, as with `apt-get install postgresql`, or conda, which can fetch it.',
    );
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  execFileSync(conda, ['create', '--yes', '--prefix', prefix, ...channel, 'postgresql'], {
    stdio: 'inherit',
    timeout: 540_000,
  });
  return join(prefix, 'bin/initdb');
}

/** The folder of the server's programs. Debian keeps them off the PATH. */
function programs() {
  const debian = '/usr/lib/postgresql';
  const versions = existsSync(debian)
    ? readdirSync(debian).map((version) => join(debian, version, 'bin'))
    : [];
  const prefix = join(isRoot ? '/var/cache' : join(homedir(), '.cache'), 'eventsim', 'postgresql');
  return dirname(
    realpathSync(find('initdb', [...path, ...versions, join(prefix, 'bin')]) ?? install(prefix)),
  );
}

const bin = programs();
const data = mkdtempSync(join(tmpdir(), 'eventsim-shop-'));
process.on('exit', () => rmSync(data, { recursive: true, force: true }));
const idOfNobody = (flag) => Number(execFileSync('id', [flag, 'nobody']));
const user = isRoot ? { uid: idOfNobody('-u'), gid: idOfNobody('-g') } : {};
if (isRoot) chownSync(data, user.uid, user.gid);

const options = { ...user, cwd: data, env: { LC_ALL: 'C' } };
execFileSync(
  join(bin, 'initdb'),
  ['-D', data, '-U', 'shop', '-E', 'UTF8', '-A', 'trust', '--no-sync'],
  options,
);
const server = spawn(join(bin, 'postgres'), ['-D', data, '-h', '127.0.0.1', '-p', port, '-k', '', '-F'], {
  ...options,
  stdio: ['ignore', 'ignore', 'inherit'],
});
for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => server.kill('SIGQUIT'));
