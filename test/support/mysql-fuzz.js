// Arbitraries for MySQL's readers, and a way to run a conversation in memory.
import fc from 'fast-check';
import { converse } from '#dist/adapters/proxy/mysql/conversation.js';
import { Readers } from '#dist/adapters/proxy/mysql/readers.js';
import { converse as run } from './conversation.js';
import {
  bulk,
  error,
  execute,
  fetchRows,
  int,
  last,
  longData,
  ok,
  packet,
  prepare,
  query,
} from './mysql-wire.js';

export const mariadb = { isMariadb: true, number: 101_100 };

/** Runs turns after a login that succeeded, as `converse` in conversation.js does. `toClient` starts after that login. */
export function afterLogin(turns, options, agreed) {
  const agreement = { version: mariadb, hasEofPackets: true, isUtf8: true, ...agreed };
  const login = { nonce: Buffer.alloc(20), usesTls: false, onKeyRefused() {} };
  const seen = run(
    (link) => converse(link, new Readers(), agreement, login),
    [['toClient', ok(2)], ...turns],
    options,
  );
  return { ...seen, toClient: seen.toClient.slice(ok(2).length) };
}

const statements = [
  'BEGIN',
  'COMMIT',
  'ROLLBACK',
  'SAVEPOINT a',
  'ROLLBACK TO a',
  'SET autocommit = 0, @a = 1',
  'CALL p(?)',
  'XA PREPARE 0x61',
  'CREATE TABLE t AS SELECT 1',
  'SELECT * FROM t WHERE id IN (?, ?)',
  "INSERT IGNORE INTO t PARTITION (p) (id) VALUES ('a\\''), (?) ON DUPLICATE KEY UPDATE id = id RETURNING id",
  '/*!50000 REPLACE t SET id = "a" */',
  'UPDATE t a JOIN (u b, v) ON a.id = b.id SET a.n = 1, n = 2',
  'DELETE a, b.* FROM t a, u AS b',
  "LOAD DATA LOCAL INFILE 'f' INTO TABLE t",
  "PREPARE s FROM 'DELETE FROM t WHERE id = ?'",
  "EXECUTE s USING 'a', @b",
  'SET STATEMENT a = 1 FOR ANALYZE UPDATE t SET n = 1',
  'BEGIN NOT ATOMIC DO 1; END',
];
const validSql = fc
  .array(fc.constantFrom(...statements), { minLength: 1, maxLength: 3 })
  .map((all) => all.join('; '));

/** A text with a few pieces cut out or put in. */
const damaged = (texts, pieces) =>
  fc.tuple(texts, fc.array(fc.tuple(fc.nat(), fc.nat(3), pieces), { maxLength: 3 })).map(([text, edits]) =>
    edits.reduce((all, [place, cut, piece]) => {
      const at = place % (all.length + 1);
      return all.slice(0, at) + piece + all.slice(at + cut);
    }, text),
  );

export const damagedSql = damaged(
  validSql,
  fc.constantFrom('', ...'()\'"`\\;,.@#?=0', '/*', '*/', '/*!', ' 1a '),
);

const byte = fc.oneof(fc.constantFrom(0, 1, 0xfb, 0xfc, 0xfe, 0xff), fc.nat(255)).map((code) => int(code, 1));
const id = fc.constantFrom(1, last);
const command = fc.oneof(
  damagedSql.map(query),
  validSql.map(prepare),
  fc.tuple(id, fc.boolean()).map(([each, hasTypes]) => execute(each, ['a', 'b'], { hasTypes })),
  id.map((each) => bulk(each, [['a'], [null]])),
  id.map((each) => longData(each, 0, 'a')),
  fc.constantFrom(fetchRows(1, 1), packet(0, '\x1f'), packet(0, '\x0e'), packet(0, '\x11a\0'), packet(2, '')),
);

const status = fc.constantFrom(0, 1, 2, 3, 10, 11, 0x42, 0x202);
const eof = (sequence, flags) => packet(sequence, `\xfe\0\0${int(flags, 2)}`);
const answer = fc.oneof(
  fc.record({ rows: fc.nat(3), status, warnings: fc.nat(1) }).map((result) => ok(1, result)),
  fc.constantFrom(1062, 1205, 1213, 1180, 0xffff).map((code) => error(1, code)),
  status.map(
    (flags) => packet(1, '\x01') + packet(2, '\x03def') + eof(3, flags) + packet(4, '\x01a') + eof(5, flags),
  ),
  fc.constantFrom(packet(1, `\0${int(1, 4)}\0\0\0\0\0\0\0`), packet(1, '\xfbfile')),
);

/** Mostly whole. Otherwise the damage is inside the payload, or anywhere, which the header does not survive. */
const worn = (packets) =>
  fc.oneof(
    { weight: 8, arbitrary: packets },
    {
      weight: 3,
      arbitrary: packets.chain((text) =>
        damaged(fc.constant(text.slice(4)), byte).map((payload) => packet(text.charCodeAt(3), payload)),
      ),
    },
    { weight: 1, arbitrary: damaged(packets, byte) },
  );

/** Commands, each with a few answers that may or may not fit it. */
export const turns = fc
  .array(fc.tuple(worn(command), fc.array(worn(answer), { maxLength: 1 })), { maxLength: 8 })
  .map((all) =>
    all.flatMap(([sent, answers]) => [['toServer', sent], ...answers.map((each) => ['toClient', each])]),
  );

export const agreements = fc.record({
  hasEofPackets: fc.boolean(),
  hasQueryAttributes: fc.boolean(),
  cachesMetadata: fc.boolean(),
  countsFoundRows: fc.boolean(),
  isUtf8: fc.boolean(),
});

export const chunkSizes = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1, maxLength: 4 });

/** An operation in one line, such as `committed insert t 1 (id=a)`. A `?` marks one that is partly unread. */
export const told = ({ ending, kind, target, changedRows, isPartlyUnread, rows }) =>
  [ending, kind, target, changedRows, isPartlyUnread ? '?' : undefined]
    .concat(
      rows.map(
        (row) =>
          `(${Object.entries(row)
            .map((field) => field.join('='))
            .join(' ')})`,
      ),
    )
    .filter((part) => part !== undefined && part !== '')
    .join(' ');
