import { once } from 'node:events';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { freshBroker } from '../../support/broker.js';
import { eventsim } from '../../support/cli.js';
import { folderWith, linesOf } from '../../support/files.js';
import { compare } from './compare.js';
import { planOf, sinksOf } from './plan.js';
import { writePipeline } from './scenario.js';
import { truthOf } from './truth.js';

const verdictByExitCode = { 0: 'pass', 1: 'fail', 3: 'inconclusive' };

/** Below the ports that the system hands out, so that no connection takes it while a killed API is away. */
async function freePort(seed) {
  for (let port = 20_000 + (seed % 1000); port < 32_000; port += 1000) {
    const server = createServer().listen(port, '127.0.0.1');
    try {
      await once(server, 'listening');
      await once(server.close(), 'close');
      return port;
    } catch (error) {
      if (error.code !== 'EADDRINUSE') throw error;
    }
  }
  throw new Error(`There is no free port for the API of pipeline ${seed}.`);
}

/** Generates the pipeline of one seed, runs it from the command line, and compares the answer with its witnesses. */
export async function trial(seed, vhost) {
  const plan = { ...planOf(seed), port: await freePort(seed) };
  const folder = folderWith();
  writePipeline(plan, folder);
  const flags = ['--json', '--out', 'out', '--broker', await freshBroker(vhost)];
  const { code, stdout, stderr } = await eventsim(['run', 'scenario.yaml', ...flags], { cwd: folder });
  const hasFullEvidence = plan.listsAccepted && sinksOf(plan).every(({ listing }) => listing);
  const about = { seed, bug: plan.bug, hasFullEvidence, folder };
  const report = code in verdictByExitCode && stdout ? JSON.parse(stdout) : undefined;
  if (!report || report.verdict !== verdictByExitCode[code])
    return {
      ...about,
      lost: 0,
      doubled: 0,
      unknown: 0,
      misses: { failedRuns: `exit code ${code}: ${stderr}` },
    };
  const lifecycles = linesOf(join(folder, 'out/lifecycles.jsonl')).map((line) => JSON.parse(line));
  const classes = new Map(lifecycles.map((lifecycle) => [lifecycle.key, lifecycle.class]));
  return { ...about, reasons: report.reasons, ...compare(plan, truthOf(plan, folder), { report, classes }) };
}
