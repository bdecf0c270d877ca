import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { Agent, createServer, request } from 'node:http';
import http2 from 'node:http2';
import https from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { expect } from 'chai';
import fc from 'fast-check';
import { http } from '#dist/adapters/proxy/http/protocol.js';
import { selfSigned } from '../../support/certificate.js';
import { rawClient, soon } from '../../support/conversation.js';
import { proxyTo } from '../../support/dependency.js';
import { program } from '../../support/programs.js';

const seed = Number(process.env.SEED ?? 15);
const numRuns = Number(process.env.RUNS ?? 150);

const curl = async (...args) =>
  (await promisify(execFile)(program('curl'), ['-q', '-sS', '--noproxy', '*', ...args])).stdout;
const message = (line, body = '', ...headers) =>
  [`${line} HTTP/1.1`, 'Host: proxy', `Content-Length: ${body.length}`, ...headers, '', body].join('\r\n');
const inChunks = (line, body, ...headers) =>
  [
    `${line} HTTP/1.1`,
    'Host: proxy',
    'Transfer-Encoding: chunked',
    ...headers,
    '',
    ...[...body].flatMap((each) => ['1', each]),
    '0',
    'Sum: 1',
    '',
    '',
  ].join('\r\n');
const statusesIn = (responses) =>
  [...responses.matchAll(/HTTP\/1.1 (\d+)/g)].map(([, status]) => Number(status));
const failing =
  (path, error) =>
  (when, step, [{ rows }]) =>
    when === 'before' && step === 'request' && rows[0].path === path ? { error } : undefined;

