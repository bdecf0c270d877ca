import { execFile } from 'node:child_process';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { promisify } from 'node:util';
import { expect } from 'chai';
import pg from 'pg';
import copyStreams from 'pg-copy-streams';
import { postgres } from '#dist/adapters/proxy/postgres/protocol.js';
import { eventually } from '../../support/cli.js';
import { proxyTo } from '../../support/dependency.js';
import { postgresProgram, pythonWithPsycopg, startPostgres } from '../../support/postgres.js';
import {
  bind,
  bytes,
  copyData,
  copyDone,
  describeStatement,
  execute,
  extended,
  flush,
  int16,
  int32,
  message,
  parse,
  query,
  rawClient,
  sized,
  startup,
  summary,
  sync,
} from '../../support/postgres-wire.js';

const run = promisify(execFile);
const insert = (id) => `insert into t (id) values ('${id}')`;
const insertParameter = 'insert into t (id) values ($1)';
const idsOf = (operations) => operations.flatMap(({ rows }) => rows.map(({ id }) => id)).join();

describe('The PostgreSQL proxy', () => {
  let server, direct, proxy, client;
  const stored = async () => (await direct.query('select id from t order by id')).rows.map(({ id }) => id);
  const endings = () =>
    proxy.settled.map((operation) => `${idsOf([operation]) || operation.verb} ${operation.ending}`);
  const ended = () => eventually(() => proxy.connections.size === 0);
  const ask = async (...parts) => summary(await client.ask(...parts));
  const waitingForLock = () =>
    eventually(async () => (await direct.query('select from pg_locks where not granted')).rowCount > 0);

  before(async () => {
    server = await startPostgres({ settings: { max_prepared_transactions: 2 } });
    await (direct = new pg.Client(server.url)).connect();
    await direct.query(`
      create table t (id text primary key, n int);
      create table deferred (id text unique deferrable initially deferred);
      create table typed (a int2, b int4, c int8, d uuid, e jsonb, f bytea, g numeric, h int8[], i text);
      create procedure half(key text) language plpgsql as $$ begin insert into t values (key); commit; perform 1 / 0; end $$;
      create table diverted (id text);
      create rule diverting as on insert to diverted do instead nothing`);
  });
  after(async () => {
    await direct?.end();
    await server?.stop();
  });
  beforeEach(async () => {
    await direct.query('delete from t; delete from deferred');
    proxy = await proxyTo(server.url, postgres);
    client = await rawClient(proxy.port);
  });
  afterEach(() => {
    proxy.close();
    expect([...proxy.problems, ...proxy.unreadable]).to.deep.equal([]);
  });

  describe('with no fault', () => {
    it('gives the very answers that the server gives', async () => {
      const script = [
        [1, query(`${insert('a')}; select 1 / 0; ${insert('b')}`)],
        [2, query(''), query('selct')],
        [
          1,
          parse('select generate_series(1, $1)', 's'),
          describeStatement('s'),
          bind(['3'], 's', 'p'),
          message('D', 'Pp\0'),
          execute('p', 2),
          execute('p', 2),
          message('C', 'Ss\0'),
          sync,
        ],
        [
          2,
          extended(''),
          message('D', 'Pnone\0'),
          query(insert('skipped')),
          sync,
          query('copy (select 1) to stdout'),
        ],
        [1, extended('copy t (id) from stdin'), sync, copyData('c\n'), flush, sync, copyDone, sync],
        [2, extended('copy missing from stdin'), sync, copyData('c\n'), copyDone, sync],
        [1, query('copy t (id) from stdin'), copyData('d\n'), message('f', 'no\0')],
        [1, message('F', int32(1317), int16(0), int16(1), sized('four'), int16(0))],
        [1, query("listen c; notify c, 'x'; select repeat('x', 300000); delete from t")],
      ];
      const plain = await rawClient(server.port);
      for (const [count, ...parts] of script) {
        const answers = [];
        for (const side of [plain, client]) {
          await direct.query('delete from t');
          side.send(...parts);
          // A notification starts with the id of its process.
          answers.push(
            (await side.until('Z', count)).map((each) => (each.type === 'A' ? each.body.slice(4) : each)),
          );
        }
        expect(answers[1]).to.deep.equal(answers[0]);
      }
      plain.socket.destroy();
      expect(endings()).to.include.members([
        'a rolledBack',
        'b failed',
        'skipped failed',
        'c committed',
        'd failed',
        'CALL committed',
      ]);
    });

    it("serves node-postgres's pool, named statements and COPY streams", async () => {
      const pool = new pg.Pool({ connectionString: proxy.url, max: 3 });
      await Promise.all(
        [...'abcdef'].map((id) => pool.query({ name: 'add', text: insertParameter, values: [id] })),
      );
      const one = await pool.connect();
      await pipeline(
        Readable.from(['g\t1\nh\\', 'ti\t\\N\n']),
        one.query(copyStreams.from('copy t (id, n) from stdin')),
      );
      expect(await text(one.query(copyStreams.to('copy (select count(*) from t) to stdout')))).to.equal(
        '8\n',
      );
      one.release();
      await pool.end();
      expect(idsOf(proxy.settled).split(',').sort()).to.deep.equal(await stored());
    });

    it('serves psql and psycopg2', async () => {
      await run(postgresProgram('psql'), ['-X', proxy.url, '-c', '\\d t', '-c', '\\dt', '-c', insert('a')]);
      const script = `
import io, sys, psycopg2
connection = psycopg2.connect(sys.argv[1])
cursor = connection.cursor()
cursor.execute("insert into t (id, n) values (%s, %s)", ("b'\\\\é", -1))
cursor.copy_expert("copy t (id) from stdin with csv header", io.StringIO('id\\r\\n"c\\n""d"\\r\\n'))
connection.commit()
cursor.execute("delete from t where id = any(%s)", (["a", "z"],))
connection.rollback()`;
      await run(pythonWithPsycopg(), ['-c', script, proxy.url]);
      expect(endings()).to.deep.equal([...(await stored()).map((id) => `${id} committed`), 'z rolledBack']);
      expect(proxy.settled[1].rows).to.deep.equal([{ id: "b'\\é", n: '-1' }]);
    });

    it('passes a cancel request', async () => {
      await direct.query('select pg_advisory_lock(1)');
      const answer = ask(query(`${insert('a')}; select pg_advisory_lock(1)`));
      await waitingForLock();
      const key = Buffer.from(client.greeting.find(({ type }) => type === 'K').body, 'latin1');
      await rawClient(proxy.port, bytes(int32(16), int32(80_877_102), key));
      expect(await answer).to.contain('E:57014 Z:I');
      await direct.query('select pg_advisory_unlock(1)');
      expect(endings()).to.include('a rolledBack');
    });

    it('passes the negotiation of a newer protocol, and a replication connection', async () => {
      const newer = await rawClient(proxy.port, startup({ '_pq_.novelty': 'on' }, (3 << 16) + 2));
      expect(summary(newer.greeting)).to.match(/^v R .* Z:I$/);
      const replica = await rawClient(proxy.port, startup({ replication: 'database' }));
      expect(summary(await replica.ask(query('IDENTIFY_SYSTEM')))).to.equal('T D C:IDENTIFY_SYSTEM Z:I');
      expect(proxy.unreadable).to.deep.equal([]);
      await replica.ask(query(insert('a')));
      expect(proxy.unreadable.splice(0)).to.have.length(1);
    });
  });

  describe('reading values', () => {
    const row = {
      a: '-2',
      b: '70000',
      c: '9007199254740993',
      d: '0e37df36-f698-11e6-8dd4-cb9ced3df976',
      e: '{"id": "é"}',
      f: 'body',
      g: '-12345.0670',
      h: '8',
      i: 'order-12',
    };
    let copied;
    before(async () => {
      await direct.query(
        'insert into typed values ($1, $2, $3, $4, $5, $6, $7, $8, $9)',
        Object.values({ ...row, h: [7, 8] }),
      );
      copied = bytes(await direct.query(copyStreams.to('copy typed to stdout binary')).toArray());
    });

    it('reads binary parameters by the types that the server described', async () => {
      const values = [];
      for (let at = 21; values.length < 9; at += 4 + values.at(-1).length)
        values.push(copied.subarray(at + 4, at + 4 + copied.readInt32BE(at)));
      // These bytes are both a number and a text, so only the type can tell.
      values[1] = Buffer.from('abcd');
      const sql = `insert into typed (${Object.keys(row)}) values (${values.map((_, index) => `$${index + 1}`)})`;
      await ask(parse(sql, 's'), describeStatement('s'), sync);
      await ask(bind(values, 's'), execute(), sync);
      expect(proxy.settled[0].rows).to.deep.equal([{ ...row, b: '1633837924' }]);
    });

    it('reads a binary COPY that is cut after every byte', async () => {
      await ask(
        query(`copy typed (${Object.keys(row)}) from stdin (format binary)`),
        [...copied].map((byte) => copyData(Buffer.from([byte]))),
        copyDone,
      );
      expect(proxy.settled[0]).to.deep.include({ rows: [row], changedRows: 1, isPartlyUnread: false });
    });

    it("follows the session's encoding and its kind of strings", async () => {
      await ask(query("set client_encoding = 'LATIN1'; set standard_conforming_strings = off"));
      await ask(query(Buffer.from(insert("é\\'"), 'latin1')));
      expect(idsOf(proxy.settled)).to.equal((await stored())[0]);
      await ask(query("set client_encoding = 'SJIS'"));
      await ask(
        extended(insertParameter, ['a']),
        query(bytes("insert into t (id) values ('", Buffer.from([0x83, 0x41]), "')")),
      );
      expect(proxy.settled.map(({ isPartlyUnread }) => isPartlyUnread)).to.deep.equal([false, false, true]);
    });

    it("follows SQL's PREPARE and EXECUTE, whose names the protocol shares", async () => {
      await ask(query(`prepare p as ${insertParameter}; execute p ('a'); execute p (lower('B'))`));
      await ask(bind(['c'], 'p'), execute(), sync);
      expect(endings()).to.deep.equal(['a committed', 'INSERT committed', 'c committed']);
      expect(proxy.settled[1].isPartlyUnread).to.equal(true);
    });

    it('does not believe a Parse that failed after its statement was used', async () => {
      await ask(parse(insertParameter, 's'), sync);
      client.send(parse('select $1::text', 's'), sync, bind(['a'], 's'), execute(), sync);
      await client.until('Z', 2);
      expect(proxy.settled).to.have.length(1);
      expect(proxy.settled[0]).to.include({ kind: 'function', isPartlyUnread: true, ending: 'committed' });
    });

    it('counts the rows that changed, also through a suspended portal', async () => {
      const sql = "insert into t (id) values ('a'), ('b'), ('c') on conflict do nothing returning id";
      await ask(parse(sql), bind(), execute('', 2), execute('', 2), sync);
      await ask(query(sql));
      await ask(query("insert into diverted values ('a')"));
      expect(
        proxy.settled.map(({ changedRows, isPartlyUnread }) => [changedRows, isPartlyUnread]),
      ).to.deep.equal([
        [3, false],
        [0, false],
        [undefined, true],
      ]);
    });

    it('tells of a read only if it fails', async () => {
      await ask(
        extended('select * from t where id = $1', ['a']),
        extended('select * from missing where id = $1', ['b']),
        sync,
      );
      expect(endings()).to.deep.equal(['b failed']);
    });
  });

  describe('following transactions', () => {
    it('takes the latest of several savepoints with one name', async () => {
      const nested = `savepoint s; ${insert('a')}; savepoint s; ${insert('b')}; rollback to s`;
      await ask(query(`begin; ${nested}; commit`));
      await ask(query(`begin; savepoint s; ${insert('c')}; savepoint s; release s; rollback to s; commit`));
      expect([endings(), await stored()]).to.deep.equal([
        ['b rolledBack', 'a committed', 'c rolledBack'],
        ['a'],
      ]);
    });

    it('rolls back what fails at the commit', async () => {
      const twice = "insert into deferred (id) values ('a'), ('a')";
      expect(await ask(extended(twice), sync)).to.equal('1 2 C:INSERT 0 2 E:23505 Z:I');
      await ask(query(`begin; ${twice}; commit and chain`));
      await ask(query(insert('b')));
      expect(endings()).to.deep.equal(['a,a rolledBack', 'a,a rolledBack', 'b committed']);
    });

    it('cannot know what became of a prepared transaction, or of a procedure that failed', async () => {
      await ask(query(`begin; ${insert('a')}; prepare transaction 'x'`));
      await ask(query("commit prepared 'x'"));
      await ask(query("call half('b')"));
      expect(endings()).to.deep.equal(['a unknown', 'CALL unknown']);
      expect(await stored()).to.deep.equal(['a', 'b']);
    });

    it('rolls back an Execute whose Sync never came', async () => {
      client.send(extended(insert('a')), flush);
      await client.until('C');
      client.socket.destroy();
      await ended();
      expect([endings(), await stored()]).to.deep.equal([['a rolledBack'], []]);
    });

    for (const [when, sql, expected] of [
      ['in a statement', `begin; ${insert('a')}; select pg_advisory_lock(1)`, 'a rolledBack'],
      ['in a commit', "begin; insert into deferred (id) values ('a'); commit", 'a unknown'],
    ])
      it(`says ${expected.slice(2)} if the server's process is ended ${when}`, async () => {
        await direct.query("begin; select pg_advisory_xact_lock(1); insert into deferred values ('a')");
        const answer = ask(query(sql));
        await waitingForLock();
        await direct.query('select pg_terminate_backend(pid) from pg_locks where not granted');
        expect(await answer).to.contain('E:57P01');
        await Promise.all([ended(), direct.query('rollback')]);
        expect(endings()).to.include(expected);
      });
  });

  describe('with a fault', () => {
    const commits = {
      'a simple query': [query(`${insert('a')}; ${insert('b')}`)],
      'a Sync': [extended(insert('a')), extended(insert('b')), sync],
      'a pipelined COMMIT': [
        'begin',
        insert('a'),
        'savepoint s',
        insert('z'),
        'rollback to s',
        insert('b'),
        'commit',
      ]
        .map((sql) => extended(sql))
        .concat(sync),
      'a COPY': [query('copy t (id) from stdin'), copyData('a\nb\n'), copyDone],
    };
    for (const [name, parts] of Object.entries(commits)) {
      for (const [aim, expected] of [
        ['before', []],
        ['after', ['a', 'b']],
      ])
        it(`cuts ${aim} the commit of ${name}, and the client sees no success`, async () => {
          const asked = [];
          proxy.hit = (when, step, operations) => {
            if (when !== aim || step !== 'commit') return undefined;
            asked.push(idsOf(operations));
            return { afterwards: 'close' };
          };
          expect(await ask(...parts)).not.to.match(/Z|COMMIT|COPY 2|(INSERT 0 1 (1 2 )?C:INSERT 0 1$)/);
          await ended();
          expect([asked, await stored()]).to.deep.equal([['a,b'], expected]);
          expect(idsOf(proxy.settled.filter(({ ending }) => ending === 'committed'))).to.equal(
            expected.join(),
          );
          expect(proxy.settled.map(({ ending }) => ending)).not.to.include('unknown');
        });
    }

    it('learns the outcome of a pipelined COMMIT whose Sync is cut off', async () => {
      proxy.hit = (_when, _step, operations) =>
        idsOf(operations) === 'b' ? { afterwards: 'reset' } : undefined;
      await ask(
        ['begin', insert('a'), 'commit', insert('b')].map((sql) => extended(sql)),
        sync,
      );
      await ended();
      expect([endings(), await stored()]).to.deep.equal([['a committed'], ['a']]);
    });

    it('asks about each step once, and again only after a hold', async () => {
      const asked = [];
      proxy.hit = (when, step, operations) => {
        const question = `${when} ${step} ${idsOf(operations)}`;
        const isNew = !asked.includes(question);
        asked.push(question);
        return isNew && when === 'before' && question.endsWith('b') ? { hold: { ms: 1 } } : undefined;
      };
      await ask(query(`${insert('a')}; ${insert('b')}`));
      expect(asked).to.deep.equal([
        'before request a',
        'before request b',
        'before request b',
        'before commit a,b',
        'before commit a,b',
        'after request a',
        'after request b',
        'after commit a,b',
      ]);
    });

    it('answers with an error that really aborts the transaction', async () => {
      let error = 'deadlock';
      proxy.hit = (when, step, operations) =>
        when === 'before' && step === 'request' && idsOf(operations) === 'x' ? { error } : undefined;
      expect(await ask(query(`begin; ${insert('é')}; ${insert('x')}; commit`))).to.equal(
        'C:BEGIN C:INSERT 0 1 E:40P01 Z:E',
      );
      expect(await ask(query('commit'))).to.equal('C:ROLLBACK Z:I');
      error = 'serialization';
      expect(await ask(extended(insert('a')), extended(insert('x')), extended(insert('b')), sync)).to.equal(
        '1 2 C:INSERT 0 1 1 2 E:40001 Z:I',
      );
      expect(await ask(query('copy t (id) from stdin'), copyData('x\n'), copyDone)).to.equal('G E:40001 Z:I');
      const answer = await client.ask(query("select * from t where id = 'x'"));
      expect(answer[0].body).to.contain('could not serialize access').and.not.contain('eventsim');
      expect(endings()).to.deep.equal([
        'x failed',
        'é rolledBack',
        'x failed',
        'b failed',
        'a rolledBack',
        'x failed',
        'x failed',
      ]);
      expect(await stored()).to.deep.equal([]);
    });
  });
});
