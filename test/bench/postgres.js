// What the PostgreSQL proxy costs. It reads every write, and searches its values for 10,000 keys, which pgbench never has.
import { execFile, fork } from 'node:child_process';
import { once } from 'node:events';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { promisify } from 'node:util';
import pg from 'pg';
import copyStreams from 'pg-copy-streams';
import { throughProxy } from '#dist/base/dependency-url.js';
import { postgresProgram, startPostgres } from '../support/postgres.js';
import { byTurns, spread } from './turns.js';

const pgbench = (...args) => promisify(execFile)(postgresProgram('pgbench'), args);

async function withProxy(url, use) {
  const child = fork(new URL('postgres-proxy.js', import.meta.url), [url], { execArgv: [] });
  try {
    const [port] = await once(child, 'message');
    return await use(throughProxy(url, port), async () => {
      child.send('report');
      const [report] = await once(child, 'message');
      if (report.problems.length > 0 || report.committedRows === 0)
        throw new Error(
          `The proxy did not read the writes, so this measured the wrong thing: ${report.problems}`,
        );
      return report;
    });
  } finally {
    child.kill();
  }
}

function rates(url, mode, { clients, seconds, rounds }) {
  const side = (to) => async () => {
    const { stdout } = await pgbench(
      '--no-vacuum',
      `--protocol=${mode}`,
      `--client=${clients}`,
      `--time=${seconds}`,
      to,
    );
    return Number(/^tps = ([\d.]+)/m.exec(stdout)[1]);
  };
  return withProxy(url, async (proxied, report) => {
    const samples = await byTurns({ direct: side(url), proxied: side(proxied) }, rounds);
    await report();
    return {
      ratio: spread(samples.map((sample) => sample.proxied / sample.direct)),
      direct: spread(samples.map((sample) => Math.round(sample.direct))),
    };
  });
}

/** The proxy's peak memory after a tenth of the data, and after all of it. */
function copyPeaksMb(url, copyMb) {
  const rowsPerMb = 8192;
  const megabyte = Buffer.from(`${'k'.repeat(27)}\t${'v'.repeat(99)}\n`.repeat(rowsPerMb));
  return withProxy(url, async (proxied, report) => {
    const client = new pg.Client(proxied);
    await client.connect();
    await client.query('create unlogged table copied (id text, body text)');
    const peaks = [];
    let sentMb = 0;
    for (const sizeMb of [Math.ceil(copyMb / 10), copyMb]) {
      await pipeline(
        Readable.from(Array(sizeMb).fill(megabyte)),
        client.query(copyStreams.from('copy copied from stdin')),
      );
      const { committedRows, peakMb } = await report();
      if (committedRows !== (sentMb += sizeMb) * rowsPerMb) throw new Error('The proxy miscounted the rows');
      peaks.push(peakMb);
    }
    await client.end();
    return peaks;
  });
}

/** With `fsync`, the server flushes each commit to the disk, as it does by default. Without, only the CPU limits it. */
export default async function postgresCost({
  clients = 4,
  seconds = 4,
  rounds = 5,
  scale = 4,
  copyMb = 1000,
  fsync = 'on',
} = {}) {
  const server = await startPostgres({ settings: { fsync, shared_buffers: '128MB' } });
  try {
    await pgbench('--initialize', '--quiet', `--scale=${scale}`, server.url);
    const simple = await rates(server.url, 'simple', { clients, seconds, rounds });
    const prepared = await rates(server.url, 'prepared', { clients, seconds, rounds });
    const [small, large] = await copyPeaksMb(server.url, copyMb);
    return {
      pgbenchRateVsDirect: simple.ratio,
      pgbenchDirectPerSecond: simple.direct,
      pgbenchPreparedRateVsDirect: prepared.ratio,
      pgbenchPreparedDirectPerSecond: prepared.direct,
      copyPeakMb: spread([large]),
      copyPeakVsTenth: spread([large / small]),
    };
  } finally {
    await server.stop();
  }
}
