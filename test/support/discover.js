// Folders as a team has them before it knows EventSim, and the commands that it would then type.
import { existsSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import pg from 'pg';
import { parse } from 'yaml';
import { freshBroker } from './broker.js';
import { eventsim } from './cli.js';
import { fixture, folderWith, linesOf, root } from './files.js';
import { startPostgres } from './postgres.js';
import { projectWith } from './project.js';

export const storePassword = 'not-for-the-scenario';
const tables = ['shipping', 'audit', 'europe', 'america', 'picking', 'lengths'];

/** Starts the database of the programs in fixtures/discover/. `idsIn` reads a table, which is the witness. */
export async function startStore() {
  const server = await startPostgres({ password: storePassword });
  const pool = new pg.Pool({ connectionString: server.url });
  for (const table of tables) await pool.query(`CREATE TABLE ${table} (id text PRIMARY KEY)`);
  return {
    url: server.url,
    idsIn: async (table) => (await pool.query(`SELECT id FROM ${table}`)).rows.map(({ id }) => id),
    stop: () => pool.end().then(server.stop),
  };
}

export const shop = (...args) => `node "${fixture('discover/shop.js')}" ${args.join(' ')}`;

/** `programs` is a list of those in shop.js, or commands by name. Nothing listens at the broker's address in `.env`. */
export function projectOf(programs, store, variables = {}, files = {}) {
  const commands = Array.isArray(programs)
    ? programs.map((name) => [name, shop(name)])
    : Object.entries(programs);
  const env = Object.entries({
    BUS: 'amqp://shop:bus-secret@127.0.0.1:1/shop',
    STORE: store.url,
    ...variables,
  });
  return folderWith({
    Procfile: commands.map(([name, command]) => `${name}: ${command}\n`).join(''),
    '.env': env.flatMap(([name, value]) => (value === undefined ? [] : `${name}=${value}\n`)).join(''),
    ...files,
  });
}

/** Runs `discover` in the folder. `found` is what it printed, and `scenario` what it wrote. */
export async function discover(folder, args, { env, broker = freshBroker() } = {}) {
  const flags = ['--out', 'learnt.yaml', '--json', '--broker', await broker];
  const result = await eventsim(['discover', ...flags, ...args], { cwd: folder, env });
  const path = join(folder, 'learnt.yaml');
  const text = existsSync(path) ? readFileSync(path, 'utf8') : undefined;
  return {
    ...result,
    text,
    scenario: text && parse(text),
    get found() {
      expect(result.stdout, result.stderr).not.to.equal('');
      return JSON.parse(result.stdout);
    },
  };
}

/** Does what a user does who finds that each guess in the learnt scenario is right. */
export function acceptGuesses(folder) {
  const path = join(folder, 'learnt.yaml');
  writeFileSync(path, readFileSync(path, 'utf8').replaceAll('guess: true', 'guess: false'));
}

/** Runs the learnt scenario with these faults. `keys` gives those of one class. */
export async function runWith(folder, faults) {
  writeFileSync(join(folder, 'faults.yaml'), JSON.stringify({ extends: 'learnt.yaml', faults }));
  const args = ['run', 'faults.yaml', '--json', '--out', 'out', '--broker', await freshBroker()];
  const { code, stdout, stderr } = await eventsim(args, { cwd: folder });
  expect(stdout, stderr).not.to.equal('');
  const lifecycles = linesOf(join(folder, 'out/lifecycles.jsonl')).map((line) => JSON.parse(line));
  const keys = (name) => lifecycles.filter((each) => each.class === name).map(({ key }) => key);
  return { code, report: JSON.parse(stdout), keys };
}

/** A copy of the orders service, with its Procfile. */
export function ordersProject() {
  const folder = projectWith('orders-service');
  symlinkSync(join(root, 'node_modules/pg'), join(folder, 'node_modules/pg'));
  return folder;
}

const nest = `node "${fixture('discover/nest.js')}"`;

/** Applications with a planted bug. Each gives its folder and its drive, and `isFixed` gives its healthy twin. */
export const applications = {
  NestJS: (store, isFixed) => [
    projectOf({ shipping: nest }, store, { FIXED: isFixed || undefined }),
    `${nest} seed`,
  ],
  'a Celery chain': (store, isFixed) => [
    projectOf(
      { worker: 'python3 -m celery -A chain worker --concurrency 2 --without-mingle' },
      store,
      { FIXED: isFixed || undefined },
      { 'chain.py': readFileSync(fixture('discover/chain.py')) },
    ),
    'python3 chain.py',
  ],
  'a renamed key': (store, isFixed) => [
    projectOf(['renamer', 'shipping'], store, { BUG: isFixed ? undefined : 'renamer' }),
    shop('seed'),
  ],
  'a fan-out and a filter': (store, isFixed) => [
    projectOf(['screen', 'shipping', 'audit'], store, { BUG: isFixed ? undefined : 'screen' }),
    shop('seedTopic'),
  ],
  'no key': (store, isFixed) => [
    projectOf(['measure', 'lengths'], store, { BUG: isFixed ? undefined : 'measure' }),
    shop('seedWords'),
  ],
};
