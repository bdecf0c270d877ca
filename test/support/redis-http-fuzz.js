// Traffic for the readers of Redis and HTTP, and what must hold whatever it is.
import { deepStrictEqual, equal, ok } from 'node:assert';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { Origin } from '#dist/adapters/proxy/http/origin.js';
import { followHttp } from '#dist/adapters/proxy/http/protocol.js';
import { followRedis } from '#dist/adapters/proxy/redis/protocol.js';
import { converse, resp } from './conversation.js';

export const followShop = (link) =>
  followHttp(link, new Origin({ host: 'shop.test', port: 80, tls: 'disable' }, 4000), () => {});

/** Real requests with their answers, in which up to `maxDamage` bytes are overwritten, and how to cut them into chunks. */
const traffic = (exchanges, maxDamage) =>
  fc
    .record({
      picked: fc.array(fc.constantFrom(...exchanges), { minLength: 1, maxLength: 5 }),
      damage: fc.array(
        fc.tuple(
          fc.nat(1),
          fc.nat(),
          fc.oneof(fc.nat(255), fc.constantFrom(...Buffer.from('\r\n019-*$:" '))),
        ),
        { maxLength: maxDamage },
      ),
      sizes: fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1, maxLength: 6 }),
      preferredBytes: fc.constantFrom(1, 7, Infinity),
    })
    .map(({ picked, damage, ...chunking }) => {
      const sides = [0, 1].map((side) => Buffer.from(picked.map((each) => each[side]).join(''), 'latin1'));
      for (const [side, offset, value] of damage) sides[side][offset % sides[side].length] = value;
      const [requests, answers] = sides.map((bytes) => bytes.toString('latin1'));
      return { requests, answers, isDamaged: damage.length > 0, ...chunking };
    });

export const redisTraffic = traffic(
  [
    [resp('SET', 'k', 'a\r\nb', 'NX', 'GET'), '$-1\r\n'],
    [`rpush "a\\x41 b" 'c\\'d' e\r\n\r\n*0\r\n`, ':2\r\n'],
    [
      `MULTI\r\n${resp('SADD', 's', '1')}BLPOP a b 0\nEXEC\r\n`,
      '+OK\r\n+QUEUED\r\n+QUEUED\r\n*2\r\n:0\r\n*2\r\n$1\r\nb\r\n$0\r\n\r\n',
    ],
    [resp('XADD', 'x', 'MAXLEN', '~', '9', '*', 'f', 'v'), '|1\r\n+a\r\n,1.5\r\n$3\r\n1-0\r\n'],
    [
      resp('EVAL', 'return', '2', 'a', 'b', 'c'),
      '>2\r\n+invalidate\r\n_\r\n%1\r\n#t\r\n~1\r\n=5\r\ntxt:a\r\n',
    ],
    [resp('GET', 'k'), `$600\r\n${'x'.repeat(600)}\r\n`],
    [resp('ZADD', 'z', 'XX', 'CH', '1', 'm'), '!9\r\nWRONGTYPE\r\n'],
    ['SUBSCRIBE a\r\nRESET\r\n', '*3\r\n+subscribe\r\n+a\r\n:1\r\n*3\r\n+message\r\n+a\r\n+b\r\n+RESET\r\n'],
    ['CLIENT REPLY SKIP\r\nINCR n\r\nDEL a b\r\n', ':1\r\n'],
  ],
  3,
);

const zipped = gzipSync('{"id":"o-1"}').toString('latin1');
export const httpTraffic = traffic(
  [
    [
      'GET /a%20b?c=%7B HTTP/1.1\r\nAccept: a,\r\n b\r\n\r\n',
      'HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi',
    ],
    ['\r\nHEAD / HTTP/1.1\n\n', 'HTTP/1.1 200 OK\r\nContent-Length: 20\r\n\r\n'],
    [
      'POST /c HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n3;x=y\r\na=1\r\nA\r\n0123456789\r\n0\r\nSum: 1\r\n\r\n',
      'HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 201 Created\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n',
    ],
    [
      `PUT /d HTTP/1.1\r\nContent-Encoding: gzip\r\nContent-Length: ${zipped.length}\r\n\r\n${zipped}`,
      'HTTP/1.1 204 No Content\r\n\r\n',
    ],
    [
      'PATCH /e HTTP/1.1\r\nContent-Type: text/plain; charset=utf-16\r\nContent-Length: 2\r\n\r\na\0',
      'HTTP/1.1 502\r\nContent-Length: 0\r\n\r\n',
    ],
  ],
  3,
);

/**
 * Reads the traffic in one piece, and again in chunks with every step held once. Returns whether it was refused. Throws if
 * the two readings differ, if a byte was changed, or on any error but a ProtocolViolation.
 */
function isRefusedBy(follow, { requests, answers, isDamaged, sizes, preferredBytes }) {
  const turns = [
    ['toServer', requests],
    ['toClient', answers],
  ];
  let asked = 0;
  const whole = converse(follow, turns, { before: () => undefined });
  const chunked = converse(follow, turns, {
    sizes,
    preferredBytes,
    before: () => (asked++ % 2 ? undefined : 'hold'),
  });
  for (const { toServer, toClient } of [whole, chunked])
    ok(requests.startsWith(toServer) && answers.startsWith(toClient), 'a byte was changed');
  equal(chunked.refused, whole.refused);
  deepStrictEqual([chunked.settled, chunked.unreadable], [whole.settled, whole.unreadable]);
  if (!isDamaged)
    deepStrictEqual([chunked.toServer, chunked.toClient, chunked.unreadable], [requests, answers, []]);
  return whole.refused !== undefined;
}

export const isRedisRefused = (sample) => isRefusedBy(followRedis, sample);
export const isHttpRefused = (sample) => isRefusedBy(followShop, sample);
