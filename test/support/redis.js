// A real Redis for one test file, on a free loopback port, which saves nothing.
import { spawn } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { selfSigned } from './certificate.js';
import { freePort } from './processes.js';
import { program } from './programs.js';

/** Resolves with undefined once the server takes connections, or with its log if it exits first. */
function failureOf(child) {
  return new Promise((resolve, reject) => {
    let log = '';
    child.once('error', reject).once('close', () => resolve(log));
    for (const output of [child.stdout, child.stderr])
      output.on('data', (text) => /ready to accept connections/i.test((log += text)) && resolve(undefined));
  });
}

/**
 * Starts a server, and resolves with `{ url, port, caFile, stop }`.
 *
 * @param tls The server then takes only TLS. `caFile` is its certificate, which `url` names.
 * @param settings More lines of redis.conf, such as `{ requirepass: 'secret' }`.
 */
export async function startRedis({ tls = false, settings = {} } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'eventsim-redis-'));
  const { certFile, keyFile } = tls ? selfSigned(folder) : {};
  const secure = { 'tls-cert-file': certFile, 'tls-key-file': keyFile, 'tls-auth-clients': 'no' };
  // Another process may take the port between our look and the server's start.
  for (let attempt = 1; ; attempt++) {
    const port = await freePort();
    const ports = tls ? { port: 0, 'tls-port': port, ...secure } : { port };
    const all = { bind: '127.0.0.1', save: '', dir: folder, ...ports, ...settings };
    const args = Object.entries(all).flatMap(([name, value]) => [`--${name}`, String(value)]);
    const child = spawn(program('redis-server'), args, { stdio: ['ignore', 'pipe', 'pipe'] });
    const exited = new Promise((resolve) => child.once('close', resolve));
    const kill = () => child.kill('SIGKILL');
    process.once('exit', kill);
    async function stop() {
      process.off('exit', kill);
      kill();
      await exited;
      rmSync(folder, { recursive: true, force: true });
    }
    const failure = await failureOf(child);
    const url = tls
      ? `rediss://127.0.0.1:${port}?ssl_ca_certs=${encodeURIComponent(certFile)}`
      : `redis://127.0.0.1:${port}`;
    if (failure === undefined) return { url, port, caFile: certFile, stop };
    if (attempt < 3 && failure.includes('already in use')) process.off('exit', kill);
    else {
      await stop();
      throw new Error(`Redis did not start:\n${failure}`);
    }
  }
}
