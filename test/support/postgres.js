// A real PostgreSQL for one test file, on a free loopback port, with its data in a temporary folder.
import { execFile, execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import {
  chmodSync,
  chownSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { loadSettings } from '#dist/runtime/settings.js';
import { findProgram } from '#dist/simulation/testbed/broker/installation.js';
import { fromConda, program } from './programs.js';

const run = promisify(execFile);
const debian = '/usr/lib/postgresql';

/** The path of one of PostgreSQL's programs, such as psql or pgbench. Debian keeps the server's off the PATH. */
export function postgresProgram(name) {
  const versions = existsSync(debian) ? readdirSync(debian).sort((a, b) => b - a) : [];
  const folders = versions.map((version) => join(debian, version, 'bin'));
  const initdb = findProgram('initdb', folders) ?? realpathSync(program('initdb', 'postgresql'));
  return join(dirname(initdb), name);
}

/** The path of a Python that has psycopg2. */
export function pythonWithPsycopg() {
  const own = join(loadSettings().cacheDir, 'test-psycopg2/bin/python3');
  const hasIt = (python) => python && spawnSync(python, ['-c', 'import psycopg2']).status === 0;
  return (
    ['/usr/bin/python3', findProgram('python3'), own].find(hasIt) ??
    join(fromConda('psycopg2', ['python=3.11', 'psycopg2'], 'python3-psycopg2'), 'python3')
  );
}

/** PostgreSQL refuses to run as root. */
function unprivileged() {
  if (process.getuid() !== 0) return {};
  const id = (flag) => Number(execFileSync('id', [flag, 'nobody']));
  return { uid: id('-u'), gid: id('-g') };
}

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

async function makeCertificate(data, options) {
  const [key, certificate] = [join(data, 'server.key'), join(data, 'server.crt')];
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2'.split(' ');
  const names = ['-subj', '/CN=localhost', '-addext', 'subjectAltName=DNS:localhost,IP:127.0.0.1'];
  await run(program('openssl'), [...request, ...names, '-keyout', key, '-out', certificate], options);
  chmodSync(key, 0o600);
  return certificate;
}

/** Resolves with undefined once the server takes connections, or with its log if it exits first. */
function failureOf(child) {
  return new Promise((resolve, reject) => {
    let log = '';
    child.once('error', reject).once('close', () => resolve(log));
    child.stderr.on('data', function read(text) {
      if (!(log += text).includes('ready to accept connections')) return;
      child.stderr.off('data', read).resume();
      resolve(undefined);
    });
  });
}

/**
 * Starts a server whose superuser and database are both `postgres`, and resolves with `{ url, port, caFile, stop }`.
 *
 * @param tls With true, the server offers TLS, and `caFile` is its certificate. With 'only', it refuses plain logins.
 * @param password Logins then need it, and `url` holds it. They use SCRAM, unless the role's password is stored as md5.
 * @param settings More lines of postgresql.conf, such as `{ max_prepared_transactions: 2 }`.
 */
export async function startPostgres({ tls = false, password, settings = {} } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'eventsim-postgres-'));
  const [data, passwordFile, user] = [join(folder, 'data'), join(folder, 'password'), unprivileged()];
  const options = { ...user, cwd: folder, env: { PATH: process.env.PATH, LC_ALL: 'C' } };
  if (user.uid) chownSync(folder, user.uid, user.gid);
  writeFileSync(passwordFile, password ?? 'unused', { mode: 0o644 });
  const layout = ['-D', data, '-U', 'postgres', '-E', 'UTF8', '-A', 'trust', '--no-sync'];
  await run(postgresProgram('initdb'), [...layout, '--pwfile', passwordFile], options);
  const [type, method] = [tls === 'only' ? 'hostssl' : 'host', password === undefined ? 'trust' : 'md5'];
  const rules = ['all', 'replication'].map((database) => `${type} ${database} all 127.0.0.1/32 ${method}\n`);
  writeFileSync(join(data, 'pg_hba.conf'), rules.join(''));
  const caFile = tls ? await makeCertificate(data, options) : undefined;

  // Another process may take the port between our look and the server's start.
  for (let attempt = 1; ; attempt++) {
    const port = await freePort();
    const all = {
      port,
      listen_addresses: '127.0.0.1',
      unix_socket_directories: '',
      fsync: 'off',
      shared_buffers: '32MB',
      ssl: tls ? 'on' : 'off',
      ...settings,
    };
    const args = Object.entries(all).flatMap(([name, value]) => ['-c', `${name}=${value}`]);
    const child = spawn(postgresProgram('postgres'), ['-D', data, ...args], {
      ...options,
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    // SIGQUIT makes the server end its own children and skip the checkpoint.
    const quit = () => child.kill('SIGQUIT');
    const exited = new Promise((resolve) => child.once('exit', resolve));
    process.once('exit', quit);
    async function stop() {
      process.off('exit', quit);
      quit();
      await exited;
      rmSync(folder, { recursive: true, force: true });
    }
    const failure = await failureOf(child);
    const login = password === undefined ? 'postgres' : `postgres:${encodeURIComponent(password)}`;
    if (failure === undefined)
      return { url: `postgres://${login}@127.0.0.1:${port}/postgres`, port, caFile, stop };
    if (attempt < 3 && failure.includes('already in use')) continue;
    await stop();
    throw new Error(`PostgreSQL did not start:\n${failure}`);
  }
}
