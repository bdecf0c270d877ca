import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { expect } from 'chai';
import { Redis } from 'ioredis';
import { redis } from '#dist/adapters/proxy/redis/protocol.js';
import { rawClient, resp, soon } from '../../support/conversation.js';
import { proxyTo } from '../../support/dependency.js';
import { freePort } from '../../support/processes.js';
import { program } from '../../support/programs.js';
import { startRedis } from '../../support/redis.js';

const lines = (commands) => commands.map((command) => `${command}\r\n`).join('');
const summary = ({ kind, target, ending, changedRows, isPartlyUnread }) =>
  [kind, target, ending, changedRows, isPartlyUnread ? 'partlyUnread' : '']
    .filter((each) => each || each === 0)
    .join(' ');

describe('the proxy for Redis', () => {
  let server, direct, proxy;
  let toClose = [];
  const outcomes = () => proxy.settled.map(summary);

  function clientOf(url, options) {
    const client = new Redis(url, { retryStrategy: null, ...options }).on('error', () => {});
    toClose.push(() => client.disconnect());
    return client;
  }

  /** Sends inline commands as one pipeline, and returns all that comes back. */
  async function say(commands, port = proxy.port) {
    const client = await rawClient(port);
    client.send(lines([...commands, 'QUIT']));
    return client.closed;
  }

  async function expectSameAsDirect(commands) {
    const expected = await say(commands, server.port);
    await direct.flushall();
    const withoutIds = (text) => text.replace(/id\r\n:\d+/g, 'id');
    expect(withoutIds(await say(commands))).to.equal(withoutIds(expected));
    expect([...proxy.problems, ...proxy.unreadable]).to.eql([]);
  }

  async function standInFor(options) {
    const other = await startRedis(options);
    proxy.close();
    proxy = await proxyTo(other.url, redis);
    toClose.push(other.stop);
    return other;
  }

  before(async () => {
    server = await startRedis();
    direct = new Redis(server.url);
  });
  beforeEach(async () => {
    await direct.flushall();
    proxy = await proxyTo(server.url, redis);
  });
  afterEach(async () => {
    proxy.close();
    for (const close of toClose) await close();
    toClose = [];
  });
  after(async () => {
    direct.disconnect();
    await server.stop();
  });

  describe('tells from the reply what a command did:', () => {
    // Each case is the commands, with semicolons between them, and the outcomes of the last.
    const cases = [
      ['SET k v', 'upsert k committed'],
      ['SET k v NX EX 9', 'upsert k committed'],
      ['SET k v; SET k w nx', 'upsert k committed 0'],
      ['SET k v NX GET', 'upsert k committed'],
      ['SET k v; SET k w NX GET', 'upsert k committed 0'],
      ['SET k v XX GET', 'upsert k committed 0'],
      ['SET k v; SET k w XX GET', 'upsert k committed'],
      ['SET k NX GET', 'upsert k committed'],
      ['SET k v; SETNX k w', 'upsert k committed 0'],
      ['SET a v; MSETNX a 1 b 2', 'upsert a committed 0', 'upsert b committed 0'],
      ['HSET h f 1; HSET h f 2', 'upsert h committed'],
      ['HSET h f 1; HSETNX h f 2', 'upsert h committed 0'],
      ['SADD s a; SADD s a', 'upsert s committed 0'],
      ['SADD s a; SADD s a b c', 'upsert s committed 2'],
      ['ZADD z 1 a; ZADD z 2 a', 'upsert z committed'],
      ['ZADD z 1 a; ZADD z NX 2 a', 'upsert z committed 0'],
      ['ZADD z XX 2 a', 'upsert z unknown'],
      ['ZADD z GT 2 a', 'upsert z committed'],
      ['ZADD z XX CH 2 a', 'upsert z committed 0'],
      ['ZADD z INCR 2 a', 'insert z committed'],
      ['RPUSHX l a', 'insert l committed 0'],
      ['RPUSH l a; LINSERT l BEFORE b c', 'insert l committed 0'],
      ['DECR n; INCR n', 'insert n committed'],
      ['XADD x NOMKSTREAM MAXLEN ~ 5 * f v', 'insert x committed 0'],
      ['DEL a', 'delete a committed 0'],
      ['SET a 1; DEL a b', 'delete a unknown', 'delete b unknown'],
      ['RPUSH b 1; BLPOP a b 0', 'delete a committed 0', 'delete b committed'],
      ['RPUSH a 1; LMOVE a b LEFT LEFT', 'delete a committed', 'insert b committed partlyUnread'],
      ['RPUSH a 1; SORT a STORE b', 'upsert b committed partlyUnread'],
      ['SET k v; EXPIRE k 9', 'read k committed'],
      ['SET k v; RPUSH k a', 'insert k failed'],
      ['EVAL "return 1" 2 a b', 'function a committed', 'function b committed'],
      [`EVAL "redis.call('set', 'k', 1); error('no')" 0`, 'function unknown'],
      [`EVALSHA ${'0'.repeat(40)} 1 a`, 'function a failed'],
      ['JSON.SET k $ 1', 'function failed'],
    ];
    for (const [script, ...expected] of cases) {
      it(script, async () => {
        const commands = script.split(/; (?=[A-Z])/);
        await say(commands.slice(0, -1), server.port);
        await say(commands.slice(-1));
        expect(outcomes()).to.eql(expected);
      });
    }
  });

  it('gives a row for each element, and records neither a password nor the name of an unknown command', async () => {
    await say([
      'AUTH secret',
      'HELLO 2 AUTH me secret',
      `RPUSH "l \\xc3\\xa9" 'it\\'s' b`,
      'SETEX k 60 v',
      'XADD x MAXLEN 5 LIMIT 1 * id o-1',
      'EVAL "" 1 k o-2',
      'o-3 a',
    ]);
    expect(proxy.settled.map(({ verb, rows }) => [verb, ...rows])).to.eql([
      ['RPUSH', { key: 'l é', value: "it's" }, { key: 'l é', value: 'b' }],
      ['SETEX', { key: 'k', value: 'v' }],
      ['XADD', { key: 'x', id: '*', field1: 'id', value1: 'o-1' }],
      ['EVAL', { key: 'k', arg1: 'o-2' }],
      ['OTHER', { arg1: 'a' }],
    ]);
  });

  it('takes no command that Redis calls a write for a read, but for expiry and consumer groups', async () => {
    const writes = (await direct.command())
      .filter(([, , flags]) => flags.includes('write'))
      .map(([name]) => name);
    // With no arguments, each is refused before it runs.
    await say(writes);
    expect(proxy.settled.length).to.be.above(90);
    const reads = proxy.settled.filter(({ kind }) => kind === 'read').map(({ verb }) => verb);
    const storeNothing = /EXPIRE|^(PERSIST|GETEX|XACK|XAUTOCLAIM|XCLAIM|XSETID|SORT|GEORADIUS.*)$/;
    expect(reads.filter((verb) => !storeNothing.test(verb))).to.eql([]);
  });

  it('commits at EXEC, where an error fails only its own command', async () => {
    await expectSameAsDirect([
      'MULTI',
      'SET a 1',
      'MULTI',
      'WATCH a',
      'RPUSH a 1',
      'PING',
      'SETNX a 2',
      'INCR b',
      'EXEC',
    ]);
    expect(outcomes()).to.eql([
      'insert a failed',
      'upsert a committed',
      'upsert a committed 0',
      'insert b committed',
    ]);
  });

  it('rolls back on DISCARD, RESET, EXECABORT, a broken WATCH, and a client that leaves', async () => {
    const endings = [['DISCARD'], ['RESET'], ['GET', 'EXEC'], ['EXEC'], []];
    await expectSameAsDirect(
      endings.flatMap((ending, n) => ['WATCH w', 'INCR w', 'MULTI', `SET k${n} 1`, ...ending]),
    );
    await soon(() => proxy.connections.size === 0);
    expect(outcomes().filter((each) => each.startsWith('upsert'))).to.eql(
      endings.map((_, n) => `upsert k${n} rolledBack`),
    );
    expect(await direct.keys('*')).to.eql(['w']);
  });

  it('sees that a write ran at once when Redis refused the MULTI before it', async () => {
    await direct.acl('SETUSER', 'plain', 'on', 'nopass', '~*', '+@all', '-multi');
    await say(['AUTH plain x', 'MULTI', 'SET k 1', 'DISCARD']);
    expect([outcomes(), await direct.get('k')]).to.eql([['upsert k committed'], '1']);
  });

  for (const version of [2, 3]) {
    it(`pairs replies with commands around subscriptions in RESP${version}`, async () => {
      await expectSameAsDirect([
        `HELLO ${version}`,
        'UNSUBSCRIBE',
        'SUBSCRIBE a b a',
        'PSUBSCRIBE p*',
        'SSUBSCRIBE s',
        'SUBSCRIBE',
        'PING',
        'SETNX k 1',
        'PUBLISH a 1',
        'UNSUBSCRIBE',
        'SUNSUBSCRIBE',
        'PUNSUBSCRIBE',
        'RPUSH l message a b',
        'LRANGE l 0 -1',
        'SUBSCRIBE a',
        'RESET',
        'LRANGE l 0 -1',
        'RPUSHX none 1',
      ]);
      const whileSubscribed = version === 2 ? 'failed' : 'committed';
      expect(outcomes()).to.eql([
        `upsert k ${whileSubscribed}`,
        `read a ${whileSubscribed}`,
        'insert l committed',
        'read l committed',
        'read l committed',
        'insert none committed 0',
      ]);
    });
  }

  it('does not take a message or an invalidation for a reply', async () => {
    const subscriber = await rawClient(proxy.port);
    subscriber.send('SUBSCRIBE a\r\n');
    await subscriber.until(':1');
    await direct.publish('a', 'hello');
    await subscriber.until('hello');
    await expectSameAsDirect([
      'HELLO 3',
      'CLIENT TRACKING ON',
      'GET k',
      'MULTI',
      'SET k 1',
      'SETNX k 2',
      'EXEC',
      'DEL x',
    ]);
    expect(outcomes()).to.eql([
      'read k committed',
      'upsert k committed',
      'upsert k committed 0',
      'delete x committed 0',
    ]);
  });

  it('reads every type of RESP3, with attributes', async () => {
    const debugged = await standInFor({ settings: { 'enable-debug-command': 'yes' } });
    const types = 'string integer double bignum null array set map attrib push verbatim true false'.split(
      ' ',
    );
    const commands = ['HELLO 3', ...types.flatMap((type) => [`DEBUG PROTOCOL ${type}`, 'DEL k'])];
    const afterHello = (text) => text.slice(text.indexOf('modules'));
    expect(afterHello(await say(commands))).to.equal(afterHello(await say(commands, debugged.port)));
    expect(outcomes()).to.eql(types.map(() => 'delete k committed 0'));
  });

  it('calls a write unknown if the client turned its reply off, and pairs the later ones', async () => {
    await expectSameAsDirect([
      'CLIENT REPLY SKIP',
      'SET a 1',
      'SETNX a 2',
      'CLIENT REPLY OFF',
      'SET b 1',
      'CLIENT REPLY ON',
      'CLIENT REPLY SKIP',
      '',
      'INCR c',
    ]);
    expect(outcomes()).to.have.members([
      'upsert a unknown',
      'upsert a committed 0',
      'upsert b unknown',
      'insert c committed',
    ]);
  });

  it('stops pairing when Redis refuses to turn replies off', async () => {
    await direct.acl('SETUSER', 'loud', 'on', 'nopass', '~*', '+@all', '-client');
    await say(['AUTH loud x', 'CLIENT REPLY SKIP', 'SET a 1', 'SET b 1', 'SETNX a 2']);
    expect(outcomes()).to.eql(['upsert a unknown', 'upsert b unknown', 'upsert a unknown']);
    expect(proxy.unreadable).to.have.length(1);
  });

  it('passes MONITOR on, and complains only if that connection then writes', async () => {
    const client = await rawClient(proxy.port);
    client.send('MONITOR\r\n');
    await client.until('+OK');
    await direct.set('k', `${'x'.repeat(100_000)}end`);
    await client.until('end"');
    expect([...proxy.problems, ...proxy.unreadable]).to.eql([]);
    client.send(lines(['RESET', 'SET a 1', 'QUIT']));
    await client.closed;
    expect(outcomes()).to.eql(['upsert a unknown']);
    expect(proxy.unreadable.join()).to.include('MONITOR');
  });

  it('leaves no blocked pop behind to take an element for a client that has gone', async () => {
    const client = await rawClient(proxy.port);
    const isBlocked = async () => (await direct.info('clients')).includes('blocked_clients:1');
    client.send('BLPOP jobs 0\r\n');
    await soon(isBlocked);
    [...proxy.connections][0].cut('reset');
    await client.closed;
    expect(proxy.connections.size).to.equal(0);
    await soon(async () => !(await isBlocked()));
    expect(outcomes()).to.eql(['delete jobs unknown']);
  });

  it('serves ioredis and redis-cli, with binary values and values over the limits', async () => {
    const client = clientOf(proxy.url);
    for (const size of [1000, 5 * 2 ** 20, 17 * 2 ** 20]) {
      const value = randomBytes(size);
      await client.mset('big', value, 'next', size);
      expect((await client.getBuffer('big')).equals(value)).to.equal(true);
    }
    expect(outcomes().filter((each) => each.startsWith('upsert'))).to.eql([
      'upsert big committed',
      'upsert next committed',
      'upsert big committed partlyUnread',
      'upsert next committed',
      'upsert big committed partlyUnread',
      'upsert committed partlyUnread',
    ]);
    const cli = await promisify(execFile)(program('redis-cli', 'redis-server'), [
      '-3',
      '-u',
      proxy.url,
      'INCRBY',
      'next',
      '1',
    ]);
    expect([Number(cli.stdout), outcomes().at(-1)]).to.eql([17 * 2 ** 20 + 1, 'insert next committed']);
  });

  it('asks about each step once, and about the commit of a transaction at its EXEC', async () => {
    const steps = [];
    proxy.hit = (when, step, operations) => {
      steps.push(`${when} ${step} ${operations.map(({ target }) => target)}`);
      return steps.length === 2 ? { hold: { ms: 1 } } : undefined;
    };
    await say(['SET a 1']);
    await say(['MULTI', 'SET b 1', 'GET c', 'EXEC']);
    expect(steps).to.eql([
      'before request a',
      'before commit a',
      'before commit a',
      'after request a',
      'after commit a',
      'before request b',
      'before request c',
      'before commit b',
      'after request b',
      'after request c',
      'after commit b',
    ]);
  });

  it('injects the errors of a real Redis in their place, and aborts the transaction', async () => {
    const commands = ['GET a', 'SET bad 1', 'PING', 'MULTI', 'SET bad 1', 'EXEC'];
    await direct.config('SET', 'maxmemory', 1);
    const real = await say(commands, server.port);
    await direct.config('SET', 'maxmemory', 0);
    proxy.hit = (when, step, [{ target }]) =>
      when === 'before' && step === 'request' && target === 'bad' ? { error: 'oom' } : undefined;
    expect(await say(commands)).to.equal(real);
    proxy.settled.length = 0;
    expect(
      await say(['MULTI', 'SET good 1', resp('SET', 'bad', 'x'.repeat(17 * 2 ** 20)), 'EXEC']),
    ).to.include('EXECABORT');
    expect(outcomes()).to.eql(['upsert bad failed partlyUnread', 'upsert good rolledBack']);
    expect(await direct.dbsize()).to.equal(0);
  });

  it('knows that a write was committed although its reply was lost', async () => {
    proxy.hit = (when, step) => (when === 'after' && step === 'commit' ? { afterwards: 'close' } : undefined);
    expect(await say(['INCR n'])).to.equal('');
    expect([outcomes(), await direct.get('n')]).to.eql([['insert n committed'], '1']);
  });

  it('says that a cluster leads around it', async () => {
    await standInFor({ settings: { 'cluster-enabled': 'yes', 'cluster-port': await freePort() } });
    await say(['CLUSTER INFO']);
    expect(proxy.unreadable).to.eql([]);
    await say(['CLUSTER SLOTS']);
    expect(proxy.unreadable.join()).to.include('Redis Cluster');
  });

  it('speaks TLS to the service, also for a client that is silent at first', async () => {
    await standInFor({ tls: true, settings: { requirepass: 'secret' } });
    const idle = await rawClient(proxy.port);
    await clientOf(proxy.url, { password: 'secret' }).set('a', 1);
    await soon(() => [...proxy.connections].every(({ isOpen }) => isOpen));
    idle.send(lines(['SET b 1', 'AUTH secret', 'SET c 1', 'QUIT']));
    await idle.closed;
    expect(outcomes()).to.eql(['upsert a committed', 'upsert b failed', 'upsert c committed']);
  });

  for (const scheme of ['rediss', 'redis']) {
    it(`passes on a client's own TLS unread and says so, if the URL starts with ${scheme}`, async () => {
      const { port, caFile } = await standInFor({ tls: true });
      proxy.close();
      proxy = await proxyTo(`${scheme}://127.0.0.1:${port}`, redis);
      expect(await clientOf(proxy.url, { tls: { ca: readFileSync(caFile) } }).incr('n')).to.equal(1);
      expect(outcomes()).to.eql([]);
      expect(proxy.unreadable).to.have.length(1);
      expect(proxy.unreadable[0]).to.include('started TLS itself');
    });
  }
});
