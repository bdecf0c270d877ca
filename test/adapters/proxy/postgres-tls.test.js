import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { promisify } from 'node:util';
import { expect } from 'chai';
import pg from 'pg';
import { postgres } from '#dist/adapters/proxy/postgres/protocol.js';
import { eventually } from '../../support/cli.js';
import { proxyTo } from '../../support/dependency.js';
import { postgresProgram, startPostgres } from '../../support/postgres.js';
import { bytes, gssRequest, int32, startup, tlsRequest } from '../../support/postgres-wire.js';

const isEncrypted = 'select ssl from pg_stat_ssl where pid = pg_backend_pid()';
const psql = (url, sql) =>
  promisify(execFile)(postgresProgram('psql'), ['-XAt', url, '-c', sql]).then(
    ({ stdout }) => stdout.trim(),
    ({ stderr }) => stderr,
  );

describe('The start of a connection to PostgreSQL', () => {
  let server, proxy;
  const open = async (query = '') => (proxy = await proxyTo(server.url + query, postgres));
  const ended = () => eventually(() => proxy.connections.size === 0);
  async function socket() {
    const opened = connect(proxy.port, '127.0.0.1').on('error', () => {});
    await Promise.all([once(opened, 'connect'), eventually(() => proxy.connections.size > 0)]);
    return opened;
  }

  before(async () => (server = await startPostgres({ tls: true, password: 'se/cret' })));
  after(() => server?.stop());
  afterEach(() => proxy.close());

  it('logs in with SCRAM, plainly to the proxy and over TLS from there, and reads the writes', async () => {
    await open(`?sslmode=verify-full&sslrootcert=${server.caFile}`);
    expect(await psql(proxy.url, isEncrypted)).to.equal('t');
    const client = new pg.Client(proxy.url);
    await client.connect();
    await client.query("create temp table t (id text); insert into t (id) values ('a')");
    await client.end();
    expect(proxy.settled.map(({ rows }) => rows)).to.deep.equal([[{ id: 'a' }]]);
  });

  it('passes an md5 login, and the refusal of a wrong password', async () => {
    await open();
    await psql(server.url, "set password_encryption = md5; create role old login password 'pw'");
    const as = (login) => psql(proxy.url.replace(/\/\/.*@/, `//${login}@`), 'select current_user');
    expect(await as('old:pw')).to.equal('old');
    expect(await as('old:wrong')).to.contain('password authentication failed');
  });

  it('encrypts by default only for a client that asked for it', async () => {
    await open();
    expect(await psql(`${proxy.url}?sslmode=prefer`, isEncrypted)).to.equal('t');
    expect(await psql(`${proxy.url}?sslmode=disable`, isEncrypted)).to.equal('f');
  });

  it('refuses a certificate that it has no reason to trust', async () => {
    await open('?sslmode=verify-full');
    await psql(proxy.url, 'select 1');
    expect(proxy.problems[0]).to.match(/self.signed/);
  });

  it('says so when a client insists on TLS, and lets its next connection through unread', async () => {
    await open();
    expect(await psql(`${proxy.url}?sslmode=require`, isEncrypted)).to.contain('SSL was required');
    await eventually(() => proxy.unreadable.length === 1);
    expect(await psql(`${proxy.url}?sslmode=require`, isEncrypted)).to.equal('t');
    expect(proxy.unreadable).to.have.length(2);
    expect(proxy.unreadable[1]).to.contain('insists on TLS');
  });

  it('says so when a client starts with TLS', async () => {
    await open();
    (await socket()).end(Buffer.from([0x16, 3, 1, 0, 9, 1, 0, 0, 5])).resume();
    await eventually(() => proxy.unreadable.length === 1);
  });

  it('does not take a port probe, or a client that died, for one that insists on TLS', async () => {
    await open();
    (await socket()).end();
    await ended();
    (await socket()).end(bytes('X', int32(4), startup())).resume();
    await ended();
    const dead = await socket();
    dead.write(tlsRequest);
    dead.destroy();
    await ended();
    await psql(proxy.url, 'select 1');
    await ended();
    const killed = await socket();
    killed.write(tlsRequest);
    await once(killed, 'data');
    killed.destroy();
    await ended();
    expect(await psql(proxy.url, 'select 1')).to.equal('1');
    expect([...proxy.unreadable, ...proxy.problems]).to.deep.equal([]);
  });

  it('declines GSS encryption, and offers no channel binding', async () => {
    await open('?sslmode=require');
    const client = await socket();
    const answers = [];
    for (const packet of [gssRequest, tlsRequest, startup()]) {
      client.write(packet);
      answers.push(String((await once(client, 'data'))[0]));
    }
    expect(answers).to.deep.equal(['N', 'N', String(bytes('R', int32(23), int32(10), 'SCRAM-SHA-256\0\0'))]);
  });

  it('refuses an overlong startup packet without waiting for it', async () => {
    await open();
    (await socket()).write(bytes(int32(10_005), int32(3 << 16)));
    await ended();
    expect(proxy.problems[0]).to.contain('10004 bytes');
  });
});
