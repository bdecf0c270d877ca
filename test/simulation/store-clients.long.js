// The same bugs and the same cure, with each client of each store.
import { execFileSync } from 'node:child_process';
import { delimiter } from 'node:path';
import { expect } from 'chai';
import { Redis } from 'ioredis';
import { createConnection } from 'mysql2/promise';
import { fixture, folderWith } from '../support/files.js';
import { startMariadb } from '../support/mariadb.js';
import { pathWithPython } from '../support/python.js';
import { startRedis } from '../support/redis.js';
import {
  expectAsStored,
  inNode,
  orderKeys,
  runWithStore,
  symptomsOf,
  table,
  usePostgres,
} from '../support/stores.js';

const shipping = { component: 'shipping', dependency: 'store' };
const killAfterAck = { kill: { component: 'shipping', after: 'ack' } };
const loseReply = { loseReply: { ...shipping, count: 2 } };
const failCall = { failCall: { ...shipping, count: 3 } };
const killAfterCommit = { kill: { component: 'source', after: 'commit' } };

let classPath;
function inJava(habit, spec) {
  if (!classPath) {
    const jars = ['postgresql', 'amqp-client', 'slf4j-api'].map((name) => `/usr/share/java/${name}.jar`);
    const classes = folderWith();
    execFileSync('javac', ['-cp', jars.join(delimiter), '-d', classes, fixture('stores/Shop.java')], {
      timeout: 120_000,
    });
    classPath = [classes, ...jars].join(delimiter);
  }
  return inNode(habit, { command: `java -XX:TieredStopAtLevel=1 -cp "${classPath}" Shop ${habit}`, ...spec });
}

const inPython = (habit, spec) =>
  inNode(habit, {
    command: `PATH="${pathWithPython()}" python3 "${fixture('stores/shop.py')}" ${habit}`,
    ...spec,
  });

describe('on PostgreSQL', () => {
  const store = usePostgres({ password: 'a secret', tls: true });
  const jdbcUrl = () =>
    `jdbc:postgresql://127.0.0.1:${store.port}/postgres?user=postgres&password=a%20secret`;
  const clients = [
    ['node-postgres', inNode, () => store.url],
    ['psycopg2', inPython, () => store.url],
    // On a busy machine, a JVM takes more than a second over its first statement.
    ['JDBC', inJava, jdbcUrl, '3s'],
  ];
  for (const [name, program, url, within = '1s'] of clients) {
    const fromSource = (habit, faults) =>
      runWithStore(url(), {
        components: { source: program(habit, { job: true }), shipping: program('correct') },
        workload: undefined,
        lifecycle: { accepted: table('orders'), within },
        faults,
      });

    describe(`with ${name}`, () => {
      for (const [habit, fault, symptom, harm] of [
        // With its ack given, the worker takes the next orders too, so the kill may lose several.
        ['acksFirst', killAfterAck, 'ack before commit', { doubled: 0 }],
        ['repeats', loseReply, 'doubled effects', { lost: 0, doubled: 2 }],
        ['swallows', failCall, 'error swallowed and acked', { lost: 3, doubled: 0 }],
      ]) {
        it(`finds ${symptom}`, async () => {
          const result = await runWithStore(url(), {
            components: { shipping: program(habit) },
            lifecycle: { within },
            faults: [fault],
          });
          expect(expectAsStored(result, await store.shipped())).to.include(harm);
          expect(result.report.verdict).to.equal('fail');
          expect(symptomsOf(result)).to.include(symptom);
        });
      }

      it('finds a dual write in a source that makes its own keys', async () => {
        const result = await fromSource('dualWrite', [killAfterCommit]);
        expect(expectAsStored(result, await store.shipped())).to.deep.equal({ lost: 1, doubled: 0 });
        expect(symptomsOf(result)).to.include('dual write');
      });

      it('passes the cures under all those faults', async () => {
        const result = await fromSource('outbox', [killAfterCommit, killAfterAck, loseReply, failCall]);
        expect(expectAsStored(result, await store.shipped())).to.deep.equal({ lost: 0, doubled: 0 });
        expect(result.report.faults.map(({ fired }) => fired)).to.deep.equal([1, 1, 2, 3]);
      });
    });
  }
});

describe('on MariaDB', () => {
  let server, database;
  before(async () => {
    database = await createConnection((server = await startMariadb()).url);
    await database.query('CREATE TABLE shipments (order_id varchar(40), once varchar(40) UNIQUE)');
  });
  beforeEach(() => database.query('DELETE FROM shipments'));
  after(() => (database.destroy(), server.stop()));

  for (const [name, habit, faults, harm] of [
    ['finds a doubled insert when a reply is lost', 'repeats', [loseReply], { lost: 0, doubled: 2 }],
    ['finds a swallowed deadlock', 'swallows', [failCall], { lost: 3, doubled: 0 }],
    ['passes the cure under both faults', 'correct', [loseReply, failCall], { lost: 0, doubled: 0 }],
  ]) {
    it(name, async () => {
      const result = await runWithStore(server.url, { components: { shipping: inNode(habit) }, faults });
      const [rows] = await database.query('SELECT order_id FROM shipments');
      const shipped = rows.map((row) => row.order_id);
      expect(expectAsStored(result, shipped)).to.deep.equal(harm);
    });
  }
});

describe('on Redis', () => {
  let server, redis;
  before(async () => (redis = new Redis((server = await startRedis()).url)));
  beforeEach(() => redis.flushall());
  after(() => (redis.disconnect(), server.stop()));

  for (const [habit, doubled] of [
    ['repeats', 2],
    ['correct', 0],
  ]) {
    it(`a worker that ${habit === 'repeats' ? 'appends doubles an effect' : 'replaces passes'} when a reply is lost`, async () => {
      const effects = { dependency: 'store', key: 'shipments:*' };
      const result = await runWithStore(server.url, {
        components: { shipping: inNode(habit) },
        lifecycle: { effects },
        faults: [loseReply],
      });
      const lists = await Promise.all(
        orderKeys.map(async (key) => Array(await redis.llen(`shipments:${key}`)).fill(key)),
      );
      expect(expectAsStored(result, lists.flat())).to.deep.equal({ lost: 0, doubled });
    });
  }
});
