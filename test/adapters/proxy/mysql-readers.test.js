import { expect } from 'chai';
import fc from 'fast-check';
import { maxUnanswered } from '#dist/adapters/proxy/mysql/pipeline.js';
import { maxLongDataBytes } from '#dist/adapters/proxy/mysql/prepared.js';
import { maxStatements } from '#dist/adapters/proxy/mysql/prepared-statements.js';
import { MysqlReader } from '#dist/adapters/proxy/mysql/readers.js';
import {
  afterLogin,
  agreements,
  chunkSizes,
  damagedSql,
  mariadb,
  told,
  turns,
} from '../../support/mysql-fuzz.js';
import {
  counted,
  error,
  execute,
  int,
  last,
  longData,
  ok,
  packet,
  prepare,
  query,
} from '../../support/mysql-wire.js';

const [sends, answers] = ['toServer', 'toClient'].map((direction) => (...packets) => [
  direction,
  packets.join(''),
]);
const settled = (all, options, agreed) => afterLogin(all, options, agreed).settled.map(told);
const insert = (id) => query(`INSERT INTO t (id) VALUES ('${id}')`);
const open = [
  sends(query('BEGIN')),
  answers(ok(1, { status: 3 })),
  sends(insert('a')),
  answers(ok(1, { rows: 1, status: 3 })),
];

describe("reading MySQL's SQL", () => {
  function check(cases, agreed) {
    const reading = (sql) =>
      settled([sends(query(sql))], {}, agreed)
        .join(', ')
        .replace(/\b(unknown|failed) /g, '');
    expect(cases.map(([sql]) => [sql, reading(sql)])).to.deep.equal(cases);
  }

  it('tells the kinds of insert apart', () =>
    check([
      ["INSERT IGNORE t SET id = 'a', n = -1", 'insert t (id=a n=-1)'],
      ["REPLACE INTO s.t PARTITION (p0) (id) VALUE ('a')", 'upsert s.t (id=a)'],
      ["INSERT t (id) VALUES ('a') ON DUPLICATE KEY UPDATE n = VALUES(n)", 'upsert t (id=a)'],
      ["INSERT t (id) VALUES ('a') ON DUPLICATE KEY UPDATE n = n + 1", 'update t (id=a)'],
      ["INSERT t (id) VALUES ('a') ON DUPLICATE KEY UPDATE `id` = t.ID", 'insert t (id=a)'],
      ["INSERT t (id) VALUES ('a') ON DUPLICATE KEY UPDATE n = LAST_INSERT_ID(n)", 'insert t (id=a)'],
      ["INSERT t (id) VALUES ('a') ON DUPLICATE KEY UPDATE id = id, n = n + 1", 'update t (id=a)'],
      ['INSERT t (id) VALUES (@id)', 'insert t ? ()'],
      ["LOAD DATA LOCAL INFILE 'f' REPLACE INTO TABLE t", 'upsert t ?'],
    ]));

  it('finds the tables behind the aliases of a join', () =>
    check([
      ["UPDATE t a JOIN u b USING (id) SET b.n = 1 WHERE a.id = 'a'", 'update u (n=1 id=a)'],
      ['UPDATE t, s.u AS b SET t.n = 1, b.n = 1', 'update t ? (n=1), update s.u ? (n=1)'],
      ['UPDATE t, u SET n = 1', 'update t ? (n=1), update u ? (n=1)'],
      ["DELETE b FROM t a LEFT JOIN u b ON a.id = b.id WHERE a.id = 'a'", 'delete u (id=a)'],
      ['DELETE FROM a.*, u USING t AS a, u', 'delete t ?, delete u ?'],
    ]));

  it('reads every spelling of a name and a value', () =>
    check([
      [
        "INSERT s.2fa (1st, b, c, d) VALUES (0x6162, X'63', '0x64', _binary 'e')",
        'insert s.2fa (1st=ab b=c c=0x64 d=e)',
      ],
      [String.raw`INSERT t (a, b) VALUES ('\'\n''', "x;y") -- ; DELETE FROM t`, "insert t (a='\n' b=x;y)"],
      [`INSERT INTO "t" ("id") VALUES ('a')`, 'insert t (id=a)'],
      ["SET STATEMENT max_statement_time = 1 FOR DELETE FROM t WHERE id = 'a'", 'delete t (id=a)'],
      ["SELECT IFNULL(f('a'), NOW())", 'function f ($1=a)'],
    ]));

  it('runs only the comments that the server runs', () => {
    const sql =
      'DELETE FROM t WHERE 1 = a /*!50100 AND b = 2 */ /*!80000 AND c = 3 */ /*M!100100 AND d = 4 */ /*!999999 AND e = 5 */';
    check([[sql, 'delete t (a=1 b=2 d=4)']]);
    check([[sql, 'delete t (a=1 b=2 c=3)']], { version: { isMariadb: false, number: 80_400 } });
  });

  it('does not take the body of a routine for writes', () =>
    check([["CREATE PROCEDURE p() BEGIN DO 1; INSERT t (id) VALUES ('a'); END", 'function ($1=1 id=a)']]));

  it('stops at a comment that is never closed', () => check([['DELETE FROM t /* WHERE a = 1', 'delete t']]));

  it('takes any text without throwing', () =>
    fc.assert(
      fc.property(
        damagedSql,
        fc.constantFrom(0, 0x8200),
        (sql, status) => void new MysqlReader(mariadb, status).read(sql),
      ),
      { seed: 15, numRuns: 1500 },
    ));
});

