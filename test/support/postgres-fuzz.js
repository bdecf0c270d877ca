// Random and damaged input for the SQL reader and for the readers of PostgreSQL's wire protocol.
import assert from 'node:assert';
import fc from 'fast-check';
import { converse } from '#dist/adapters/proxy/postgres/conversation.js';
import { postgresDialect } from '#dist/adapters/proxy/postgres/dialect.js';
import { sqlReaders } from '#dist/adapters/proxy/postgres/settings.js';
import { Execution } from '#dist/adapters/proxy/sql/execution.js';
import { SqlReader } from '#dist/adapters/proxy/sql/reader.js';
import {
  bind,
  bytes,
  copyData,
  copyDone,
  describeStatement,
  execute,
  extended,
  int16,
  int32,
  message,
  parse,
  query,
  sized,
  sync,
} from './postgres-wire.js';

/** An operation that keeps its rows. */
const recordingOperation = (heading) => ({
  ...heading,
  rows: [],
  changedRows: undefined,
  isPartlyUnread: false,
  addRow(fields) {
    this.rows.push(fields);
  },
});

/** The operations of every statement in a text. */
export const operationsIn = (sql, parameters = [], dialect = postgresDialect) =>
  new SqlReader(dialect)
    .read(sql)
    .flatMap(
      (statement) =>
        new Execution({ operation: recordingOperation }, statement, parameters, dialect).operations,
    );

const pieces =
  String.raw`insert into update set delete from merge using when matched then with as select values where on
  conflict do nothing returning copy stdin csv explain analyze prepare execute call truncate begin atomic end case create
  table in any array unnest cast rollback to savepoint t id excluded f ( ( ) ) [ ] , , ; . = :: - || $1 $2 $0 $ $$ $a$ 1 1e .5
  'x' ' " "q" E' \ \x U&' uescape -- /* */ '{a,"b' é`.split(/\s+/);

const statements = [
  "insert into t (id, n) values ($1, 1), (E'a\\n', -2) on conflict (id) do update set n = excluded.n returning id",
  'with a as (delete from t where id = any($1) returning id) insert into u select * from unnest($2::text[]), a',
  'merge into t using (values ($1), ($2)) as s (id) on t.id = s.id when not matched then insert (id) values (s.id)',
  "copy t (id) from stdin (format csv, delimiter ';'); do $x$ begin perform f('a'); end $x$",
  "prepare p (text) as update t set n = 1 where id in ($1, 'b'); execute p ('a')",
].map((sql) => sql.split(' '));

/** Words of SQL in any order, or a real statement with some of them put in. */
export const damagedSql = fc.oneof(
  fc.array(fc.constantFrom(...pieces, '\n'), { maxLength: 40, size: 'max' }).map((words) => words.join(' ')),
  fc
    .tuple(
      fc.constantFrom(...statements),
      fc.array(fc.tuple(fc.nat(), fc.nat(2), fc.constantFrom(...pieces)), { maxLength: 4 }),
    )
    .map(([words, edits]) =>
      edits.reduce((all, [at, count, word]) => all.toSpliced(at % all.length, count, word), words).join(' '),
    ),
  fc.string({ unit: 'binary' }),
);

const [ready, inBlock] = ['I', 'T'].map((status) => message('Z', status));
const [parsed, bound] = [message('1'), message('2')];
const tag = (text) => message('C', text, '\0');
const error = message('E', 'SERROR\0VERROR\0C23505\0\0');
const copyIn = message('G', '\0', int16(0));
const array = bytes([1, 0, 23, 2, 1].map(int32), sized(int32(7)), sized(null));
const numeric = bytes([2, 0, 0, 2, 12, 3400].map(int16));
export const binaryCopyHeader = bytes('PGCOPY\n', Buffer.from([255]), '\r\n\0', int32(0), int32(0));

