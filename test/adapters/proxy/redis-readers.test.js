import { expect } from 'chai';
import fc from 'fast-check';
import { followRedis } from '#dist/adapters/proxy/redis/protocol.js';
import { converse, resp } from '../../support/conversation.js';
import { isRedisRefused, redisTraffic } from '../../support/redis-http-fuzz.js';

const read = (requests, replies = '', options = {}) =>
  converse(
    followRedis,
    [
      ['toServer', requests],
      ['toClient', replies],
    ],
    options,
  );
const endings = ({ settled }) => settled.map(({ target, ending }) => `${target} ${ending}`);

describe('the readers of Redis', () => {
  it('read damaged traffic alike however it is cut into chunks, and change no byte', () => {
    const refusals = [];
    fc.assert(
      fc.property(redisTraffic, (sample) => void refusals.push(isRedisRefused(sample))),
      { seed: 15, numRuns: 1500 },
    );
    expect(refusals).to.include.members([true, false]);
  });

  it('call a write unknown when the link breaks only if Redis may have run it', () => {
    expect(endings(read('SET a 1\r\n'))).to.eql(['a unknown']);
    expect(endings(read('MULTI\r\nSET a 1\r\nSET b 1\r\n', '+OK\r\n+QUEUED\r\n'))).to.eql([
      'a rolledBack',
      'b rolledBack',
    ]);
    expect(endings(read('MULTI\r\nSET a 1\r\nEXEC\r\nSET b 1\r\n', '+OK\r\n+QUEUED\r\n*1\r\n'))).to.eql([
      'a unknown',
      'b unknown',
    ]);
    expect(endings(read('*3\r\n$3\r\nSET\r\n$1\r\na\r\n$99999999\r\nx'))).to.eql(['a rolledBack']);
  });

  it('say that a redirection or a Sentinel leads around the proxy', () => {
    expect(read('SET a 1\r\n', '-MOVED 1 127.0.0.1:7001\r\n').unreadable.join()).to.include('Cluster');
    expect(read('SENTINEL masters\r\n', '*0\r\n').unreadable.join()).to.include('Sentinel');
    expect(read('SENTINEL masters\r\n', '-ERR unknown command\r\n').unreadable).to.eql([]);
  });

  it('trust no reply after a subscription inside a transaction', () => {
    const seen = read('MULTI\r\nSUBSCRIBE a b\r\nSET k 1\r\nEXEC\r\n', '+OK\r\n+QUEUED\r\n');
    expect([endings(seen), seen.unreadable.length]).to.eql([['k unknown'], 1]);
  });

  it('refuse an endless line, an impossible length and endless nesting', () => {
    const long = 'x'.repeat(64 * 1024);
    for (const request of [long, `*1\r\n$${long}`]) expect(read(request).refused).to.include('64 KiB');
    for (const request of ['*1\r\n$4294967297\r\n', '*1e3\r\n', '*-2\r\n'])
      expect(read(request).refused).to.include('length');
    expect(read('GET a\r\n', `+${long}`).refused).to.include('64 KiB');
    expect(read('GET a\r\n', '*1\r\n'.repeat(8193)).refused).to.include('nested');
    expect(read('GET a\r\n', 'HTTP').refused).to.include('not in the Redis protocol');
  });

  it('stop pairing, and go on forwarding, when too many commands wait', () => {
    const requests = `${'PING\n'.repeat(250_000)}SET a 1\n`;
    const seen = read(requests);
    expect([seen.toServer === requests, endings(seen)]).to.eql([true, ['a unknown']]);
    expect(seen.unreadable.join()).to.include('smaller batches');
  });

  it('bound the work on a script with many keys and long arguments', () => {
    const keys = Array.from({ length: 1000 }, (_, index) => `k${index}`);
    const { settled } = read(resp('EVAL', '', '1000', ...keys, 'x'.repeat(2 ** 20)), ':1\r\n');
    expect(settled.map(({ target }) => target)).to.eql(keys);
    expect(settled.filter(({ rows }) => rows[0].arg1).length).to.be.within(1, 33);
    expect(settled.every(({ rows, isPartlyUnread }) => rows[0].arg1 || isPartlyUnread)).to.equal(true);
  });

  it('read a long command that arrives a byte at a time', () => {
    const value = 'x'.repeat(2 ** 19);
    const { settled } = read(resp('SET', 'k', value), '+OK\r\n', { sizes: [1] });
    expect(settled[0].rows[0].value === value).to.equal(true);
  });
});
