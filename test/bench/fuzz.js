// Feeds each of the proxy's parsers damaged input for a share of the time: `npm run fuzz -- SECONDS SEED`.
import fc from 'fast-check';
import { MysqlReader } from '#dist/adapters/proxy/mysql/readers.js';
import * as mysql from '../support/mysql-fuzz.js';
import * as postgres from '../support/postgres-fuzz.js';
import { httpTraffic, isHttpRefused, isRedisRefused, redisTraffic } from '../support/redis-http-fuzz.js';
import { damagedStream, isRefused } from '../support/wire-fuzz.js';

/** Each parser's inputs, and a function that reads one and returns whether it was refused. */
const parsers = {
  AMQP: [damagedStream, isRefused],
  PostgreSQL: [postgres.damagedConversation, postgres.isConversationRefused],
  "PostgreSQL's SQL": [postgres.damagedSql, (sql) => void postgres.operationsIn(sql, ['a', ['b', null]])],
  MySQL: [
    fc.tuple(mysql.turns, mysql.agreements),
    ([turns, agreed]) => mysql.afterLogin(turns, {}, agreed).refused,
  ],
  "MySQL's SQL": [mysql.damagedSql, (sql) => void new MysqlReader(mysql.mariadb, 0).read(sql)],
  Redis: [redisTraffic, isRedisRefused],
  HTTP: [httpTraffic, isHttpRefused],
};

const [seconds = 60, seed = Date.now() % 2 ** 31] = process.argv.slice(2).map(Number);
const interruptAfterTimeLimit = (seconds * 1000) / Object.keys(parsers).length;
console.log(`Seed ${seed}`);
for (const [name, [inputs, isInputRefused]] of Object.entries(parsers)) {
  const counts = { read: 0, refused: 0 };
  const property = fc.property(inputs, (input) => {
    counts[isInputRefused(input) ? 'refused' : 'read']++;
  });
  fc.assert(property, { seed, numRuns: Number.MAX_SAFE_INTEGER, interruptAfterTimeLimit });
  console.log(`${name}: ${counts.read} inputs read and ${counts.refused} refused, with no other error.`);
}