/** What a client sends, each with what a server answers. */
const exchanges = [
  [query('begin; savepoint a'), bytes(tag('BEGIN'), tag('SAVEPOINT'), inBlock)],
  [query('rollback to a; commit'), bytes(tag('ROLLBACK'), tag('COMMIT'), ready)],
  [query("insert into t values ('a'); call p()"), bytes(tag('INSERT 0 1'), error, ready)],
  [
    query('select 1'),
    bytes(message('T', int16(0)), message('D', int16(1), sized('1')), tag('SELECT 1'), ready),
  ],
  [
    bytes(extended('update t set n = $1 where id = any($2)', [numeric, array]), sync),
    bytes(parsed, bound, tag('UPDATE 1'), ready),
  ],
  [
    bytes(parse('select f($1)', 's', [1700]), describeStatement('s'), sync),
    bytes(parsed, message('t', int16(1), int32(1700)), message('n'), ready),
  ],
  [
    bytes(bind([numeric], 's', 'p'), execute('p', 1), execute('p'), sync),
    bytes(bound, message('s'), tag('SELECT 0'), ready),
  ],
  [
    bytes(query('copy t from stdin csv'), copyData('a,"b\n""'), copyData('c"\r\n'), copyDone),
    bytes(copyIn, tag('COPY 1'), ready),
  ],
  [
    bytes(
      extended('copy t from stdin binary'),
      sync,
      copyData(bytes(binaryCopyHeader, int16(2), sized(array), sized('a'), int16(-1))),
      copyDone,
      sync,
    ),
    bytes(parsed, bound, copyIn, tag('COPY 1'), ready),
  ],
  [message('F', int32(9), int16(0), int16(1), sized('a'), int16(0)), bytes(message('V', sized('1')), ready)],
];

/** Real exchanges with a few bytes overwritten, and the size of the chunks in which they come. */
export const damagedConversation = fc
  .record({
    turns: fc.array(fc.constantFrom(...exchanges), { minLength: 1, maxLength: 6 }),
    damage: fc.array(fc.tuple(fc.nat(), fc.nat(), fc.nat(255)), { maxLength: 3 }),
    chunkBytes: fc.constantFrom(1, 3, 7, 1000),
    isPipelined: fc.boolean(),
  })
  .map(({ turns, damage, chunkBytes, isPipelined }) => {
    const sides = isPipelined
      ? [0, 1].map((side) => turns.map((turn) => turn[side]))
      : turns.flat().map((side) => [side]);
    const streams = sides.map((parts) => bytes(parts));
    for (const [index, offset, value] of damage) {
      const stream = streams[index % streams.length];
      stream[offset % stream.length] = value;
    }
    return { streams, chunkBytes, isDamaged: damage.length > 0 };
  });

/** A conversation that has logged in, with no sockets. `feed(direction, bytes)` offers it bytes as the relay would. */
export function loggedIn({ mayIntervene = false, keepsBytes = true, operation = recordingOperation } = {}) {
  const seen = { toServer: [], toClient: [], settled: [], unreadable: [] };
  const conversation = converse(
    {
      toServer: (piece) => keepsBytes && seen.toServer.push(piece),
      toClient: (piece) => keepsBytes && seen.toClient.push(piece),
      operation,
      mayIntervene,
      before() {},
      after() {},
      settle: (operations, ending) =>
        operations.forEach((each) => seen.settled.push({ operation: each, ending })),
      unreadable: (reason) => seen.unreadable.push(reason),
    },
    sqlReaders(),
  );
  function feed(direction, stream, chunkBytes = 65_536) {
    const reader = conversation[direction];
    for (let at = 0; at < stream.length; at += chunkBytes) {
      reader.buffer.push(stream.subarray(at, at + chunkBytes));
      while (reader.forwardNext(Infinity) > 0);
    }
  }
  feed('toClient', ready);
  seen.toClient.length = 0;
  return { ...seen, conversation, feed };
}

/**
 * Returns whether the readers refused a length. Throws if they fail in another way, change or lose a byte, or settle an
 * operation twice.
 */
export function isConversationRefused({ streams, chunkBytes, isDamaged }) {
  const wire = loggedIn({ mayIntervene: true });
  const directions = ['toServer', 'toClient'];
  try {
    streams.forEach((stream, index) => wire.feed(directions[index % 2], stream, chunkBytes));
  } catch (failure) {
    if (!isDamaged || !failure.message.startsWith('a message ')) throw failure;
    return true;
  } finally {
    wire.conversation.end();
  }
  directions.forEach((direction, side) => {
    const sent = bytes(streams.filter((_, index) => index % 2 === side));
    const waiting = wire.conversation[direction].buffer.bufferedBytes;
    assert.deepStrictEqual(bytes(wire[direction]), sent.subarray(0, sent.length - waiting));
    assert.ok(isDamaged || (waiting === 0 && wire.unreadable.length === 0));
  });
  assert.strictEqual(new Set(wire.settled.map(({ operation }) => operation)).size, wire.settled.length);
  return false;
}
