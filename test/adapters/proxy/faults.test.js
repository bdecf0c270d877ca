import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { Flag } from '#dist/schemas/observation.js';
import { eventually } from '../../support/cli.js';
import { startProxy } from '../../support/proxy.js';
import { method, number, frame, rawClient, short, long } from '../../support/raw-client.js';
import { relayTo } from '../../support/relay.js';

describe('each fault of the proxy, as a real client meets it', () => {
  let proxy, connection, channel, outside;

  async function start(options) {
    proxy = await startProxy(options);
    outside = proxy.wire.channel;
    connection = await proxy.connect();
    channel = (await connection.createConfirmChannel()).on('error', () => {});
    await channel.assertQueue('q');
  }

  beforeEach(() => start());
  afterEach(async () => expect((await proxy.stop()).code).to.equal(0));

  const ending = (emitter) => new Promise((resolve) => emitter.once('close', resolve));
  const send = (text, via = channel) =>
    new Promise((resolve) =>
      via.sendToQueue('q', Buffer.from(text), {}, (error) => resolve(error?.message ?? 'ok')),
    );
  const fill = (...texts) => Promise.all(texts.map((text) => send(text, outside)));
  const bodies = (messages) => messages.map(({ content }) => content.toString());
  const depth = async () => (await outside.checkQueue('q')).messageCount;
  const second = (kind, step, options) => proxy.inject({ kind, step, nth: 2, options });

  async function consume(via = channel) {
    const got = [];
    await via.consume('q', (message) => got.push(message));
    return got;
  }

  /** What is in the queue once the client has gone, and given back all that it had not settled. */
  async function leftOver() {
    await channel.close().catch(() => {});
    await eventually(async () => (await outside.checkQueue('q')).consumerCount === 0);
    const left = [];
    for (let message; (message = await outside.get('q', { noAck: true }));) left.push(message);
    return bodies(left);
  }

  it('drop on publish: every publish is confirmed, and one is missing', async () => {
    await second('drop', 'publish');
    expect(await Promise.all(['a', 'b', 'c'].map((text) => send(text)))).to.deep.equal(['ok', 'ok', 'ok']);
    expect(await leftOver()).to.deep.equal(['a', 'c']);
  });

  it('drop on delivery: prefetch is freed, tags have no gap, and a multiple ack covers just what was seen', async () => {
    await second('drop', 'deliver');
    await channel.prefetch(3);
    await fill('a', 'b', 'c', 'd');
    const got = await consume();
    await eventually(() => got.length === 3);
    expect(got.map(({ content, fields }) => `${content}${fields.deliveryTag}`)).to.deep.equal([
      'a1',
      'c2',
      'd3',
    ]);
    channel.ack(got[1], true);
    expect(await leftOver()).to.deep.equal(['d']);
  });

  it('drop on basic.get: the queue seems empty', async () => {
    await second('drop', 'deliver');
    await fill('a', 'b', 'c');
    const got = [await channel.get('q'), await channel.get('q'), await channel.get('q')];
    expect(got.map((message) => message && message.content.toString())).to.deep.equal(['a', false, 'c']);
    channel.ackAll();
    expect(await leftOver()).to.deep.equal([]);
  });

  it('drop in a transaction: prefetch is freed with no commit by the client', async () => {
    await proxy.inject({ kind: 'drop', step: 'deliver', nth: 1 });
    await fill('a', 'b');
    const client = await rawClient(proxy.url);
    await client.ask(method(1, 90, 10));
    await client.ask(method(1, 60, 10, number(0, 4), number(1, 2), number(0, 1)));
    const answers = [
      await client.ask(method(1, 60, 20, number(0, 2), short('q'), short('c'), number(0, 1), long())),
      await client.ask(Buffer.alloc(0)),
    ];
    await client.next();
    expect([answers, (await client.next()).toString('utf8', 7, 8)]).to.deep.equal([['60.21', '60.60'], 'b']);
    client.socket.destroy();
  });

  it('duplicate on publish: two copies, and one confirm', async () => {
    await second('duplicate', 'publish');
    expect(await Promise.all(['a', 'b', 'c'].map((text) => send(text)))).to.deep.equal(['ok', 'ok', 'ok']);
    expect(await leftOver()).to.deep.equal(['a', 'b', 'b', 'c']);
  });

  it('duplicate on delivery: both copies can be acked, and the broker hears of one', async () => {
    await second('duplicate', 'deliver');
    await fill('a', 'b', 'c');
    const got = await consume();
    await eventually(() => got.length === 4);
    expect(bodies(got)).to.deep.equal(['a', 'b', 'b', 'c']);
    for (const message of got.slice(0, 3)) channel.ack(message);
    await channel.checkQueue('q');
    expect(await leftOver()).to.deep.equal(['c']);
  });

  it('duplicate at a prefetch of 1: one message at a time, and the queue gets the copy of a consumer that has gone', async () => {
    await proxy.inject({ kind: 'duplicate', step: 'deliver' });
    await channel.prefetch(1);
    await fill('a', 'b', 'c');
    const got = await consume();
    for (const count of [1, 2, 3]) {
      await eventually(() => got.length >= count);
      await channel.checkQueue('q');
      expect(bodies(got)).to.deep.equal(['a', 'a', 'b'].slice(0, count));
      if (count === 3) await channel.cancel(got[0].fields.consumerTag);
      channel.ack(got.at(-1));
    }
    await channel.checkQueue('q');
    expect([got.length, await leftOver()]).to.deep.equal([3, ['b', 'c']]);
  });

  it('delay on delivery: later messages pass, a multiple ack spares it, and healing releases it', async () => {
    const heal = await second('delay', 'deliver', { delayMs: 3_600_000 });
    await fill('a', 'b', 'c');
    const got = await consume();
    await eventually(() => got.length === 2);
    channel.ack(got[1], true);
    await heal();
    await eventually(() => got.length === 3);
    expect(bodies(got)).to.deep.equal(['a', 'c', 'b']);
    expect(await leftOver()).to.deep.equal(['b']);
  });

  it('delay on publish: it holds up no other channel and no heartbeat, and is confirmed when its time is up', async () => {
    await proxy.inject({ kind: 'delay', step: 'publish', nth: 1, options: { delayMs: 3500 } });
    const brisk = await proxy.connect(`${proxy.url}?heartbeat=1`);
    const [one, other] = [await brisk.createConfirmChannel(), await brisk.createConfirmChannel()];
    const slow = send('slow', one);
    expect([await send('next', one), await send('other', other), await slow]).to.deep.equal([
      'ok',
      'ok',
      'ok',
    ]);
    expect(await leftOver()).to.deep.equal(['next', 'other', 'slow']);
  });

  it('nackPublish: that publish is nacked and not stored', async () => {
    await second('nackPublish', 'publish');
    expect(await Promise.all(['a', 'b', 'c'].map((text) => send(text)))).to.deep.equal([
      'ok',
      'message nacked',
      'ok',
    ]);
    expect(await leftOver()).to.deep.equal(['a', 'c']);
  });

  it('loseConfirm: the message is stored, and its publisher never learns so', async () => {
    await second('loseConfirm', 'confirm');
    expect([await send('a'), await send('b')]).to.deep.equal(['ok', 'channel closed']);
    expect(await leftOver()).to.deep.equal(['a', 'b']);
  });

  it('loseAck: the connection is reset, and the acked message comes again', async () => {
    await second('loseAck', 'ack');
    await fill('a', 'b');
    await channel.consume('q', (message) => channel.ack(message));
    expect((await ending(connection)).code).to.equal('ECONNRESET');
    expect(await leftOver()).to.deep.equal(['b']);
  });

  it('disconnect: a reset, or a clean close with a reason', async () => {
    const reset = ending(connection);
    await proxy.inject({ kind: 'disconnect' }, { isFatal: true });
    expect((await reset).code).to.equal('ECONNRESET');
    const closed = ending(await proxy.connect());
    await proxy.inject(
      { kind: 'disconnect', id: 'disconnect#2', options: { clean: true } },
      { isFatal: true },
    );
    expect((await closed).message).to.match(/320 .*closed by EventSim/);
  });

  it('disconnect at the second publish: that one gets through, and the third does not', async () => {
    // When a socket closes, a busy broker drops the publishes that it has read and not yet routed. So it is not told.
    let relay;
    await proxy.stop();
    await start({ upstream: async (direct) => (relay = await relayTo(direct, { hidesHangUp: true })).url });
    try {
      await second('disconnect', 'publish');
      await Promise.all(['a', 'b', 'c'].map((text) => send(text)));
      await eventually(async () => (await depth()) === 2);
      expect(await leftOver()).to.deep.equal(['a', 'b']);
    } finally {
      relay.close();
    }
  });

  it('disconnect: marks what is delivered next on a connection that lives on, and not on a new one', async () => {
    const lasting = await (await proxy.connect()).createChannel();
    const take = (via) => eventually(async () => (await via.get('q', { noAck: true })) !== false);
    await fill('before');
    await take(lasting);
    await proxy.inject({ kind: 'disconnectBefore', step: 'publish', nth: 1 });
    await fill('beside');
    await send('cut');
    await take(lasting);
    await fill('anew');
    await take(await (await proxy.connect()).createChannel());
    await proxy.flush();
    const received = proxy.wire.rows().filter(({ kind }) => kind === 'received');
    expect(received.map(({ keys, flags }) => [...keys, (flags & Flag.afterBreak) !== 0])).to.deep.equal([
      ['before', false],
      ['beside', true],
      ['anew', false],
    ]);
  });

  it('marks a dead letter as having come back only in the queue that it was rejected from', async () => {
    for (const [queue, next] of [
      ['work', 'wait'],
      ['wait', 'work'],
    ])
      await channel.assertQueue(queue, { deadLetterExchange: '', deadLetterRoutingKey: next });
    channel.sendToQueue('work', Buffer.from('a'));
    for (const queue of ['work', 'wait', 'work']) {
      let message;
      await eventually(async () => (message = await channel.get(queue)) !== false);
      channel.reject(message, false);
    }
    await proxy.flush();
    const received = proxy.wire.rows().filter(({ kind }) => kind === 'received');
    expect(received.map(({ flags }) => (flags & Flag.cameBack) !== 0)).to.deep.equal([false, false, true]);
  });

  it('blackhole, one way: the publish arrives, and its confirm waits for the healing', async () => {
    const heal = await proxy.inject({ kind: 'blackhole', options: { toBroker: false } });
    const answer = send('a');
    await eventually(async () => (await depth()) === 1);
    expect(await Promise.race([answer, sleep(300, 'nothing')])).to.equal('nothing');
    await heal();
    expect(await answer).to.equal('ok');
  });

  it('blackhole, both ways: only heartbeats tell the client, and the lease ends it', async () => {
    const brisk = await proxy.connect(`${proxy.url}?heartbeat=1`);
    await proxy.inject({ kind: 'blackhole', leaseMs: 5000 });
    const answer = send('a');
    expect((await ending(brisk)).message).to.match(/Heartbeat timeout/);
    expect(await answer).to.equal('ok');
  });

  it('refuse: no new connection until it is healed, and the open one goes on', async () => {
    const heal = await proxy.inject({ kind: 'refuse' });
    expect([await proxy.connect().catch(() => 'refused'), await send('a')]).to.deep.equal(['refused', 'ok']);
    await heal();
    await proxy.flush();
    await (await proxy.connect()).close();
  });

  it('throttle: a backlog that would take an hour is through once it is healed', async () => {
    const heal = await proxy.inject({
      kind: 'throttle',
      options: { fromBroker: false, bytesPerSecond: 1000 },
    });
    const answers = Promise.all(Array.from({ length: 3600 }, (_, n) => send(String(n).padEnd(1000))));
    await eventually(async () => (await depth()) >= 2);
    expect(await depth()).to.be.below(100);
    await heal();
    expect(new Set(await answers)).to.deep.equal(new Set(['ok']));
  });

  it('block: a publisher is told and held, past its heartbeats, while a consumer goes on', async () => {
    const brisk = await proxy.connect(`${proxy.url}?heartbeat=1`);
    const publisher = await brisk.createConfirmChannel();
    const heal = await proxy.inject({ kind: 'block' });
    const answer = send('held', publisher);
    await once(brisk, 'blocked');
    const got = await consume();
    await fill('free');
    await sleep(3500);
    expect(bodies(got)).to.deep.equal(['free']);
    const unblocked = once(brisk, 'unblocked');
    await heal();
    await unblocked;
    expect(await answer).to.equal('ok');
  });

  it('block: a malformed publish that was held closes just its own connection', async () => {
    const client = await rawClient(proxy.url);
    const heal = await proxy.inject({ kind: 'block' });
    const emptyHeader = frame(2, 1, number(60, 2), number(0, 12));
    await client.send(Buffer.concat([method(1, 60, 40), emptyHeader]));
    await eventually(() => proxy.wire.rows().some(({ kind }) => kind === 'faulted'));
    await heal();
    await once(client.socket, 'close');
    expect(await send('a')).to.equal('ok');
    expect(proxy.output.stderr).to.match(/because of the client: a field runs past/);
  });

  describe('after a cancel with no-wait', () => {
    const cancel = method(1, 60, 30, short('c'), number(1, 1));
    const qos = method(1, 60, 10, number(0, 7));
    const kinds = () => proxy.wire.rows().map(({ kind }) => kind);
    let client;

    beforeEach(async () => {
      client = await rawClient(proxy.url);
      const autoAck = number(2, 1);
      await client.ask(method(1, 60, 20, number(0, 2), short('q'), short('c'), autoAck, long()));
    });

    afterEach(() => client.socket.destroy());

    it('cancelConsumer finds no consumer, and has not fired', async () => {
      await client.ask(Buffer.concat([cancel, qos]));
      await proxy.inject({ kind: 'cancelConsumer' });
      await proxy.flush();
      expect(kinds()).not.to.include('faulted');
    });

    it('an auto-acked delivery that was still on its way is not taken for handled', async () => {
      const heal = await proxy.inject({ kind: 'blackhole', options: { toBroker: false } });
      await fill('late');
      await eventually(() => kinds().includes('faulted'));
      await client.send(cancel);
      await eventually(() => kinds().includes('severed'));
      await heal();
      await client.next();
      await proxy.flush();
      expect(kinds().slice(-2)).to.deep.equal(['received', 'severed']);
      expect(proxy.wire.rows().at(-2).queue).to.equal('q');
    });
  });

  it('cancelConsumer: the client is told, the broker stops delivering, and it can subscribe again', async () => {
    const got = await consume();
    await proxy.inject({ kind: 'cancelConsumer' });
    await eventually(() => got[0] === null);
    await fill('a');
    expect(await outside.checkQueue('q')).to.include({ consumerCount: 0, messageCount: 1 });
    const again = await consume();
    await eventually(() => again.length === 1);
  });

  it('closeChannel: an error on the channel, its deliveries given back, and the connection alive', async () => {
    await fill('a');
    await channel.get('q');
    const failure = once(channel, 'error');
    await proxy.inject({ kind: 'closeChannel' });
    expect((await failure)[0].code).to.equal(406);
    const next = await connection.createChannel();
    await eventually(async () => (await next.get('q')).fields?.redelivered === true);
  });
});