describe('the proxy for HTTP', () => {
  let service, proxy, received, handle;
  const outcomes = () => proxy.settled.map(({ target, ending }) => `${target} ${ending}`);

  /** Echoes the body, with the status that the path names. */
  function echo(incoming, response) {
    let body = '';
    incoming.on('data', (chunk) => (body += chunk));
    incoming.on('end', () => {
      const status = Number(/^\/(\d{3})/.exec(incoming.url)?.[1] ?? 200);
      received.push({ body, status, host: incoming.headers.host, trailers: incoming.trailers });
      response.sendDate = false;
      response.writeHead(status).end(body);
    });
  }

  async function standInFor(server, scheme = 'http', protocol = http) {
    stop();
    service = server;
    await once(service.listen(0, '127.0.0.1'), 'listening');
    proxy = await proxyTo(`${scheme}://127.0.0.1:${service.address().port}`, protocol);
  }

  function stop() {
    proxy?.close();
    service?.close().closeAllConnections?.();
  }

  /** Sends a pipeline and a FIN, and returns all that comes back. */
  async function say(requests, port = proxy.port) {
    const client = await rawClient(port);
    client.socket.end(requests, 'latin1');
    return client.closed;
  }

  beforeEach(() => {
    [received, handle] = [[], echo];
    const server = createServer((...args) => handle(...args));
    return standInFor(Object.assign(server, { httpAllowHalfOpen: true }));
  });
  afterEach(stop);

  it('describes a request from fetch, without its credentials', async () => {
    const headers = { 'Idempotency-Key': 'pay-1', Authorization: 'Bearer secret', Cookie: 'a=secret' };
    const body = new URLSearchParams({ order: 'o/1' });
    const response = await fetch(`${proxy.url}/charges/o%2F1?for=a+b`, { method: 'POST', headers, body });
    expect(await response.text()).to.equal('order=o%2F1');
    expect(received[0].host).to.equal(`127.0.0.1:${service.address().port}`);
    expect(JSON.parse(JSON.stringify(proxy.settled))).to.eql([
      {
        kind: 'insert',
        verb: 'POST',
        target: 'POST /charges/o%2F1',
        shape: 'POST',
        idempotencyKey: 'pay-1',
        rows: [
          {
            path: '/charges/o/1',
            query: 'for=a b',
            'idempotency-key': 'pay-1',
            body: 'order=o/1',
          },
        ],
        isPartlyUnread: false,
        ending: 'committed',
      },
    ]);
  });

  for (const [mode, hit] of [
    ['streams', undefined],
    ['collects', () => undefined],
  ]) {
    describe(`while it ${mode} requests`, () => {
      beforeEach(() => void (proxy.hit = hit));

      it('answers a pipeline that ends in a FIN with the same bytes as the service', async () => {
        const requests = [
          message('HEAD /a'),
          inChunks('POST /b', 'o-1'),
          message('PUT /204', 'x'),
          message('GET /304'),
          message('DELETE /404'),
          'GET /old HTTP/1.0\r\n\r\n',
        ].join('');
        expect(await say(requests)).to.equal(await say(requests, service.address().port));
        expect(outcomes().join()).to.equal(
          'HEAD /a committed,POST /b committed,PUT /204 committed,GET /304 unknown,DELETE /404 failed,GET /old committed',
        );
        expect([proxy.settled[1].rows[0].body, received[1].trailers]).to.eql(['o-1', { sum: '1' }]);
      });

      it('gives curl one 100 Continue', async () => {
        const output = await curl(
          '-i',
          '-H',
          'Expect: 100-continue',
          '--expect100-timeout',
          '600',
          '-d',
          'id=o-1',
          proxy.url,
        );
        expect([statusesIn(output), proxy.settled[0].rows[0].body]).to.eql([[100, 200], 'id=o-1']);
      });

      it('passes on a body that is too long to read', async () => {
        const body = 'x'.repeat(5 * 2 ** 20);
        expect((await (await fetch(proxy.url, { method: 'POST', body })).text()) === body).to.equal(true);
        expect(proxy.settled[0]).to.deep.include({
          ending: 'committed',
          isPartlyUnread: true,
          rows: [{ path: '/' }],
        });
      });
    });
  }

  it('forwards a response that comes before the whole request, and reads the next request', async () => {
    handle = (_incoming, response) => response.end('early');
    const client = await rawClient(proxy.port);
    client.send(message('POST /a', 'o-12').slice(0, -1));
    await client.until('early');
    client.send(`2${message('POST /b', 'o-2', 'Connection: close')}`);
    await client.closed;
    expect(proxy.settled.map(({ rows, isPartlyUnread }) => [rows[0].body, isPartlyUnread])).to.eql([
      [undefined, true],
      ['o-2', false],
    ]);
  });

  it('forwards a stream of events as they come', async () => {
    let stream;
    handle = (_incoming, response) => (stream = response).write('data: 1\n\n');
    const client = await rawClient(proxy.port);
    client.send(message('GET /events'));
    await client.until('data: 1');
    stream.write('data: 2\n\n');
    await client.until('data: 2');
    expect(outcomes()).to.eql(['GET /events committed']);
  });

  it('stays in the way of a client that follows a redirection', async () => {
    handle = (incoming, response) =>
      incoming.url === '/old'
        ? response.writeHead(308, { Location: `http://${incoming.headers.host}/new` }).end()
        : echo(incoming, response);
    await curl('-L', '-d', 'o-1', `${proxy.url}/old`);
    expect(outcomes()).to.eql(['POST /old failed', 'POST /new committed']);
  });

  it('injects a status in its turn, forwards nothing of that request, and keeps the connection', async () => {
    proxy.hit = failing('/bad', '429');
    const requests = [
      message('POST /a', '1'),
      inChunks('POST /bad', '2'),
      message('HEAD /bad'),
      message('PUT /bad', 'x'.repeat(5 * 2 ** 20)),
      message('POST /b', '3'),
    ];
    expect(statusesIn(await say(requests.join('')))).to.eql([200, 429, 429, 429, 200]);
    const agent = new Agent({ keepAlive: true, maxSockets: 1 });
    const answers = [];
    for (const path of ['/bad', '/c']) {
      const outgoing = request(proxy.url + path, { agent, method: 'POST' }).end('4');
      answers.push([await text((await once(outgoing, 'response'))[0]), outgoing.reusedSocket]);
    }
    expect(answers).to.eql([
      ['{"error":{"message":"Too Many Requests"}}', false],
      ['4', true],
    ]);
    expect(received.map(({ body }) => body)).to.eql(['1', '3', '4']);
  });

  it('closes after an injected status if the client asked for that', async () => {
    proxy.hit = failing('/bad', '503');
    const client = await rawClient(proxy.port);
    client.send('GET /bad HTTP/1.0\r\n\r\n');
    expect(statusesIn(await client.closed)).to.eql([503]);
  });

  it('shows a fault the whole body, asks about each step once, and can lose the response', async () => {
    const steps = [];
    proxy.hit = (when, step, [{ rows }]) => {
      steps.push(`${when} ${step} ${rows[0].body}`);
      return { 2: { hold: { ms: 1 } }, 5: { afterwards: 'close' } }[steps.length];
    };
    const client = await rawClient(proxy.port);
    client.send(message('POST /a', 'o-1', 'Expect: 100-continue').slice(0, -3));
    await client.until('100');
    client.send('o-1');
    expect(statusesIn(await client.closed)).to.eql([100]);
    expect(steps).to.eql(
      ['before request', 'before commit', 'before commit', 'after request', 'after commit'].map(
        (step) => `${step} o-1`,
      ),
    );
    expect(outcomes()).to.eql(['POST /a committed']);
  });

  it('goes on reading after an upgrade that was declined, and stops after one that was granted', async () => {
    const upgrade = ['Connection: Upgrade', 'Upgrade: echo'];
    const client = await rawClient(proxy.port);
    client.send(message('POST /a', 'declined', ...upgrade));
    await client.until('declined\r\n0');
    expect(proxy.unreadable).to.eql([]);
    service.on(
      'upgrade',
      (_incoming, socket) => socket.write('HTTP/1.1 101 OK\r\n\r\n\x81hello') && socket.pipe(socket),
    );
    client.send(message('GET /b', '', ...upgrade));
    await client.until('hello');
    client.send('\x81no line end');
    await client.until('no line end');
    expect(outcomes()).to.eql(['POST /a committed', 'GET /b unknown']);
    expect(proxy.unreadable.join()).to.include('another protocol');
  });

  it('passes on a tunnel after CONNECT', async () => {
    service.on(
      'connect',
      (_incoming, socket) => socket.write('HTTP/1.1 200 OK\r\n\r\n') && socket.pipe(socket),
    );
    const client = await rawClient(proxy.port);
    client.send('CONNECT shop.test:443 HTTP/1.1\r\nHost: shop.test:443\r\n\r\n');
    await client.until('200');
    client.send('inside');
    await client.until('inside');
    expect(proxy.unreadable).to.have.length(1);
  });

  it('passes on HTTP/2 unread, and says so', async () => {
    await standInFor(http2.createServer(echo));
    const session = http2.connect(proxy.url);
    expect(await text(session.request({ ':method': 'POST' }).end('o-1'))).to.equal('o-1');
    session.destroy();
    expect([proxy.settled, proxy.unreadable.length]).to.eql([[], 1]);
    expect(proxy.unreadable[0]).to.include('HTTP/2');
  });

  describe('in front of a service with TLS', () => {
    let folder, caFile, secure;
    before(() => {
      folder = mkdtempSync(join(tmpdir(), 'eventsim-https-'));
      const { certFile, keyFile } = selfSigned(folder);
      caFile = certFile;
      secure = () => https.createServer({ cert: readFileSync(certFile), key: readFileSync(keyFile) }, echo);
    });
    after(() => rmSync(folder, { recursive: true }));

    it('reads what a plain client sends', async () => {
      // An https URL cannot name an authority, and NODE_EXTRA_CA_CERTS is read only when Node starts.
      const trusting = () => (client, context) =>
        http()(client, { ...context, address: { ...context.address, caFile } });
      await standInFor(secure(), 'https', trusting);
      expect([await curl('-d', 'o-1', proxy.url), outcomes()]).to.eql(['o-1', ['POST / committed']]);
    });

    it('sends nothing if the certificate is not trusted', async () => {
      await standInFor(secure(), 'https');
      expect([await say(message('POST /', 'o-1')), received]).to.eql(['', []]);
      expect(proxy.problems.join()).to.include('certificate');
    });

    for (const scheme of ['https', 'http']) {
      it(`passes on a client's own TLS unread and says so, if the URL starts with ${scheme}`, async () => {
        await standInFor(secure(), scheme);
        expect(await curl('--cacert', caFile, '-d', 'o-1', `https://127.0.0.1:${proxy.port}`)).to.equal(
          'o-1',
        );
        expect(proxy.unreadable.join()).to.include('started TLS itself');
      });
    }
  });

  it(`takes as stored what the service holds, over random requests, errors and cuts (seed ${seed})`, async () => {
    const call = fc.record({
      method: fc.constantFrom('POST', 'POST', 'PUT', 'PATCH', 'GET', 'HEAD'),
      status: fc.constantFrom(200, 200, 201, 204, 409, 503),
      frame: fc.constantFrom(message, inChunks),
      headers: fc.constantFrom([], [], ['Expect: 100-continue']),
    });
    const fault = fc.constantFrom(
      { error: '503' },
      { hold: { ms: 1 } },
      { afterwards: 'reset' },
      { afterwards: 'close' },
    );
    const session = fc.record({
      calls: fc.array(call, { minLength: 1, maxLength: 8 }),
      faults: fc.option(
        fc.array(fc.oneof({ arbitrary: fc.constant(undefined), weight: 6 }, fault), {
          maxLength: 30,
          size: 'max',
        }),
      ),
      bytesUnsent: fc.oneof(fc.constant(0), fc.nat(30)),
    });
    const counts = { committed: 0, failed: 0, rolledBack: 0, unknown: 0 };
    const property = fc.asyncProperty(session, async ({ calls, faults, bytesUnsent }) => {
      received.length = proxy.settled.length = 0;
      let steps = 0;
      const hit = (when, step) => {
        const next = faults[steps++];
        return next?.error && `${when} ${step}` !== 'before request' ? undefined : next;
      };
      proxy.hit = faults ? hit : undefined;
      const isWrite = (method) => method.startsWith('P');
      const requests = calls
        .map(({ method, status, frame, headers }, n) =>
          frame(`${method} /${status}`, isWrite(method) ? `o-${n}` : '', ...headers),
        )
        .join('');
      await say(requests.slice(0, requests.length - bytesUnsent));
      await soon(() => proxy.connections.size === 0);
      const writes = proxy.settled.filter(({ kind }) => kind !== 'read');
      for (const { ending } of writes) counts[ending]++;
      const stored = writes.filter(({ ending }) => ending === 'committed').map(({ rows }) => rows[0].body);
      expect(stored).to.eql(
        received.filter(({ body, status }) => body && status < 300).map(({ body }) => body),
      );
      expect([...proxy.problems, ...proxy.unreadable]).to.eql([]);
    });
    await fc.assert(property, { seed, numRuns });
    expect(counts.unknown).to.equal(0);
    expect(Math.min(counts.committed, counts.failed)).to.be.above(numRuns / 2);
  });
});