describe("following MySQL's packets", () => {
  it('calls a commit that got no answer unknown, and an open transaction rolled back', () => {
    expect(settled([...open, sends(query('COMMIT'))])).to.deep.equal(['unknown insert t 1 (id=a)']);
    expect(settled([sends(insert('a'))])).to.deep.equal(['unknown insert t (id=a)']);
    expect(settled([...open, sends(insert('b'))])).to.deep.equal([
      'rolledBack insert t 1 (id=a)',
      'rolledBack insert t (id=b)',
    ]);
  });

  it('calls a commit unknown if the server fails in the middle of it', () => {
    expect(settled([sends(insert('a')), answers(error(1, 1180))])).to.deep.equal(['unknown insert t (id=a)']);
    const seen = afterLogin([...open, sends(query('COMMIT')), answers(error(1, 1053))]);
    expect(seen.settled.map(told)).to.deep.equal(['unknown insert t 1 (id=a)']);
    expect(seen.toClient.endsWith(error(1, 1053))).to.equal(true);
  });

  it('asks the server whether a lock timeout ended the transaction', () => {
    const after = (status) => [
      ...open,
      sends(query('SELECT 1')),
      answers(error(1, 1205), ok(1, { status })),
      sends(query('COMMIT')),
      answers(ok(1)),
    ];
    expect(settled(after(3))).to.include('committed insert t 1 (id=a)');
    expect(settled(after(2))).to.include('rolledBack insert t 1 (id=a)');
  });

  it('does not guess at a lock timeout that a COMMIT is already following', () =>
    expect(
      settled([...open, sends(query('SELECT 1'), query('COMMIT')), answers(error(1, 1205), ok(1))]),
    ).to.include('unknown insert t 1 (id=a)'));

  it('doubts a statement that was sent before a change of the SQL mode was answered', () =>
    expect(
      settled([
        sends(query('SET sql_mode = 1'), insert('a\\n')),
        answers(ok(1, { status: 0x202 }), ok(1, { rows: 1, status: 0x202 })),
      ]),
    ).to.deep.equal(['unknown insert t ? (id=a\n)']));

  it('reads past the attributes of a query and of an execute', () => {
    const attribute = `\xfd\0${counted('trace')}`;
    const all = [
      sends(packet(0, `\x03\x01\x01\0\x01${attribute}${counted('x')}DELETE FROM t WHERE id = 'a'`)),
      sends(prepare('DELETE FROM t WHERE id = ?')),
      sends(
        packet(
          0,
          `\x17${int(last, 4)}\x08${int(1, 4)}\x02\0\x01\x08\x80\0${attribute}${'\xff'.repeat(8)}${counted('x')}`,
        ),
      ),
    ];
    expect(settled(all, {}, { hasQueryAttributes: true })).to.deep.equal([
      'unknown delete t (id=a)',
      'unknown delete t (id=18446744073709551615)',
    ]);
  });

  it('asks again only about the step that was held', () => {
    const asked = [];
    const before = (step, operations) =>
      asked.push(`${step} ${operations.length}`) % 2 === 0 ? 'hold' : undefined;
    afterLogin([sends(query('BEGIN; DELETE FROM t; DELETE FROM u; COMMIT'))], { before });
    expect(asked).to.deep.equal(['request 1', 'request 1', 'request 1', 'commit 2', 'commit 2']);
  });

  it('does the same however the bytes are split, and settles nothing twice', () =>
    fc.assert(
      fc.property(turns, agreements, chunkSizes, (all, agreed, sizes) => {
        const [whole, split] = [
          afterLogin(all, {}, agreed),
          afterLogin(all, { sizes, preferredBytes: sizes[0] }, agreed),
        ];
        expect(split).to.deep.equal(whole);
      }),
      { seed: 15, numRuns: 600 },
    ));

  it('settles all that a fault was asked about, whatever the faults do', () =>
    fc.assert(
      fc.property(turns, agreements, fc.infiniteStream(fc.nat(5)), (all, agreed, dice) => {
        const asked = [];
        const before = (step, operations) => {
          asked.push(...operations);
          const errors = step === 'request' ? [{ error: 'deadlock' }, { error: 'lockTimeout' }] : [];
          return ['hold', ...errors][dice.next().value];
        };
        const { settled: done } = afterLogin(all, { before }, agreed);
        expect(done).to.include.members(asked);
      }),
      { seed: 15, numRuns: 600 },
    ));
});

