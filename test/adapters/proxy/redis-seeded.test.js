import { expect } from 'chai';
import fc from 'fast-check';
import { Redis } from 'ioredis';
import { redis } from '#dist/adapters/proxy/redis/protocol.js';
import { rawClient, resp, soon } from '../../support/conversation.js';
import { proxyTo } from '../../support/dependency.js';
import { startRedis } from '../../support/redis.js';

const seed = Number(process.env.SEED ?? 15);
const numRuns = Number(process.env.RUNS ?? 150);

/** Each is given a value that no other command has. Keys are few, so that conditions fail and types clash. */
const writes = {
  push: (key, value) => ['RPUSH', key, value],
  pushTwo: (key, value) => ['RPUSH', key, value, `${value}b`],
  pushIfThere: (key, value) => ['RPUSHX', key, value],
  set: (key, value) => ['SET', key, value, 'NX'],
  setAndGet: (key, value) => ['SET', key, value, 'NX', 'GET'],
  setNx: (key, value) => ['SETNX', key, value],
  add: (key, value) => ['SADD', key, value],
  addSame: (key) => ['SADD', key, 'same'],
  hash: (key, value) => ['HSETNX', key, 'f', value],
  score: (key, value) => ['ZADD', key, 'NX', '1', value],
};
const key = fc.constantFrom('a', 'b', 'c', 'd', 'e');
const write = fc.record({ write: fc.constantFrom(...Object.keys(writes)), key });
const other = fc.constantFrom(
  ...['GET a', 'PING', 'RPUSH a', 'WATCH a b', 'HELLO 3', 'RESET', 'MULTI', 'EXEC', 'DISCARD'].map((each) =>
    each.split(' '),
  ),
);
const command = fc.oneof({ arbitrary: write, weight: 4 }, other);
const transaction = fc
  .tuple(fc.array(command, { maxLength: 4 }), fc.constantFrom('EXEC', 'EXEC', 'EXEC', 'DISCARD'))
  .map(([commands, last]) => [['MULTI'], ...commands, [last]]);
const session = fc.record({
  commands: fc
    .array(fc.oneof(fc.tuple(command), transaction), { minLength: 2, maxLength: 10 })
    .map((each) => each.flat()),
  /** What happens at each step that the proxy asks about, in turn. */
  faults: fc.array(
    fc.oneof(
      { arbitrary: fc.constant('none'), weight: 16 },
      fc.constantFrom('error', 'error', 'hold', 'reset', 'close'),
    ),
    { maxLength: 40, size: 'max' },
  ),
  /** The client may leave in the middle of a command. */
  bytesUnsent: fc.oneof(fc.constant(0), fc.nat(60)),
});

function faultFor(name, when, step) {
  if (name === 'reset' || name === 'close') return { afterwards: name };
  if (name === 'hold') return { hold: { ms: 1 } };
  return name === 'error' && when === 'before' && step === 'request' ? { error: 'readonly' } : undefined;
}

describe('what the proxy for Redis takes as stored', () => {
  let server, direct, proxy;
  before(async () => {
    server = await startRedis();
    direct = new Redis(server.url);
    proxy = await proxyTo(server.url, redis);
  });
  after(async () => {
    proxy.close();
    direct.disconnect();
    await server.stop();
  });

  async function held() {
    const readers = {
      list: ['lrange', 0, -1],
      string: ['get'],
      set: ['smembers'],
      hash: ['hvals'],
      zset: ['zrange', 0, '-1'],
    };
    const pairs = (await direct.keys('*')).map(async (name) => {
      const [reader, ...args] = readers[await direct.type(name)];
      return [await direct[reader](name, ...args)].flat().map((value) => `${name}=${value}`);
    });
    return (await Promise.all(pairs)).flat();
  }

  it(`is what Redis holds, over random transactions, errors and cuts (seed ${seed})`, async () => {
    const counts = { committed: 0, rolledBack: 0, failed: 0, unknown: 0 };
    const property = fc.asyncProperty(fc.array(session, { minLength: 1, maxLength: 3 }), async (sessions) => {
      await direct.flushall();
      proxy.settled.length = 0;
      let values = 0;
      for (const { commands, faults, bytesUnsent } of sessions) {
        let steps = 0;
        proxy.hit = (when, step) => faultFor(faults[steps++], when, step);
        const text = commands
          .map((each) => resp(...(each.write ? writes[each.write](each.key, `v${values++}`) : each)))
          .join('');
        const client = await rawClient(proxy.port);
        client.socket.end(text.slice(0, text.length - bytesUnsent));
        await client.closed;
        await soon(() => proxy.connections.size === 0);
      }
      const written = proxy.settled.filter(({ kind }) => kind !== 'read');
      for (const { ending } of written) counts[ending]++;
      const stored = written
        .filter(({ ending, changedRows }) => ending === 'committed' && changedRows !== 0)
        .flatMap(({ rows }) => rows.map((row) => `${row.key}=${row.value ?? row.member}`));
      expect(stored).to.have.members(await held());
      expect([...proxy.problems, ...proxy.unreadable]).to.eql([]);
    });
    await fc.assert(property, { seed, numRuns });
    // The link to Redis is never broken here, so the proxy can always learn the outcome.
    expect(counts.unknown).to.equal(0);
    expect(Math.min(counts.committed, counts.rolledBack, counts.failed)).to.be.above(numRuns / 2);
  });
});
