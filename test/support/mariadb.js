// A real MariaDB for one test file, on a free loopback port, with its data in a temporary folder.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { findProgram } from '#dist/simulation/testbed/broker/installation.js';
import { selfSigned } from './certificate.js';

const run = promisify(execFile);
const [user, password, database] = ['app', 'secret', 'shop'];

/** The path of one of MariaDB's programs, such as its client `mariadb`. Debian keeps the server off a user's PATH. */
export function mariadbProgram(name) {
  const path = findProgram(name) ?? findProgram(name, ['/usr/sbin']);
  if (!path) throw new Error(`These tests need ${name}: sudo apt-get install mariadb-server`);
  return path;
}

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Resolves with undefined once the server takes connections, or with its log if it exits first. */
function failureOf(child) {
  return new Promise((resolve, reject) => {
    let log = '';
    child.once('error', reject).once('close', () => resolve(log));
    child.stderr.on('data', function read(text) {
      if (!(log += text).includes('ready for connections')) return;
      child.stderr.off('data', read).resume();
      resolve(undefined);
    });
  });
}

/**
 * Starts a server, and resolves with `{ url, port, caFile, stop }`. The user in `url` may do anything, and its database is
 * empty.
 *
 * @param tls With true, the server offers TLS, and `caFile` is its certificate. With 'only', it refuses plain logins.
 * @param settings More options of the server, such as `{ max_allowed_packet: '64M' }`.
 */
export async function startMariadb({ tls = false, settings = {} } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'eventsim-mariadb-'));
  const [data, temporary, initFile] = ['data', 'tmp', 'init.sql'].map((name) => join(folder, name));
  const options = (all) => Object.entries(all).map(([name, value]) => `--${name}=${value}`);
  // A server that starts removes the temporary tables that it finds, so two must not share a folder for them.
  mkdirSync(temporary);
  const layout = options({
    datadir: data,
    tmpdir: temporary,
    innodb_log_file_size: '8M',
    innodb_buffer_pool_size: '32M',
    innodb_flush_log_at_trx_commit: 2,
    innodb_use_native_aio: 0,
  });
  const install = ['--no-defaults', ...layout, '--skip-test-db', '--skip-name-resolve', '--debug-no-sync'];
  await run(mariadbProgram('mariadb-install-db'), install);
  writeFileSync(
    initFile,
    `CREATE DATABASE IF NOT EXISTS ${database};
     GRANT ALL ON *.* TO ${user} IDENTIFIED BY '${password}' WITH GRANT OPTION;\n`,
  );
  const { certFile, keyFile } = tls ? selfSigned(folder) : {};

  // Another process may take the port between our look and the server's start.
  for (let attempt = 1; ; attempt++) {
    const port = await freePort();
    const all = options({
      port,
      bind_address: '127.0.0.1',
      socket: join(folder, 'socket'),
      init_file: initFile,
      skip_name_resolve: 1,
      character_set_server: 'utf8mb4',
      ...(process.getuid() === 0 && { user: 'root' }),
      ...(tls && { ssl_cert: certFile, ssl_key: keyFile, require_secure_transport: Number(tls === 'only') }),
      ...settings,
    });
    const child = spawn(mariadbProgram('mariadbd'), ['--no-defaults', ...layout, ...all], {
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    const kill = () => child.kill('SIGKILL');
    const exited = new Promise((resolve) => child.once('exit', resolve));
    process.once('exit', kill);
    async function stop() {
      process.off('exit', kill);
      kill();
      await exited;
      rmSync(folder, { recursive: true, force: true });
    }
    const failure = await failureOf(child);
    const url = `mysql://${user}:${password}@127.0.0.1:${port}/${database}`;
    if (failure === undefined) return { url, port, caFile: certFile, stop };
    if (attempt < 3 && failure.includes('already in use')) continue;
    await stop();
    throw new Error(`MariaDB did not start:\n${failure}`);
  }
}
