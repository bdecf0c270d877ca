import { expect } from 'chai';
import fc from 'fast-check';
import driver from 'mysql2/promise';
import { mysql } from '#dist/adapters/proxy/mysql/protocol.js';
import { soon } from '../../support/conversation.js';
import { proxyTo } from '../../support/dependency.js';
import { startMariadb } from '../../support/mariadb.js';

const controls = [
  'BEGIN',
  'BEGIN',
  'COMMIT',
  'COMMIT AND CHAIN',
  'ROLLBACK',
  'SAVEPOINT a',
  'SAVEPOINT b',
  'ROLLBACK TO A',
  'ROLLBACK TO SAVEPOINT b',
  'RELEASE SAVEPOINT a',
  'SET autocommit = 0',
  'SET autocommit = 1',
  'DROP TABLE IF EXISTS missing',
  'ALTER TABLE missing FORCE',
  'SELECT COUNT(*) FROM t',
  'SELECT (SELECT 1 UNION SELECT 2)',
];
/** Each write has a tag of its own, and one of a few ids, so that some are duplicates. */
const write = fc.record({ verb: fc.constantFrom('INSERT', 'INSERT IGNORE'), id: fc.nat(25) });
const fault = fc.constantFrom(
  ...['deadlock', 'lockTimeout'].map((error) => ({ when: 'before', step: 'request', hit: { error } })),
  ...['before', 'after'].flatMap((when) =>
    ['request', 'commit'].flatMap((step) =>
      [{ afterwards: 'reset' }, { hold: { ms: 1 } }].map((hit) => ({ when, step, hit })),
    ),
  ),
);
const command = fc.record({
  statements: fc.array(fc.oneof(write, fc.constantFrom(...controls)), { minLength: 1, maxLength: 3 }),
  isPrepared: fc.boolean(),
  fault: fc.oneof({ weight: 3, arbitrary: fc.constant(undefined) }, { weight: 1, arbitrary: fault }),
});

describe('what the proxy takes as stored in MySQL', () => {
  let server, direct;
  before(async () => {
    server = await startMariadb();
    direct = await driver.createConnection(server.url);
    await direct.query('CREATE TABLE t (id INT PRIMARY KEY, tag INT)');
  });
  after(() => (direct?.destroy(), server?.stop()));

  async function play(commands, proxy) {
    let [client, tags] = [undefined, 0];
    const text = (statement, tag) =>
      typeof statement === 'string'
        ? statement
        : `${statement.verb} INTO t (id, tag) VALUES (${statement.id}, ${tag})`;
    for (const { statements, isPrepared, fault: planned } of commands) {
      client ??= (await driver.createConnection({ uri: proxy.url, multipleStatements: true })).on(
        'error',
        () => {},
      );
      let pending = planned;
      proxy.hit = (when, step) => {
        if (pending?.when !== when || pending.step !== step) return undefined;
        pending = undefined;
        return planned.hit;
      };
      const [first] = statements;
      const answer =
        isPrepared && typeof first !== 'string'
          ? client.execute(text(first, '?'), [tags++])
          : client.query(statements.map((statement) => text(statement, tags++)).join('; '));
      await answer.catch(() => {});
      if (!planned?.hit.afterwards || pending) continue;
      client = undefined;
      await soon(() => proxy.connections.size === 0);
    }
    await client?.end();
    await soon(() => proxy.connections.size === 0);
  }

  it('equals the table after random transactions, errors and cuts', async () => {
    const endings = {};
    const property = fc.asyncProperty(
      fc.array(command, { minLength: 10, maxLength: 25 }),
      async (commands) => {
        await direct.query('DELETE FROM t');
        const proxy = await proxyTo(server.url, mysql);
        await play(commands, proxy).finally(() => proxy.close());
        // The lock waits for the transactions that the server is still ending.
        const [rows] = await direct.query('SELECT tag FROM t FOR UPDATE');
        const inserts = proxy.settled.filter(({ kind }) => kind === 'insert');
        const committed = inserts.filter(
          ({ ending, changedRows }) => ending === 'committed' && changedRows > 0,
        );
        for (const { ending } of inserts) endings[ending] = (endings[ending] ?? 0) + 1;
        expect(committed.map(({ rows: [{ tag }] }) => Number(tag))).to.have.members(
          rows.map(({ tag }) => tag),
        );
        expect([proxy.problems, proxy.unreadable]).to.deep.equal([[], []]);
      },
    );
    await fc.assert(property, { seed: 15, numRuns: 40 });
    expect(endings).to.have.all.keys('committed', 'rolledBack', 'failed');
  });
});
