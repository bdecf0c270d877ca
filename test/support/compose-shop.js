// The application of test/fixtures/compose-shop, and its images. They are made from this machine's Node and Redis.
import { cpSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parse, stringify } from 'yaml';
import { eventually } from './cli.js';
import { startEngine, withLibraries } from './engine.js';
import { fixture, folderWith, linesOf, root } from './files.js';
import { program } from './programs.js';

const withItsDependencies = (name) => {
  const folder = join(root, 'node_modules', name);
  const { dependencies = {} } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  return [folder, ...Object.keys(dependencies).flatMap(withItsDependencies)];
};

/** Makes `shop-node`, which has sh, Node, amqplib and ioredis, and `redis:7`. */
export async function importShopImages(engine) {
  const redis = ['redis-server', 'redis-cli'].map((name) => program(name, 'redis-server'));
  const packages = ['amqplib', 'ioredis'].flatMap(withItsDependencies);
  await engine.importImage('shop-node', {
    paths: withLibraries(process.execPath, '/bin/sh'),
    copies: Object.fromEntries(packages.map((folder) => [folder.slice(root.length - 1), folder])),
    changes: [`ENV PATH=${dirname(process.execPath)}:/bin`],
  });
  await engine.importImage('redis:7', {
    paths: withLibraries('/bin/sh', ...redis),
    changes: [`ENV PATH=${dirname(redis[0])}:/bin`, 'VOLUME /data'],
  });
}

/** Copies the application into a temporary folder. `scenario` and `compose` may each change what that file says. */
export function shopFolder({ scenario, compose } = {}) {
  const folder = realpathSync(folderWith());
  cpSync(fixture('compose-shop'), folder, { recursive: true });
  for (const [name, change] of Object.entries({ scenario, compose }).filter(([, given]) => given)) {
    const path = join(folder, `${name}.yaml`);
    const value = parse(readFileSync(path, 'utf8'));
    change(value);
    writeFileSync(path, stringify(value));
  }
  return folder;
}

/** The orders that the worker has noted in the run at `out`. After a kill, Redis may hold a few that it had not noted yet. */
const witnessOf = (out) => new Set(linesOf(join(out, 'scratch/witness.txt')));

/**
 * Starts an engine with the shop's images, and one `eventsim broker` in its network, so that a run need not start its own.
 * `start` and `run` take what `shopFolder` does, and also `env`, further `args`, and a `folder` that was made already.
 */
export async function startShop() {
  const engine = await startEngine();
  const broker = engine.startEventsim(['broker', '--json'], { timeout: 3_600_000 });
  await importShopImages(engine);
  await eventually(() => broker.output.stdout.includes('\n'), 120_000);
  const { url } = JSON.parse(broker.output.stdout.split('\n')[0]);
  function start({ env, args = [], ...changes } = {}) {
    const { folder = shopFolder(changes) } = changes;
    const flags = ['--json', '--out', 'out', '--broker', url, ...args];
    return {
      folder,
      out: join(folder, 'out'),
      ...engine.startEventsim(['run', 'scenario.yaml', ...flags], { cwd: folder, env }),
    };
  }
  return {
    engine,
    start,
    async run(options) {
      const { folder, out, done } = start(options);
      const result = await done;
      return {
        ...result,
        folder,
        out,
        report: result.stdout && JSON.parse(result.stdout),
        witness: witnessOf(out),
      };
    },
    async stop() {
      broker.child.kill('SIGTERM');
      await Promise.all([broker.done, engine.stop()]);
    },
  };
}