describe("the limits of MySQL's readers", () => {
  const refusal = (...all) => afterLogin(all).refused;

  it('refuses an impossible packet by its first bytes', () => {
    expect(refusal(sends('GET / HTTP/1.1'))).to.match(/sequence id 0/);
    expect(refusal(sends(packet(0, '\x11a\0'), '\xff\xff\xff\x02'))).to.match(/login is longer/);
    expect(refusal(sends(insert('a')), answers('\xff\xff\xff\x01\0'))).to.match(/no row is longer/);
    expect(refusal(sends(insert('a')), answers(packet(1, '\xfd\0\0\x01')))).to.match(/65535 columns/);
    expect(refusal(sends(insert('a')), answers(ok(5)))).to.match(/sequence id that follows/);
    expect(refusal(answers(ok(1)))).to.match(/answers no command/);
  });

  it('refuses a client that is too far ahead of the server', () =>
    expect(refusal(sends(packet(0, '\x0e').repeat(maxUnanswered + 1)))).to.match(/waiting for an answer/));

  it('leaves long data unread beyond its limit', () => {
    const half = longData(last, 0, 'x'.repeat(maxLongDataBytes / 2));
    const all = [
      sends(prepare('INSERT t (body, id) VALUES (?, ?)'), half, half, execute(last, [undefined, 'a'])),
    ];
    expect(settled(all)).to.deep.equal(['unknown insert t ? (id=a)']);
  });

  it('takes a statement that it had to forget for an unread write', () => {
    const all = Array.from({ length: maxStatements + 1 }, (_, id) => [
      sends(prepare('DELETE FROM t')),
      answers(packet(1, `\0${int(id, 4)}${'\0'.repeat(7)}`)),
    ]);
    expect(settled([...all.flat(), sends(execute(0, []), execute(1, []))])).to.deep.equal([
      'unknown function ?',
      'unknown delete t',
    ]);
  });
});
