// Runs of fixtures/stores/, whose truth is read from the real store afterwards.
import { expect } from 'chai';
import pg from 'pg';
import { orders, run } from './cli.js';
import { fixture } from './files.js';
import { startPostgres } from './postgres.js';

export const inNode = (habit, spec) => ({
  command: `node "${fixture('stores/shop.js')}" ${habit}`,
  restart: '100ms',
  ...spec,
});

export const orderKeys = Array.from({ length: 20 }, (_, index) => `order-${index + 1}`);
export const table = (name) => ({ dependency: 'store', table: name });

/** Starts a PostgreSQL before the tests of a `describe`, and gives each of them empty tables. */
export function usePostgres(options) {
  const store = {
    async query(sql) {
      const client = new pg.Client(store.url);
      await client.connect();
      return client.query(sql).finally(() => client.end());
    },
    shipped: async () =>
      (await store.query('SELECT order_id FROM shipments')).rows.map((row) => row.order_id),
  };
  before(async () => Object.assign(store, await startPostgres(options)));
  beforeEach(() =>
    store.query(`DROP TABLE IF EXISTS orders, shipments;
      CREATE TABLE orders (id text PRIMARY KEY);
      CREATE TABLE shipments (order_id text, quantity int, once text UNIQUE)`),
  );
  after(() => store.stop());
  return store;
}

/** Twenty orders go to `shipping`, unless `changes` has a producer and no workload. */
const shopWith = (url, { lifecycle, ...changes }) => ({
  system: { dependencies: { store: { url, env: 'STORE_URL' } } },
  workload: orders(20, { rate: '50/s' }),
  lifecycle: { key: 'body.id', endsAt: ['shipping'], effects: table('shipments'), ...lifecycle },
  ...changes,
});

export const runWithStore = (url, changes, options) => run(shopWith(url, changes), options);

/** The run lost the very orders that the store lacks, and calls doubled those that it has twice. Returns how many each are. */
export function expectAsStored({ report, keys }, shipped, owed = orderKeys) {
  const lost = owed.filter((key) => !shipped.includes(key));
  const doubled = owed.filter((key) => shipped.indexOf(key) !== shipped.lastIndexOf(key));
  expect(report.reasons).to.deep.equal([]);
  expect(keys('failed', 'neverEntered', 'unknown')).to.have.members(lost);
  expect(report.effects.examples).to.have.members(doubled);
  expect(report.verdict).to.equal(lost.length + doubled.length > 0 ? 'fail' : 'pass');
  return { lost: lost.length, doubled: doubled.length };
}

export const symptomsOf = ({ report }) => report.findings.map(({ symptom }) => symptom);
