import { expect } from 'chai';
import fc from 'fast-check';
import { postgresDialect } from '#dist/adapters/proxy/postgres/dialect.js';
import { SqlReader } from '#dist/adapters/proxy/sql/reader.js';
import { maxTokens } from '#dist/adapters/proxy/sql/tokenizer.js';
import { maxPendingWrites, maxSavepoints, Transaction } from '#dist/adapters/proxy/sql/transaction.js';
import { damagedSql, operationsIn } from '../../support/postgres-fuzz.js';

const read = (sql) => new SqlReader(postgresDialect).read(sql);

/** Each operation in short, such as `insert t (id=a) (id=b)`, with a ? if it is partly unread. */
const brief = (...args) =>
  operationsIn(...args)
    .map(({ kind, target, rows, isPartlyUnread }) =>
      [
        kind + (isPartlyUnread ? '?' : ''),
        target,
        ...rows.map((row) => `(${row.map((field) => field.join('=')).join(' ')})`),
      ]
        .filter(Boolean)
        .join(' '),
    )
    .join('; ');

function check(cases, dialect) {
  for (const [sql, expected, parameters = ['a', 'b']] of cases)
    expect(brief(sql, parameters, dialect), sql).to.equal(expected);
}

describe('Reading SQL', () => {
  it('gives each row of an INSERT, with the column of each value', () =>
    check([
      [
        'INSERT INTO Shop."Or""ders" AS o (Id, n) VALUES ($1, -1), ($2::uuid, 2.50)',
        'insert shop.Or"ders (id=a n=-1) (id=b n=2.50)',
      ],
      ["insert into t values ('x', default, null, cast($1 as varchar(20)))", 'insert t ($1=x $4=a)'],
      ["insert into t (id, at) overriding system value values (('x'::text), now())", 'insert t (id=x)'],
      ["insert into t (id) values ('order-' || $1), (lower($2))", 'insert t (id$1=order- id$2=a) (id$1=b)'],
      ['insert into t default values', 'insert t ()'],
      [
        'insert into t (id, n) select $1, 5 where not exists (select from t where id = $1)',
        'insert t (id=a n=5 id=a)',
      ],
      [
        'insert into t (id, n) select * from unnest($1::text[], $2::int[])',
        'insert t (id=a n=1) (id=b c)',
        ['{a,"b c"}', ['1', null]],
      ],
      ["insert into t (id) select unnest(array['a', 'b'])", 'insert t (id=a) (id=b)'],
      ['insert into t select * from (values ($1), ($2)) as v (id)', 'insert t (id=a) (id=b)'],
      ['insert into t (id) values ($3)', 'insert? t ()'],
      ["copy t from '/data/orders'", 'insert? t'],
    ]));

  it('reads every way to write a string, and is not misled by what strings and comments hold', () => {
    const values = [
      ["'it''s; -- \\'", "it's; -- \\"],
      [String.raw`E'a\'\n\x41\303\251\u00e9'`, "a'\nAéé"],
      ["$x$ $$ ' $x$", " $$ ' "],
      ["U&'d!0061t!+000061' UESCAPE '!'", 'data'],
      ["'one' -- ; \n 'two'", 'onetwo'],
      ["/* /* ' */ ; */ N'n'", 'n'],
      ["uuid 'u'", 'u'],
      [String.raw`'\x7b7d'::bytea`, '{}'],
      ['1_000', '1000'],
    ];
    check(
      values.map(([literal, value]) => [`insert into t (v) values (${literal})`, `insert t (v=${value})`]),
    );
  });

  it('names the values of an UPDATE or a DELETE, and never by another value', () =>
    check([
      [
        "update only t set s = 'paid', n = n + 1 where t.id = $1 and $2 = t.b",
        'update t (s=paid $1=1 id=a b=b)',
      ],
      [
        "delete from t where id in ($1, 'c') or id::text = any($2)",
        'delete t (id=a id=c id=x id=y)',
        ['a', '{x,y}'],
      ],
      ["delete from t where body->>'id' = $1 and 'secret' = $2", 'delete t ($1=id $2=a $3=secret $4=b)'],
      ['truncate table only a, s.b cascade; drop table if exists c', 'delete a; delete s.b; delete c'],
    ]));

  it('tells an insert, an upsert and an update apart by what a conflict does', () => {
    const kindOf = (action) =>
      operationsIn(`insert into t (id) values (1) on conflict (id) do ${action}`)[0].kind;
    expect(kindOf('nothing')).to.equal('insert');
    expect(kindOf("update set n = excluded.n, s = 'x'::text, at = now() where t.n < 5")).to.equal('upsert');
    for (const value of ['t.n + 1', 'coalesce(t.n, excluded.n)', 'random()', '(select 1)'])
      expect(kindOf(`update set s = 1, n = ${value}`), value).to.equal('update');
    const merge =
      'merge into t using (values ($1)) s (id) on t.id = s.id when not matched then insert values (s.id)';
    check([
      [merge, 'insert t (id=a)'],
      [`${merge} when matched then update set n = s.id`, 'upsert t (id=a)'],
      [`${merge} when matched then update set n = t.n`, 'update t (id=a)'],
    ]);
  });

  it('gives an idempotency key only to an UPDATE that reads no column', () => {
    const keyOf = (value, ...parameters) =>
      operationsIn(`update t set n = ${value} where id = $1`, parameters)[0].idempotencyKey;
    expect(keyOf('$2, at = current_timestamp', 'a', '1')).to.equal('["1","a"]');
    expect(keyOf('$2', 'a', null)).to.equal('[null,"a"]');
    for (const value of ['n + 1', '"n" || 1', "nextval('s')", 'mine(1)', '1 is distinct from 2, m = m'])
      expect(keyOf(value, 'a'), value).to.equal(undefined);
  });

  it('doubts a write whose rows the answer will not count, unless it has no condition', () => {
    check([
      [
        'with i as (insert into inbox (id) values ($1) on conflict do nothing returning id) insert into t select id from i',
        'insert? inbox (id=a); insert t (id=a)',
      ],
      ['with update as (delete from t where id = $1) select 1', 'delete? t (id=a)'],
      ['explain (analyze, costs off) update t set n = $1', 'update? t (n=a)'],
      ['copy (delete from t returning *) to stdout', 'delete? t'],
      ['explain insert into t values (1); explain (analyze false) delete from t', 'read; read'],
    ]);
    const [sure] = operationsIn('with i as (insert into t values (1), (2)) select 1');
    expect(sure).to.include({ changedRows: 2, isPartlyUnread: false });
  });

  it('takes all that it does not know for a write', () =>
    check([
      [
        'select count(*), x::numeric(9, 2) from t join (values (1)) v (a) using (a) for update',
        'read t (a=1)',
      ],
      ['with recursive r (n) as (select now()) select pg_advisory_lock(n) from r', 'read r'],
      ['select * from shop.place($1)', 'function shop.place ($1=a)'],
      ['select distinct on (a) ship(a), mine.lower(a) from t', 'function ship; function mine.lower'],
      ['insert into t (id) values (mine($1))', 'insert t (id$1=a); function mine (id$1=a)'],
      ['declare c cursor for select ship()', 'function ship'],
      [
        "call ship($1); do $$ begin insert into t (id) values ('k'); end $$",
        'function ship ($1=a); function (id=k)',
      ],
      [
        'select * into u from t; create table u as table t; refresh materialized view v',
        'function; function; function',
      ],
      ['set x = 1; create table t (n int generated always as (1) stored); listen c', ''],
    ]));

  it('gives one shape whatever the values and the number of rows are', () => {
    const shapeOf = (sql) => read(sql)[0].shape;
    expect(shapeOf("INSERT INTO t (a) VALUES ('secret'), (null) -- x")).to.equal(
      shapeOf('insert into t(a) values ($1)'),
    );
    expect(shapeOf('delete from t where a in (1, 2) and b = -1')).to.equal(
      'delete from t where a in (?) and b = ?',
    );
  });

  it("takes the values in a new function's body as given to a function", () =>
    check([
      [
        "CREATE OR REPLACE FUNCTION pg_temp.f() RETURNS void AS $f$ BEGIN INSERT INTO t (id) VALUES ('a'); END $f$ LANGUAGE plpgsql",
        'function (id=a)',
      ],
    ]));

  it('splits a text where the server does', () => {
    const body =
      'create function f() returns int begin atomic select case when true then 1 end; select 2; end';
    const rule = 'create rule r as on insert to t do (select 1; select 2)';
    const controls = read(
      `;; ${body}; ${rule}; end and chain; abort; rollback work to savepoint "A"; commit prepared 'x'`,
    );
    expect(controls.map(({ control }) => control)).to.deep.equal([
      undefined,
      undefined,
      { type: 'commit', chains: true },
      { type: 'rollback', chains: false },
      { type: 'rollbackTo', name: 'A' },
      undefined,
    ]);
  });

  it('follows the description of another dialect', () =>
    check(
      [
        ['insert ignore into `Or``ders` set id = ?, s = "a\\"b" # ; x', 'insert Or`ders (id=a s=a"b)'],
        ['insert t (id) value (?), (?) on duplicate key update n = values(n)', 'upsert t (id=a) (id=b)'],
        ['insert into t (id) values (?) as new on duplicate key update n = n + new.n', 'update t (id=a)'],
        ['/*!50000 replace into t (id) values (?) */', 'upsert t (id=a)'],
      ],
      {
        ...postgresDialect,
        nameQuotes: '`',
        stringQuotes: `'"`,
        foldsNames: false,
        hasBackslashEscapes: true,
        hasPostgresStrings: false,
        comments: 'mysql',
        placeholder: '?',
      },
    ));

  it('takes any text without throwing', () =>
    fc.assert(
      fc.property(damagedSql, (sql) => void operationsIn(sql, ['a', ['b', null]])),
      { seed: 15, numRuns: 1500 },
    ));

  it('gives back any string that is quoted rightly', () => {
    const property = fc.property(fc.string({ unit: fc.constantFrom(...'\'"\\$;-/*é \n') }), (text) => {
      for (const literal of [
        `'${text.replaceAll("'", "''")}'`,
        `E'${text.replace(/['\\]/g, '\\$&')}'`,
        `$q$${text}$q$`,
      ])
        expect(operationsIn(`insert into t (v) values (${literal})`)[0].rows).to.deep.equal([[['v', text]]]);
    });
    fc.assert(property, { seed: 15, numRuns: 300 });
  });

  it('needs no stack for deep nesting, and leaves a text with too many tokens unread', () => {
    expect(brief(`delete from t where ${'('.repeat(50_000)} id = 1`)).to.equal('delete t (id=1)');
    expect(brief(`select ${'with a as ('.repeat(5000)}`)).to.equal('function?');
    expect(brief(`select ${','.repeat(maxTokens)}`)).to.equal('function?');
  });
});

describe('A transaction', () => {
  function begun() {
    const settled = [];
    const transaction = new Transaction((writes, ending) => settled.push(`${writes.length} ${ending}`));
    transaction.apply({ type: 'begin' });
    return { settled, transaction };
  }

  it('gives up on its writes so far when it has too many', () => {
    const { settled, transaction } = begun();
    for (let count = 0; count <= maxPendingWrites; count++) transaction.add([{}]);
    transaction.apply({ type: 'commit', chains: false });
    expect(settled).to.deep.equal([`${maxPendingWrites} unknown`, '1 committed']);
  });

  it('does not guess what a rollback to a forgotten savepoint undid', () => {
    const { settled, transaction } = begun();
    transaction.add([{}]);
    for (let name = 0; name <= maxSavepoints; name++)
      transaction.apply({ type: 'savepoint', name: `s${name}` });
    transaction.apply({ type: 'rollbackTo', name: 's0' });
    expect(settled).to.deep.equal(['1 unknown']);
  });
});
