import { spawn } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import pg from 'pg';

/** The first start may have to install PostgreSQL. */
const startTimeoutMs = 560_000;

export async function query(url, sql) {
  const client = new pg.Client({ connectionString: url, connectionTimeoutMillis: 10_000 });
  await client.connect();
  return client.query(sql).finally(() => client.end());
}

/** Starts a PostgreSQL at this URL, unless one is there already. Resolves with the process that it started, if any. */
export async function provideDatabase(url) {
  const isUp = () => query(url, 'SELECT 1').then(Boolean, () => false);
  if (await isUp()) return undefined;
  const script = fileURLToPath(new URL('postgres.js', import.meta.url));
  const server = spawn(process.execPath, [script, new URL(url).port], {
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  let log = '';
  server.stderr.on('data', (text) => (log = (log + text).slice(-2000))).unref();
  server.unref();
  for (const deadlineMs = Date.now() + startTimeoutMs; !(await isUp()); await sleep(100)) {
    if (server.exitCode === null && Date.now() < deadlineMs) continue;
    server.kill();
    throw new Error(`PostgreSQL did not start.\n${log}`);
  }
  return server;
}
