import { execFile } from 'node:child_process';
import { Readable } from 'node:stream';
import { promisify } from 'node:util';
import { expect } from 'chai';
import driver from 'mysql2/promise';
import { mysql } from '#dist/adapters/proxy/mysql/protocol.js';
import { soon } from '../../support/conversation.js';
import { proxyTo } from '../../support/dependency.js';
import { mariadbProgram, startMariadb } from '../../support/mariadb.js';
import { told } from '../../support/mysql-fuzz.js';
import * as wire from '../../support/mysql-wire.js';

describe('the proxy before MySQL', () => {
  let server, direct, proxy, client;
  const connect = async (options) =>
    (await driver.createConnection({ uri: proxy.url, multipleStatements: true, ...options })).on(
      'error',
      () => {},
    );
  const writes = () =>
    proxy.settled
      .splice(0)
      .filter(({ kind }) => kind !== 'read')
      .map(told);
  const stored = async () => (await direct.query('SELECT id FROM t ORDER BY id'))[0].map(({ id }) => id);
  const insert = (id) => `INSERT INTO t (id) VALUES ('${id}')`;
  const codeOf = (answer) =>
    answer.then(
      () => 0,
      ({ errno, code }) => errno ?? code,
    );
  /** Runs statements one by one, and resolves with the codes of the errors. */
  async function run(...all) {
    const codes = [];
    for (const sql of all) codes.push(await codeOf(client.query(sql)));
    return codes.filter(Boolean);
  }
  function failOnce(id, error) {
    proxy.hit = (when, step, [{ rows }]) => {
      if (when !== 'before' || step !== 'request' || (id && rows[0]?.id !== id)) return undefined;
      proxy.hit = undefined;
      return { error };
    };
  }

  before(async () => {
    server = await startMariadb({ settings: { max_allowed_packet: '64M' } });
    direct = await driver.createConnection({ uri: server.url, multipleStatements: true });
    await direct.query(`
      CREATE TABLE t (id VARCHAR(40) PRIMARY KEY, n INT, body LONGBLOB);
      CREATE TABLE plain (id VARCHAR(40)) ENGINE = MyISAM;
      CREATE PROCEDURE twice(k TEXT) BEGIN SELECT 1; INSERT INTO t (id) VALUES (k); SELECT 2; INSERT INTO t (id) VALUES (k); END;
      CREATE PROCEDURE two_sets() BEGIN SELECT 1; SELECT 2; END;
      CREATE USER bare; GRANT ALL ON *.* TO bare`);
  });
  after(() => (direct?.destroy(), server?.stop()));
  beforeEach(async () => {
    await direct.query('DELETE FROM t');
    proxy = await proxyTo(server.url, mysql);
    client = await connect();
  });
  afterEach(() => {
    proxy.close();
    expect([proxy.problems, proxy.unreadable]).to.deep.equal([[], []]);
  });

  describe('with no fault', () => {
    const { flags, mariadbFlags, last } = wire;
    const all = mariadbFlags.progress | mariadbFlags.bulk | mariadbFlags.cacheMetadata;
    for (const [name, options] of Object.entries({
      'with EOF packets': { mariadb: mariadbFlags.bulk },
      'without EOF packets': { extra: flags.deprecateEof, mariadb: mariadbFlags.bulk },
      'with cached metadata': { mariadb: all },
      'with cached metadata and without EOF packets': { extra: flags.deprecateEof, mariadb: all },
    })) {
      it(`answers a pipeline byte for byte as the server does, ${name}`, async () => {
        const commands = (id) => [
          wire.execute(id, ['a', '1']),
          wire.longData(id, 0, 'b'),
          wire.longData(id, 0, 'c'),
          wire.execute(id, [undefined, '2'], { hasTypes: false }),
          wire.execute(id, ['c', '2'], { hasTypes: false }),
          wire.prepare('INSERT INTO t (id, body) VALUES (?, ?)'),
          wire.bulk(last, [
            ['d', '3'],
            ['e', null],
          ]),
          wire.prepare('SELECT id FROM t WHERE id > ? ORDER BY id'),
          wire.execute(last, ['a']),
          wire.execute(last, ['a'], { cursor: 1 }),
          wire.fetchRows(last, 2),
          wire.fetchRows(last, 2),
          wire.prepare('no such thing'),
          wire.query(
            "SELECT '', NULL; CALL two_sets(); SELECT * FROM t WHERE 0; DELETE FROM t WHERE id = 'a'; -- done",
          ),
          wire.query('SELECT (SELECT id FROM t WHERE id <= u.id) FROM t u'),
          ...['\x0e', '\x02shop', '\x04t\0', '\x1b\0\0', '\x1f', '\x63'].map((payload) =>
            wire.packet(0, payload),
          ),
          wire.query(insert('f')),
        ];
        async function answersAt(port) {
          await direct.query('DELETE FROM t');
          const raw = await wire.wireClient(port, 'bare', options);
          const answers = await raw.exchange(
            ...commands(await raw.prepare('INSERT INTO t (id, body) VALUES (?, ?)')),
          );
          raw.socket.destroy();
          // Only the ids of prepared statements differ from one connection to the next.
          return answers.map(({ sequence, payload }) => [
            sequence,
            sequence === 1 && payload.length === 12 ? payload.slice(5) : payload,
          ]);
        }
        expect(await answersAt(proxy.port)).to.deep.equal(await answersAt(server.port));
        expect(writes()).to.deep.equal([
          'committed insert t 1 (id=a body=1)',
          'committed insert t 1 (id=bc body=2)',
          'committed insert t 1 (id=c body=2)',
          'committed insert t 2 (id=d body=3) (id=e)',
          'committed function two_sets',
          'committed delete t 1 (id=a)',
          'committed insert t 1 (id=f)',
        ]);
      });
    }

    it('serves the mariadb client, which asks for compression', async () => {
      const sql = `${insert('é')}; ALTER TABLE t FORCE, ALGORITHM = COPY; SELECT id FROM t`;
      const login = [
        '--no-defaults',
        '-h127.0.0.1',
        `-P${proxy.port}`,
        '-uapp',
        '-psecret',
        '--default-character-set=utf8mb4',
      ];
      const { stdout } = await promisify(execFile)(mariadbProgram('mariadb'), [
        ...login,
        '-C',
        '-Ne',
        sql,
        'shop',
      ]);
      expect([stdout, ...writes()]).to.deep.equal(['é\n', 'committed insert t 1 (id=é)']);
    });

    it('serves a pool, and reads binary values', async () => {
      const pool = driver.createPool({ uri: proxy.url, connectionLimit: 3, timezone: 'Z' });
      const values = [1.5, new Date('2020-01-02T03:04:05.006Z'), Buffer.from([0xff]), true, null];
      await Promise.all(
        values.map((value, at) => pool.execute('INSERT t (id, body) VALUES (?, ?)', [`k${at}`, value])),
      );
      await pool.end();
      const bodies = ['=1.5', '=2020-01-02 03:04:05.006000', '=\\xff', '=1'].map((text) => ` body${text}`);
      expect(writes()).to.have.members(
        [...bodies, ''].map((body, at) => `committed insert t 1 (id=k${at}${body})`),
      );
    });

    it('passes statements and rows of more than 16 MiB, and says what it did not read', async () => {
      const body = 'x'.repeat(2 ** 24);
      await client.execute('INSERT t (id, body) VALUES (?, ?)', ['a', body]);
      await client.query(`INSERT t (id, body) VALUES ('b', '${body}')`);
      const [[row]] = await client.query("SELECT body FROM t WHERE id = 'b'");
      failOnce(undefined, 'lockTimeout');
      expect(await run(`INSERT t (id, body) VALUES ('c', '${body}')`, insert('d'))).to.deep.equal([1205]);
      expect([row.body.length, await stored()]).to.deep.equal([body.length, ['a', 'b', 'd']]);
      expect(writes()).to.deep.equal([
        'committed insert t 1 ? (id=a)',
        'committed function ?',
        'failed function ?',
        'committed insert t 1 (id=d)',
      ]);
    });

    it('passes a local file of more packets than there are sequence ids', async () => {
      const lines = Array.from({ length: 300 }, (_, at) => Buffer.from(`\x03${at}\n`));
      await client.query({
        sql: "LOAD DATA LOCAL INFILE 'f' INTO TABLE t (id)",
        infileStreamFactory: () => Readable.from(lines),
      });
      await run(insert('a'));
      expect(writes()).to.deep.equal(['committed insert t 300 ?', 'committed insert t 1 (id=a)']);
    });

    it('lets one connection kill another', async () => {
      await run('BEGIN', insert('a'));
      await (await connect()).query(`KILL ${client.threadId}`);
      await soon(() => proxy.settled.length > 0);
      expect(writes()).to.deep.equal(['rolledBack insert t 1 (id=a)']);
    });
  });

  describe('counts', () => {
    const counts = () =>
      proxy.settled.splice(0).map(({ changedRows, isPartlyUnread }) => (isPartlyUnread ? '?' : changedRows));
    const rows = (...ids) => `t (id, n) VALUES ${ids.map((id) => `('${id}', 1)`).join(', ')}`;
    for (const found of [true, false]) {
      it(`the rows that changed, ${found ? 'with' : 'without'} CLIENT_FOUND_ROWS`, async () => {
        client = await connect({ flags: found ? [] : ['-FOUND_ROWS'] });
        const cases = [
          [`INSERT IGNORE ${rows('a')}`, 1],
          [`INSERT IGNORE ${rows('a')}`, 0],
          [`INSERT IGNORE ${rows('a', 'b')} RETURNING id`, 1],
          [`REPLACE ${rows('a', 'c')}`, 2],
          [`INSERT ${rows('a')} ON DUPLICATE KEY UPDATE n = 2`, 1],
          [`INSERT ${rows('a', 'b', 'd')} ON DUPLICATE KEY UPDATE n = n + 1`, 3],
          [`INSERT ${rows('a')} ON DUPLICATE KEY UPDATE id = id`, found ? '?' : 0],
          [`INSERT ${rows('a', 'b')} ON DUPLICATE KEY UPDATE id = id`, 0],
          [`INSERT ${rows('a', 'e')} ON DUPLICATE KEY UPDATE id = id`, 1],
          ["UPDATE t SET n = 1 WHERE id = 'e'", 0],
          ["UPDATE t SET n = 1 WHERE id IN ('a', 'e')", 1],
          ["DELETE FROM t WHERE id IN ('a', 'z') RETURNING id", 1],
        ];
        expect(await run(...cases.map(([sql]) => sql))).to.deep.equal([]);
        expect(counts().map((count, at) => [cases[at][0], count])).to.deep.equal(cases);
      });
    }
  });

  describe('settles a transaction', () => {
    const endings = [
      ['committed', 'BEGIN'],
      ['committed', 'SET autocommit = 0', 'SET @@session.autocommit = ON'],
      ['committed', 'CREATE TABLE IF NOT EXISTS plain (id INT)'],
      ['committed', 'ALTER TABLE missing FORCE'],
      ['committed', 'LOCK TABLES t READ', 'UNLOCK TABLES'],
      ['committed', insert('a'), 'COMMIT AND CHAIN', 'ROLLBACK'],
      [
        'rolledBack',
        'SET autocommit = 1',
        'CREATE TEMPORARY TABLE own (id INT)',
        'ALTER nonsense',
        'KILL QUERY 0',
      ],
      ['unknown', "INSERT INTO plain VALUES ('a')", 'ROLLBACK'],
      ['unknown', 'CALL two_sets()', 'COMMIT'],
    ];
    for (const [ending, ...sql] of endings) {
      it(`as ${ending} after ${sql.join('; ')}`, async () => {
        await run('BEGIN', insert('a'), ...sql);
        await client.end();
        await soon(() => proxy.connections.size === 0);
        expect(writes()).to.include(`${ending} insert t 1 (id=a)`);
        if (ending !== 'unknown') expect(await stored()).to.deep.equal(ending === 'committed' ? ['a'] : []);
      });
    }

    it('as rolled back when the user changes or the connection is reset', async () => {
      await run('SET autocommit = 0', insert('a'));
      await client.changeUser({ user: 'app', password: 'secret' });
      await run(insert('b'), 'BEGIN', insert('c'));
      await client.reset();
      expect(writes()).to.deep.equal([
        'rolledBack insert t 1 (id=a)',
        'committed insert t 1 (id=b)',
        'rolledBack insert t 1 (id=c)',
      ]);
    });

    it('as unknown in XA, and for a procedure that fails halfway', async () => {
      await run(
        "XA START 'x'",
        insert('a'),
        "XA END 'x'",
        "XA PREPARE 'x'",
        "XA COMMIT 'x'",
        "CALL twice('b')",
      );
      expect(writes()).to.deep.equal(['unknown insert t 1 (id=a)', 'unknown function twice ($1=b)']);
    });

    it('as rolled back by a real deadlock, although the client goes on and commits', async () => {
      await run('SET autocommit = 0', insert('a'));
      await direct.query(`BEGIN; ${['b', 'x', 'y', 'z'].map(insert).join(';')}`);
      const blocked = direct.query(insert('a'));
      expect(await run(insert('b'))).to.deep.equal([1213]);
      expect((await client.query('SHOW WARNINGS'))[0].map(({ Code }) => Code)).to.deep.equal([1213]);
      await blocked;
      await direct.query('ROLLBACK');
      await run(insert('c'), 'COMMIT');
      expect(writes()).to.deep.equal([
        'failed insert t (id=b)',
        'rolledBack insert t 1 (id=a)',
        'committed insert t 1 (id=c)',
      ]);
    });
  });

  it('reads backslashes and quotes as the SQL mode says', async () => {
    await run(
      "SET sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI_QUOTES'",
      `INSERT t ("id") VALUES ('a\\'); ${insert('b')}`,
    );
    expect(writes()).to.deep.equal(['committed insert t 1 (id=a\\)', 'committed insert t 1 (id=b)']);
  });

  it('follows PREPARE and EXECUTE', async () => {
    await run(
      "PREPARE s FROM 'INSERT t (id) VALUES (?)'",
      "EXECUTE S USING 'a'",
      "EXECUTE IMMEDIATE 'DELETE FROM t WHERE id = ?' USING 'a'",
    );
    expect(writes()).to.deep.equal(['committed insert t 1 (id=a)', 'committed delete t 1 (id=a)']);
  });

  describe('with a fault', () => {
    it('shows each request and commit, before and after', async () => {
      const steps = [];
      proxy.hit = (when, step, all) =>
        void steps.push(`${when} ${step} ${all.map(({ rows }) => rows[0].id)}`);
      await run(insert('a'), 'SET autocommit = 0', insert('b'), insert('c'), 'COMMIT');
      expect(steps.join(', ')).to.equal(
        'before request a, before commit a, after request a, after commit a, before request b, after request b, ' +
          'before request c, after request c, before commit b,c, after commit b,c',
      );
    });

    it('rolls the transaction back for a deadlock, and only the statement for a lock timeout', async () => {
      failOnce('b', 'deadlock');
      const error = await client
        .query(`BEGIN; ${insert('a')}; /* ; */ ${insert('b')}; ${insert('c')}`)
        .catch((thrown) => thrown);
      expect(error).to.include({ errno: 1213, sqlState: '40001' });
      failOnce('e', 'lockTimeout');
      expect(await run('COMMIT', 'BEGIN', insert('d'), insert('e'), 'COMMIT')).to.deep.equal([1205]);
      expect(await stored()).to.deep.equal(['d']);
      expect(writes()).to.have.members([
        'rolledBack insert t 1 (id=a)',
        ...['b', 'c', 'e'].map((id) => `failed insert t (id=${id})`),
        'committed insert t 1 (id=d)',
      ]);
    });

    it('lets a statement run again after an error took the place of its types and its long data', async () => {
      const raw = await wire.wireClient(proxy.port, 'bare', { mariadb: wire.mariadbFlags.bulk });
      const [one, many] = [
        await raw.prepare('INSERT t (id) VALUES (?)'),
        await raw.prepare('INSERT t (id) VALUES (?)'),
      ];
      failOnce('a', 'deadlock');
      const single = await raw.exchange(
        wire.longData(one, 0, 'a'),
        wire.execute(one, [undefined]),
        wire.execute(one, ['b'], { hasTypes: false }),
      );
      failOnce('c', 'lockTimeout');
      const bulk = await raw.exchange(
        wire.bulk(many, [['c']]),
        wire.bulk(many, [['d']], { hasTypes: false }),
      );
      expect([wire.errorCodesIn([...single, ...bulk]), await stored()]).to.deep.equal([
        [1213, 1205],
        ['b', 'd'],
      ]);
    });

    for (const [when, ending, ids] of [
      ['before', 'rolledBack', []],
      ['after', 'committed', ['a']],
    ]) {
      it(`knows the outcome of a cut ${when} the commit`, async () => {
        proxy.hit = (now, step) => (now === when && step === 'commit' ? { afterwards: 'reset' } : undefined);
        expect(await run('BEGIN', insert('a'), 'COMMIT')).to.have.length(1);
        await soon(() => proxy.connections.size === 0);
        expect([writes(), await stored()]).to.deep.equal([[`${ending} insert t 1 (id=a)`], ids]);
      });
    }
  });
});
