import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { TLSSocket } from 'node:tls';
import { promisify } from 'node:util';
import { expect } from 'chai';
import driver from 'mysql2/promise';
import { readExactly } from '#dist/adapters/proxy/dependency/opening.js';
import { mysql } from '#dist/adapters/proxy/mysql/protocol.js';
import { selfSigned } from '../../support/certificate.js';
import { rawClient, soon } from '../../support/conversation.js';
import { proxyTo } from '../../support/dependency.js';
import { mariadbProgram, startMariadb } from '../../support/mariadb.js';
import { error, greeting, ok, packet, packetsIn } from '../../support/mysql-wire.js';

describe('logging in to MySQL through the proxy', () => {
  let server, proxy, fake;
  before(async () => {
    server = await startMariadb({ tls: true });
    const direct = await driver.createConnection({ uri: server.url, multipleStatements: true });
    await direct.query(
      "INSTALL SONAME 'auth_ed25519'; CREATE USER ed IDENTIFIED VIA ed25519 USING PASSWORD('curve')",
    );
    await direct.end();
  });
  after(() => server?.stop());
  afterEach(() => (proxy.close(), fake?.close()));

  const connect = async (options) =>
    (await driver.createConnection({ uri: proxy.url, ...options })).on('error', () => {});
  const failureOf = (options) =>
    connect(options).then(
      () => 'none',
      ({ code }) => code,
    );
  const isEncrypted = async (client) =>
    (await client.query("SHOW STATUS LIKE 'Ssl_cipher'"))[0][0].Value !== '';

  for (const [mode, encrypts] of [
    ['disable', false],
    ['prefer', true],
    ['verify-full', true],
  ]) {
    it(`${encrypts ? 'encrypts' : 'does not encrypt'} the link to the server for ${mode}, and reads it`, async () => {
      proxy = await proxyTo(
        `${server.url}?sslmode=${mode}${mode === 'verify-full' ? `&sslca=${server.caFile}` : ''}`,
        mysql,
      );
      const client = await connect();
      await client.changeUser({ user: 'app', password: 'secret' });
      await client.query('SELECT 1');
      expect([await isEncrypted(client), proxy.settled.length]).to.deep.equal([encrypts, 1]);
      expect(await failureOf({ password: 'wrong' })).to.equal('ER_ACCESS_DENIED_ERROR');
    });
  }

  it('follows a switch to ed25519', async () => {
    proxy = await proxyTo(server.url, mysql);
    const login = ['--no-defaults', '-h127.0.0.1', `-P${proxy.port}`, '-ued', '-pcurve'];
    const { stdout } = await promisify(execFile)(mariadbProgram('mariadb'), [
      ...login,
      '-Ne',
      'SELECT CURRENT_USER()',
    ]);
    expect([stdout, proxy.unreadable]).to.deep.equal(['ed@%\n', []]);
  });

  it('refuses a certificate that it cannot verify', async () => {
    proxy = await proxyTo(`${server.url}?sslmode=verify-full`, mysql);
    expect(await failureOf()).not.to.equal('none');
    expect(proxy.problems.join()).to.match(/self.signed/);
  });

  it('says that a client insists on TLS, and lets its next connection pass unread', async () => {
    proxy = await proxyTo(server.url, mysql);
    const options = { ssl: { rejectUnauthorized: false } };
    expect(await failureOf(options)).to.equal('HANDSHAKE_NO_SSL_SUPPORT');
    await soon(() => proxy.unreadable.length > 0);
    const client = await connect(options);
    await client.query('SELECT 1');
    expect([await isEncrypted(client), proxy.settled]).to.deep.equal([true, []]);
    expect(proxy.unreadable.at(-1)).to.match(/insists on TLS. Put sslmode/);
  });

  it('does not take a check of the port for a client that insists on TLS', async () => {
    proxy = await proxyTo(server.url, mysql);
    const { socket } = await rawClient(proxy.port);
    socket.destroy();
    await soon(() => proxy.connections.size > 0);
    await soon(() => proxy.connections.size === 0);
    expect(proxy.unreadable).to.deep.equal([]);
  });

  it("refuses a first packet that is not MySQL's", async () => {
    proxy = await proxyTo(server.url, mysql);
    const client = await rawClient(proxy.port);
    client.send('GET ');
    await client.closed;
    expect(proxy.problems.join()).to.match(/not a login/);
  });

  describe('with a server that is played by the test', () => {
    async function serve(onConnection, query = '') {
      fake = createServer(
        { allowHalfOpen: true },
        (socket) => void onConnection(socket.on('error', () => {})),
      );
      await once(fake.listen(0, '127.0.0.1'), 'listening');
      proxy = await proxyTo(`mysql://app:secret@127.0.0.1:${fake.address().port}/shop${query}`, mysql);
    }
    const nonce = 'abcdefghijklmnopqrst';

    /** Answers as MySQL 8 does over TLS, and resolves with the packets that it gets after the login's first. */
    async function serveSha2(isCached) {
      const folder = mkdtempSync(join(tmpdir(), 'eventsim-mysql-'));
      const [cert, key] = Object.values(selfSigned(folder)).map((path) => readFileSync(path));
      rmSync(folder, { recursive: true });
      const received = [];
      await serve(async (socket) => {
        socket.write(greeting(nonce, true), 'latin1');
        await readExactly(socket, 36, new AbortController().signal);
        const secure = new TLSSocket(socket, { isServer: true, cert, key }).on('error', () => {});
        secure.on('end', () => secure.end(error(4, 1158), 'latin1'));
        secure.on('data', (bytes) => {
          const [got] = packetsIn(bytes.toString('latin1'));
          if (got.sequence !== 2) received.push(got);
          secure.write(
            got.sequence !== 2 ? ok(5) : isCached ? packet(3, '\x01\x03') + ok(4) : packet(3, '\x01\x04'),
            'latin1',
          );
        });
      });
      return received;
    }

    it('passes fast authentication by caching_sha2_password', async () => {
      const received = await serveSha2(true);
      expect([await failureOf(), received]).to.deep.equal(['none', []]);
    });

    it('gives the client a key for full authentication, and the server the password', async () => {
      const received = await serveSha2(false);
      expect(await failureOf({ allowPublicKeyRetrieval: true })).to.equal('none');
      expect(received).to.deep.equal([{ sequence: 4, payload: 'secret\0' }]);
    });

    it('says what to do if the client will not ask for a key', async () => {
      await serveSha2(false);
      expect(await failureOf()).to.equal('PUBLIC_KEY_RETRIEVAL_NOT_ALLOWED');
      await soon(() => proxy.unreadable.length > 0);
      expect(proxy.unreadable.join()).to.include('allowPublicKeyRetrieval=true');
    });

    it('passes on an error that comes in place of the greeting', async () => {
      await serve((socket) => socket.end(error(0, 1040), 'latin1'));
      expect(await failureOf()).to.equal('ER_CON_COUNT_ERROR');
    });

    it('closes a silent client when the server does, and does not blame it', async () => {
      await serve((socket) => socket.end(greeting(nonce, true), 'latin1'));
      await (
        await rawClient(proxy.port)
      ).closed;
      expect([proxy.problems, proxy.unreadable]).to.deep.equal([[], []]);
    });

    it('does not go on without the TLS that the URL requires', async () => {
      await serve((socket) => socket.write(greeting(nonce, false), 'latin1'), '?sslmode=require');
      await (
        await rawClient(proxy.port)
      ).closed;
      expect(proxy.problems.join()).to.match(/does not offer TLS/);
    });
  });
});
