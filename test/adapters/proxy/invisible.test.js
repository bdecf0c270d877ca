import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createServer as createPlainServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { createServer } from 'node:tls';
import { expect } from 'chai';
import { eventually } from '../../support/cli.js';
import { folderWith } from '../../support/files.js';
import { startProxy } from '../../support/proxy.js';
import { relayTo } from '../../support/relay.js';
import {
  frame,
  long,
  method,
  number,
  protocolHeader,
  publish,
  rawClient,
  short,
} from '../../support/raw-client.js';

describe('the proxy, with a fault at probability 0', () => {
  let proxy, connection, channel;
  let queues = 0;
  const newQueue = async () => (await channel.assertQueue(`q${++queues}`)).queue;
  const get = (queue) => method(1, 60, 70, number(0, 2), short(queue), number(1, 1));

  before(async () => {
    proxy = await startProxy();
    connection = await proxy.connect();
    await proxy.inject({ kind: 'drop', step: 'publish', threshold: -1 });
  });

  beforeEach(async () => (channel = await connection.createConfirmChannel()));

  after(async () => expect((await proxy.stop()).code).to.equal(0));

  it('brings back every property and every type of field, byte for byte, though it stamps the message', async () => {
    const field = (type, hex) => [short(`field ${type}`), Buffer.from(type), Buffer.from(hex, 'hex')];
    const scalars = {
      t: '01',
      b: 'ff',
      B: 'ff',
      s: '8000',
      u: 'ffff',
      I: '80000000',
      i: 'ffffffff',
      l: '8000000000000001',
      f: '3fc00000',
      d: '3ff8000000000000',
      D: '0200003039',
      T: '0000000065000000',
      V: '',
      x: '00000002ff00',
      S: '00000002fffe',
    };
    const flat = Object.entries(scalars).flatMap(([type, hex]) => field(type, hex));
    const table = long(
      ...flat,
      short('F'),
      'F',
      long(...flat),
      short('A'),
      'A',
      long('t\x01', 'A', long('V')),
    );
    const texts = (...values) => values.map(short);
    const all = Buffer.concat([
      number(0xfffc, 2),
      ...texts('a/b', 'gzip'),
      table,
      number(0x0203, 2),
      ...texts('c', 'r', '60000', 'm'),
      number(7, 8),
      ...texts('t', 'guest', 'app', 'cluster'),
    ]);

    const [client, queue] = [await rawClient(proxy.url), await newQueue()];
    const direct = await rawClient(proxy.direct);
    for (const properties of [all, number(0, 2), Buffer.concat([number(0x2000, 2), long()])]) {
      const headers = [];
      for (const [sender, receiver] of [
        [direct, direct],
        [client, client],
        [client, direct],
      ]) {
        await sender.send(publish(queue, Buffer.from('key'), properties));
        await eventually(async () => (await channel.checkQueue(queue)).messageCount === 1);
        await receiver.ask(get(queue));
        headers.push(await receiver.next());
        await receiver.next();
      }
      expect(headers[1].toString('hex')).to.equal(headers[0].toString('hex'));
      expect(headers[2].includes('x-eventsim'), 'stamped in the queue').to.equal(true);
    }
    for (const { socket } of [client, direct]) socket.destroy();
  });

  it('carries bodies that are empty, and of 16 MiB', async () => {
    const queue = await newQueue();
    for (const body of [Buffer.alloc(0), randomBytes(2 ** 24)]) {
      channel.sendToQueue(queue, body);
      await channel.waitForConfirms();
      expect((await channel.get(queue, { noAck: true })).content.equals(body)).to.equal(true);
    }
  });

  it('takes frames a byte at a time', async () => {
    const [client, queue] = [await rawClient(proxy.url, { trickle: true }), await newQueue()];
    await client.send(publish(queue, Buffer.from('drip')));
    await eventually(async () => (await channel.checkQueue(queue)).messageCount === 1);
    expect((await channel.get(queue)).content.toString()).to.equal('drip');
    client.socket.destroy();
  });

  it('leaves unstamped a message whose header frame is already full', async () => {
    const [client, queue] = [await rawClient(proxy.url), await newQueue()];
    const properties = Buffer.concat([number(0x2000, 2), long(short('pad'), 'S', long('x'.repeat(8150)))]);
    await client.send(publish(queue, Buffer.from('full'), properties));
    await eventually(async () => (await channel.checkQueue(queue)).messageCount === 1);
    client.socket.destroy();
  });

  it('keeps an idle connection alive on its heartbeats', async () => {
    const idle = await proxy.connect(`${proxy.url}?heartbeat=1`);
    await sleep(4000);
    await (await idle.createChannel()).checkExchange('amq.direct');
    await idle.close();
  });

  it('passes a return, without our header, and notes it', async () => {
    channel.sendToQueue('nowhere', Buffer.from('back'), { mandatory: true, headers: { own: 1 } });
    const [{ properties, content }] = await once(channel, 'return');
    expect([properties.headers, content.toString()]).to.deep.equal([{ own: 1 }, 'back']);
    await proxy.flush();
    expect(
      proxy.wire
        .rows()
        .filter(({ keys }) => keys[0] === 'back')
        .map(({ kind }) => kind),
    ).to.include.members(['sent', 'returned']);
  });

  it("passes the broker's cancel, and its error for a tag that it never gave", async () => {
    const queue = await newQueue();
    const got = [];
    await channel.consume(queue, (message) => got.push(message));
    await channel.deleteQueue(queue);
    await eventually(() => got[0] === null);
    channel.ack({ fields: { deliveryTag: 99 } });
    expect((await once(channel, 'error'))[0].message).to.match(/unknown delivery tag 99/);
  });

  it('carries direct reply-to', async () => {
    const queue = await newQueue();
    await channel.consume(
      queue,
      ({ properties }) => channel.sendToQueue(properties.replyTo, Buffer.from('pong')),
      { noAck: true },
    );
    const reply = await new Promise((resolve) => {
      const replyTo = 'amq.rabbitmq.reply-to';
      void channel
        .consume(replyTo, resolve, { noAck: true })
        .then(() => channel.sendToQueue(queue, Buffer.from('ping'), { replyTo }));
    });
    expect(reply.content.toString()).to.equal('pong');
  });

  it('counts a publish or an ack in a transaction only once it commits', async () => {
    const [client, queue] = [await rawClient(proxy.url), await newQueue()];
    const [select, commit, rollback] = [10, 20, 30].map((id) => method(1, 90, id));
    const ack = method(1, 60, 80, number(1, 8), number(0, 1));
    await client.ask(select);
    await client.ask(Buffer.concat([publish(queue, Buffer.from('undone')), rollback]));
    await client.ask(Buffer.concat([publish(queue, Buffer.from('done')), commit]));
    expect(await client.ask(method(1, 60, 70, number(0, 2), short(queue), number(0, 1)))).to.equal('60.71');
    await client.next();
    await client.next();
    expect([
      await client.ask(Buffer.concat([ack, rollback])),
      await client.ask(Buffer.concat([ack, commit])),
    ]).to.deep.equal(['90.31', '90.21']);
    await proxy.flush();
    const story = proxy.wire
      .rows()
      .filter(({ keys }) => keys[0]?.endsWith('done'))
      .map(({ keys, kind }) => `${keys[0]} ${kind}`);
    expect(story).to.deep.equal([
      'undone sent',
      'undone refused',
      'done sent',
      'done confirmed',
      'done received',
      'done acked',
    ]);
    client.socket.destroy();
  });

  it('leaves in the queue just what was not acked, when many acks come in one piece', async () => {
    const [client, queue] = [await rawClient(proxy.url), await newQueue()];
    for (let n = 1; n <= 8; n++) channel.sendToQueue(queue, Buffer.from(`m${n}`));
    await channel.waitForConfirms();
    for (let n = 1; n <= 8; n++) {
      await client.ask(method(1, 60, 70, number(0, 2), short(queue), number(0, 1)));
      await client.next();
      await client.next();
    }
    const acks = [1, 2, 3, 5, 6, 8].map((tag) => method(1, 60, 80, number(tag, 8), number(0, 1)));
    expect(await client.ask(Buffer.concat([...acks, get(queue)]))).to.equal('60.72');
    client.socket.destroy();
    await eventually(async () => (await channel.checkQueue(queue)).messageCount > 0);
    const left = [];
    for (let message; (message = await channel.get(queue, { noAck: true }));)
      left.push(String(message.content));
    expect(left).to.deep.equal(['m4', 'm7']);
  });

  it('holds back the broker for a client that stops reading, and does not fill its own memory', async () => {
    const residentMiB = () => Number(execFileSync('ps', ['-o', 'rss=', '-p', String(proxy.pid)])) / 1024;
    const [client, queue] = [await rawClient(proxy.url), await newQueue()];
    await client.ask(method(1, 60, 20, number(0, 2), short(queue), short('slow'), number(0, 1), long()));
    client.socket.pause();
    const before = residentMiB();
    const body = Buffer.alloc(2 ** 20);
    for (let sent = 0; sent < 400; sent++) {
      proxy.wire.channel.sendToQueue(queue, body);
      await proxy.wire.channel.waitForConfirms();
    }
    await proxy.flush();
    expect(
      proxy.wire.rows().filter((row) => row.kind === 'received' && row.queue === queue).length,
    ).to.be.within(1, 50);
    expect(residentMiB() - before).to.be.below(100);
    client.socket.destroy();
    await channel.deleteQueue(queue);
  });

  describe('closes just the one connection, and logs why, for', () => {
    async function expectClosed(socket, line) {
      await once(socket.resume(), 'close');
      await eventually(() => line.test(proxy.output.stderr));
      await channel.checkExchange('amq.direct');
    }

    it('a wrong protocol header, which it answers with the right one', async () => {
      const socket = connect(proxy.port, '127.0.0.1');
      socket.write('GET / HTTP/1.1\r\n\r\n');
      expect((await once(socket, 'data'))[0]).to.deep.equal(protocolHeader);
      await expectClosed(socket, /it did not begin with AMQP 0-9-1's header/);
    });

    const faults = [
      ['garbage', Buffer.from('this is not a frame'), /there is no frame type 116/],
      [
        'an oversized frame',
        Buffer.from('0300017fffffff', 'hex'),
        /a frame of 2147483647 bytes is over the limit of 8192/,
      ],
      [
        'a message that claims a terabyte',
        Buffer.concat([
          method(1, 60, 40, number(0, 5)),
          frame(2, 1, number(60, 2), number(0, 2), number(2 ** 40, 8), number(0, 2)),
        ]),
        /more than 160 MiB/,
      ],
      [
        'a table that outruns its frame',
        publish('q', Buffer.from('x'), Buffer.from('2000000000ff', 'hex')),
        /runs past the end/,
      ],
    ];
    for (const [name, bytes, line] of faults) {
      it(name, async () => {
        const { socket } = await rawClient(proxy.url);
        socket.write(bytes);
        await expectClosed(socket, line);
      });
    }
  });
});

describe('the proxy as a sidecar', () => {
  const componentsSeen = ({ wire }) =>
    wire.all('Heartbeat').flatMap(({ components }) => components.map(({ name }) => name));

  it('names components by connection name, or else by user, and learns their prefetch', async () => {
    const proxy = await startProxy({
      args: ['--listen', '0'],
      env: { EVENTSIM_HEARTBEAT_INTERVAL: '100ms' },
    });
    try {
      const named = await proxy.connect(proxy.url, { clientProperties: { connection_name: 'billing' } });
      await (await named.createChannel()).prefetch(7);
      await proxy.connect();
      await eventually(() => ['billing', 'guest'].every((name) => componentsSeen(proxy).includes(name)));
      await eventually(() =>
        proxy.wire.all('Heartbeat').some(({ components }) => JSON.parse(components[0].state).prefetch === 7),
      );
      expect(proxy.output.stderr).to.include('"host":"127.0.0.1"');
    } finally {
      await proxy.stop();
    }
  });

  for (const [run, count] of Object.entries({ '': 1, 'some-run': 3 }))
    it(`passes three acks in one piece on as ${count} ${run ? 'in' : 'outside'} a run`, async () => {
      const [chunks, tap] = [[], createPlainServer()];
      async function upstream(direct) {
        tap.on('connection', (socket) => {
          const broker = connect(Number(new URL(direct).port), '127.0.0.1');
          pipeline(
            socket.on('data', (chunk) => chunks.push(chunk)),
            broker,
            socket,
            () => {},
          );
        });
        await once(tap.listen(0, '127.0.0.1'), 'listening');
        return direct.replace(/:\d+\//, `:${tap.address().port}/`);
      }
      const proxy = await startProxy({ upstream, env: { EVENTSIM_RUN: run } });
      try {
        const [client, { channel }] = [await rawClient(proxy.url), proxy.wire];
        const get = method(1, 60, 70, number(0, 2), short('q'), number(0, 1));
        await channel.assertQueue('q');
        for (const body of ['a', 'b', 'c']) channel.sendToQueue('q', Buffer.from(body));
        await channel.waitForConfirms();
        for (let n = 0; n < 3; n++) {
          await client.ask(get);
          await client.next();
          await client.next();
        }
        const ack = (tag, multiple = 0) => method(1, 60, 80, number(tag, 8), number(multiple, 1));
        const acks = [ack(1), ack(2), ack(3)];
        chunks.length = 0;
        await client.ask(Buffer.concat([...acks, get]));
        expect(Buffer.concat(chunks)).to.deep.equal(Buffer.concat([...(run ? acks : [ack(3, 1)]), get]));
        client.socket.destroy();
      } finally {
        await proxy.stop();
        tap.close();
      }
    });

  it("passes on a broker's blocked notice", async () => {
    const notice = method(0, 10, 60, short('low on disk'));
    let relay;
    const upstream = async (direct) => {
      relay = await relayTo(direct);
      return relay.url;
    };
    const proxy = await startProxy({ upstream });
    try {
      const connection = await proxy.connect();
      relay.sendToClients(notice);
      expect(await once(connection, 'blocked')).to.deep.equal(['low on disk']);
    } finally {
      await proxy.stop();
      relay.close();
    }
  });

  it('speaks TLS on both sides, and refuses a broker that it does not trust', async () => {
    const folder = folderWith();
    const [cert, key] = ['cert.pem', 'key.pem'].map((name) => join(folder, name));
    const subject = ['-subj', '/CN=test', '-addext', 'subjectAltName=IP:127.0.0.1'];
    execFileSync(
      'openssl',
      [
        'req',
        '-x509',
        '-newkey',
        'rsa:2048',
        '-nodes',
        '-days',
        '1',
        '-keyout',
        key,
        '-out',
        cert,
        ...subject,
      ],
      { stdio: 'ignore' },
    );
    const terminators = [];
    async function upstream(direct) {
      const terminator = createServer({ cert: readFileSync(cert), key: readFileSync(key) }, (socket) => {
        socket
          .on('error', () => {})
          .pipe(connect(Number(new URL(direct).port), '127.0.0.1').on('error', () => {}))
          .pipe(socket);
      });
      terminators.push(terminator);
      await once(terminator.listen(0, '127.0.0.1'), 'listening');
      return `amqps://127.0.0.1:${terminator.address().port}`;
    }
    const args = ['--listen', 'app=0', '--tls-cert', cert, '--tls-key', key];
    const [trusting, wary] = [
      await startProxy({ args, upstream, env: { NODE_EXTRA_CA_CERTS: cert } }),
      await startProxy({ args, upstream }),
    ];
    const secure = (proxy) =>
      proxy.connect(proxy.url.replace('amqp:', 'amqps:'), { ca: [readFileSync(cert)] });
    try {
      const channel = await (await secure(trusting)).createConfirmChannel();
      await channel.assertQueue('q');
      channel.sendToQueue('q', Buffer.from('secret'));
      await channel.waitForConfirms();
      expect((await channel.get('q')).content.toString()).to.equal('secret');
      await trusting.inject({ kind: 'disconnect' }, { isFatal: true });
      await once(channel, 'close');
      expect(await secure(wary).catch(() => 'refused')).to.equal('refused');
      await eventually(() => /self.signed certificate/.test(wary.output.stderr));
    } finally {
      await Promise.all([trusting.stop(), wary.stop()]);
      for (const terminator of terminators) terminator.close();
    }
  });
});
