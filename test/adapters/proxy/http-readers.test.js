import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from 'node:zlib';
import { expect } from 'chai';
import fc from 'fast-check';
import { Origin } from '#dist/adapters/proxy/http/origin.js';
import { converse } from '../../support/conversation.js';
import { followShop, httpTraffic, isHttpRefused } from '../../support/redis-http-fuzz.js';

const read = (requests, responses = '', options = {}) =>
  converse(
    followShop,
    [
      ['toServer', requests],
      ['toClient', responses],
    ],
    options,
  );
const post = (body, ...headers) =>
  ['POST /a HTTP/1.1', `Content-Length: ${body.length}`, ...headers, '', body.toString('latin1')].join(
    '\r\n',
  );
const answer = (status, ...headers) =>
  [`HTTP/1.1 ${status} X`, 'Content-Length: 0', ...headers, '', ''].join('\r\n');
const endings = ({ settled }) => settled.map(({ ending }) => ending);
const chunked = 'POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n';

describe('the readers of HTTP', () => {
  it('read damaged traffic alike however it is cut into chunks, and change no byte', () => {
    const refusals = [];
    fc.assert(
      fc.property(httpTraffic, (sample) => void refusals.push(isHttpRefused(sample))),
      { seed: 15, numRuns: 1000 },
    );
    expect(refusals).to.include.members([true, false]);
  });

  it('change the Host of a request, and nothing else', () => {
    const request = (host) =>
      `GET /%7e?a+b HTTP/1.1\r\nx-ODD:\t\xe9 \r\nhOsT: ${host}\r\nReferer: http://127.0.0.1:4000\n\r\n`;
    expect(read(request('127.0.0.1:4000')).toServer).to.equal(request('shop.test'));
    const hostOf = (host, port, tls) => new Origin({ host, port, tls }, 4000).host;
    expect([
      hostOf('a', 443, 'verify-full'),
      hostOf('a', 443, 'disable'),
      hostOf('::1', 80, 'verify-full'),
    ]).to.eql(['a', 'a:443', '[::1]:80']);
  });

  it("lead only a Location at the service's own origin back through the proxy", () => {
    const request = 'POST / HTTP/1.1\r\nHost: localhost:4000\r\n\r\n';
    const redirected = (location) => read(request, answer(307, `Location: ${location}`));
    for (const own of ['http://shop.test/a?b', 'HTTP://Shop.test:80/a?b', '//shop.test/a?b'])
      expect(redirected(own)).to.deep.include({
        toClient: answer(307, 'Location: http://localhost:4000/a?b'),
        unreadable: [],
      });
    expect(redirected('/a')).to.deep.include({ toClient: answer(307, 'Location: /a'), unreadable: [] });
    for (const other of ['https://shop.test/a', 'http://shop.test:81/', 'http://shop.test.example/']) {
      expect(redirected(other).toClient).to.equal(answer(307, `Location: ${other}`));
      expect(redirected(other).unreadable.join()).to.include('another origin');
    }
  });

  it('tell the ending from the status, or from how much was forwarded', () => {
    const statuses = {
      committed: [200, 201, 204],
      failed: [307, 308, 400, 409, 429, 501, 503],
      unknown: [302, 303, 500, 502, 504],
    };
    for (const [ending, all] of Object.entries(statuses))
      expect(all.flatMap((status) => endings(read(post('a'), answer(status))))).to.eql(all.map(() => ending));
    expect(endings(read(post('ab') + post('ab').slice(0, -1), 'HTTP/1.1 100 Continue\r\n\r\n'))).to.eql([
      'unknown',
      'rolledBack',
    ]);
  });

  it('give each method its kind, and do not record an odd one', () => {
    const methods = ['GET', 'OPTIONS', 'POST', 'PUT', 'PATCH', 'DELETE', 'o-17'];
    const { settled } = read(
      methods.map((method) => `${method} http://shop.test/a?b HTTP/1.1\r\n\r\n`).join(''),
    );
    expect(settled.map(({ verb, kind }) => `${verb} ${kind}`).join()).to.equal(
      'GET read,OPTIONS read,POST insert,PUT upsert,PATCH update,DELETE delete,OTHER function',
    );
    expect(settled[2].target).to.equal('POST /a');
  });

  it('decode a body, or say that they could not', () => {
    const bodyOf = (...request) => {
      const [{ rows, isPartlyUnread }] = read(post(...request)).settled;
      return isPartlyUnread ? 'unread' : rows[0].body;
    };
    const codings = [
      ['gzip', gzipSync],
      ['deflate', deflateSync],
      ['deflate', deflateRawSync],
      ['br', brotliCompressSync],
      ['deflate, gzip', (text) => gzipSync(deflateSync(text))],
    ];
    for (const [name, compress] of codings)
      expect(bodyOf(compress('o-é'), `Content-Encoding: ${name}`)).to.equal('o-é');
    expect(bodyOf('a%5Bid%5D=o+%C3%A9&b=5%', 'Content-Type: application/x-www-form-urlencoded')).to.equal(
      'a[id]=o é&b=5%',
    );
    expect(bodyOf('\xfe\xff\0o\0-', 'Content-Type: text/xml; charset=UTF-16')).to.equal('o-');
    expect(bodyOf('o-1', 'Content-Encoding: zstd')).to.equal('unread');
    expect(bodyOf('o-1', 'Content-Encoding: gzip')).to.equal('unread');
    expect(bodyOf(gzipSync(Buffer.alloc(4 * 2 ** 20 + 1)), 'Content-Encoding: gzip')).to.equal('unread');
    expect(bodyOf('x'.repeat(4 * 2 ** 20 + 1))).to.equal('unread');
  });

  it('refuse framing that the service might read in another way', () => {
    const requests = [
      post('a', 'Transfer-Encoding: chunked'),
      post('a', 'Content-Length: 2'),
      post('a', 'Transfer-Encoding : chunked'),
      ...['-1', '+1', '0x1', '', '1'.repeat(16)].map(
        (length) => `POST / HTTP/1.1\r\nContent-Length: ${length}\r\n\r\n`,
      ),
      'POST / HTTP/1.1\r\nTransfer-Encoding: chunked, gzip\r\n\r\n',
      ...['g\r\n', `${'f'.repeat(14)}\r\n`, '1\nab', '1\r\nabc'].map((body) => chunked + body),
    ];
    for (const request of requests)
      expect(read(request), request).to.include({ toServer: '' }).and.property('refused').a('string');
    expect(read(post('a'), answer(200, 'Transfer-Encoding: chunked')).refused).to.include('both');
  });

  it('refuse endless headers, trailers and pipelines', () => {
    const many = 'A: b\r\n'.repeat(11_000);
    for (const request of [
      'G'.repeat(2 ** 16),
      '\r\n'.repeat(2 ** 15),
      `GET / HTTP/1.1\r\n${many}`,
      `${chunked}0\r\n${many}`,
    ])
      expect(read(request, '', { sizes: [1] }).refused).to.include('64 KiB');
    expect(read(`${chunked}1;${'x'.repeat(2 ** 14)}`).refused).to.include('16 KiB');
    expect(read(post('a'), `HTTP/1.1 200 OK\r\n${many}`).refused).to.include('64 KiB');
    expect(read(post('a').repeat(1025)).refused).to.include('1024');
  });

  it('put an injected response and their own 100 Continue after the response that is under way', () => {
    const before = (step, [{ target }]) =>
      step === 'request' && target === 'POST /a' ? { error: '429' } : undefined;
    const [get, first] = ['GET / HTTP/1.1\r\n\r\n', 'HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\na'];
    const turns = [
      ['toServer', get],
      ['toClient', first],
      ['toServer', post('x', 'Expect: 100-continue') + get],
      ['toClient', `b${answer(404)}`],
    ];
    const seen = converse(followShop, turns, { before });
    expect(seen.toServer).to.equal(get + get);
    expect(seen.toClient.match(/(ab)?HTTP\/1.1 \d+/g)).to.eql([
      'HTTP/1.1 200',
      'abHTTP/1.1 100',
      'HTTP/1.1 429',
      'HTTP/1.1 404',
    ]);
  });
});
