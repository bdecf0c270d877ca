// What the proxy takes as stored must be what the real table holds. SEED and RUNS choose other or more histories.
import { expect } from 'chai';
import fc from 'fast-check';
import pg from 'pg';
import { postgres } from '#dist/adapters/proxy/postgres/protocol.js';
import { proxyTo } from '../../support/dependency.js';
import { startPostgres } from '../../support/postgres.js';
import {
  bind,
  copyData,
  copyDone,
  execute,
  extended,
  flush,
  parse,
  query,
  rawClient,
  sync,
} from '../../support/postgres-wire.js';

const [seed, numRuns] = [Number(process.env.SEED ?? 15), Number(process.env.RUNS ?? 150)];
const often = (weight, ...values) => ({ weight, arbitrary: fc.constantFrom(...values) });

/** Each write has a new `id`. Its `n` makes it conflict, at once or at the commit, if it is 1 or -1. */
const statement = fc.oneof(
  often(10, 'insert into t (id) values ($1)'),
  often(
    2,
    'insert into t (id, n) values ($1, 1) on conflict (n) do nothing',
    'insert into t (id, n) values ($1, 1)',
    'insert into t (id, late) values ($1, 1)',
  ),
  often(
    3,
    'with w as (insert into t (id) values ($1)) select 1',
    'insert into t (id) values ($1) returning id',
    'copy t (id) from stdin',
  ),
  often(4, 'begin'),
  often(4, 'commit', 'end', 'commit', 'commit and chain'),
  often(1, 'rollback', 'abort and chain'),
  often(
    5,
    'savepoint a',
    'savepoint a',
    'savepoint b',
    'rollback to a',
    'rollback to a',
    'rollback to b',
    'release a',
  ),
  often(1, 'select 1', 'select 1 / 0', 'selct', 'copy missing (id) from stdin'),
);

const history = fc.record({
  batches: fc.array(
    fc.record({
      statements: fc.array(statement, { minLength: 1, maxLength: 4 }),
      form: fc.constantFrom('simple', 'unnamed', 'named', 'suspended', 'flushed'),
      waits: fc.boolean(),
    }),
    { minLength: 3, maxLength: 12 },
  ),
  /** What happens at each step in turn. */
  hits: fc.option(
    fc.array(
      fc.oneof(
        often(40, undefined),
        often(3, { error: 'deadlock' }),
        often(2, { hold: { ms: 0 } }),
        often(1, { afterwards: 'reset' }, { afterwards: 'close' }),
      ),
      { maxLength: 40, size: 'max' },
    ),
  ),
  isKilled: fc.boolean(),
});

function messagesOf({ statements, form }, nextId) {
  const dataFor = (sql, id) => (sql.startsWith('copy') ? [copyData(`${id}\n`), copyDone] : []);
  const runs = statements.map((sql) => [sql, nextId()]);
  if (form === 'simple') {
    const text = runs.map(([sql, id]) => sql.replace('$1', `'${id}'`)).join('; ');
    return [query(text), ...runs.flatMap(([sql, id]) => dataFor(sql, id))];
  }
  const messages = runs.flatMap(([sql, id]) => {
    const values = sql.includes('$1') ? [id] : [];
    if (form === 'named') return [parse(sql, id), bind(values, id, id), execute(id), ...dataFor(sql, id)];
    if (form === 'suspended') return [parse(sql), bind(values), execute('', 1), ...dataFor(sql, id)];
    return [extended(sql, values), ...(form === 'flushed' ? [flush] : []), ...dataFor(sql, id)];
  });
  return [...messages, sync];
}

describe('What the PostgreSQL proxy takes as stored', () => {
  let server, direct;
  before(async () => {
    server = await startPostgres();
    await (direct = new pg.Client(server.url)).connect();
    await direct.query(
      'create table t (id text, n int unique, late int unique deferrable initially deferred)',
    );
  });
  after(async () => {
    await direct?.end();
    await server?.stop();
  });

  async function play({ batches, hits, isKilled }) {
    const proxy = await proxyTo(server.url, postgres);
    const steps = { before: [], after: [] };
    const left = [...(hits ?? [])];
    if (hits)
      proxy.hit = (when, step, operations) => {
        if (step === 'commit')
          steps[when].push(...operations.flatMap(({ rows }) => rows.map(({ id }) => id)));
        const hit = left.shift();
        return hit?.error && (when !== 'before' || step !== 'request') ? undefined : hit;
      };
    const client = await rawClient(proxy.port);
    const pid = Buffer.from(client.greeting.find(({ type }) => type === 'K').body, 'latin1').readInt32BE();
    let [ids, unanswered] = [0, 0];
    for (const batch of batches) {
      client.send(messagesOf(batch, () => `k${ids++}`));
      unanswered++;
      if (!batch.waits) continue;
      await client.until('Z', unanswered);
      unanswered = 0;
    }
    if (!isKilled) await client.until('Z', unanswered);
    client.socket.destroy();
    const isAlive = async () =>
      (await direct.query('select from pg_stat_get_activity($1)', [pid])).rowCount > 0;
    while ((await isAlive()) || proxy.connections.size > 0);
    proxy.close();
    return { ...proxy, steps };
  }

  it('equals the table, over random transactions, savepoints, conflicts, pipelines, errors and cuts', async () => {
    const counts = { committed: 0, rolledBack: 0, failed: 0 };
    const property = fc.asyncProperty(history, async (input) => {
      const { settled, problems, unreadable, steps } = await play(input);
      const stored = (await direct.query('delete from t returning id')).rows.map(({ id }) => id);
      const writes = settled.filter(({ kind }) => kind !== 'read');
      const committed = writes.filter(
        ({ ending, changedRows }) => ending === 'committed' && changedRows !== 0,
      );
      const doubtful = writes.filter(
        ({ ending, isPartlyUnread }) => ending === 'unknown' || (ending === 'committed' && isPartlyUnread),
      );
      expect([...problems, ...unreadable, ...doubtful]).to.deep.equal([]);
      expect(committed.map(({ rows }) => rows[0].id)).to.have.members(stored);
      for (const { ending } of writes) counts[ending]++;
      // If an error makes the server skip ahead in a pipeline, a commit may come where none was foreseen.
      if (
        input.hits &&
        writes.every(({ ending }) => ending !== 'failed') &&
        input.batches.every(({ waits }) => waits)
      )
        expect(steps.before).to.include.members(stored);
    });
    await fc.assert(property, { seed, numRuns });
    expect(Math.min(...Object.values(counts)), JSON.stringify(counts)).to.be.above(numRuns / 2);
  });
});
