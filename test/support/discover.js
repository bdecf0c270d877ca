// Folders as a team has them before it knows EventSim, and the commands that it would then type.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import pg from 'pg';
import { parse } from 'yaml';
import { freshBroker } from './broker.js';
import { eventsim } from './cli.js';
import { fixture, folderWith } from './files.js';
import { startPostgres } from './postgres.js';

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
