import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect } from 'chai';
import { Relay } from '#dist/adapters/proxy/relay/relay.js';
import { connectUpstream } from '#dist/adapters/proxy/relay/sockets.js';
import { eventually } from '../../support/cli.js';

const host = '127.0.0.1';

/** Collects what a socket receives, and how it ends: with a FIN, or with the code of an error. */
function watch(socket) {
  const peer = { socket, chunks: [], ending: undefined, bytes: () => Buffer.concat(peer.chunks) };
  socket.on('data', (chunk) => peer.chunks.push(chunk));
  socket.on('end', () => (peer.ending = 'FIN'));
  socket.on('error', ({ code }) => (peer.ending = code));
  return peer;
}

describe('a relay of plain TCP', () => {
  let listeners, client, echo, relay;
  const sockets = () => [
    client.socket,
    echo.socket,
    relay.toClient.outlet.socket,
    relay.toServer.outlet.socket,
  ];
  const allClosed = () => eventually(() => sockets().every(({ closed }) => closed));

  beforeEach(async () => {
    listeners = [createServer({ allowHalfOpen: true }), createServer()];
    await Promise.all(listeners.map((listener) => once(listener.listen(0, host), 'listening')));
    const [echoServer, proxy] = listeners;
    client = watch(connect({ host, port: proxy.address().port, allowHalfOpen: true }));
    const [accepted] = await once(proxy, 'connection');
    relay = new Relay(accepted, connectUpstream({ host, port: echoServer.address().port, tls: false }));
    echo = watch((await once(echoServer, 'connection'))[0]);
    echo.socket.pipe(echo.socket);
  });

  afterEach(() => {
    for (const socket of sockets()) socket.destroy();
    for (const listener of listeners) listener.close();
  });

  it('carries every byte both ways, including replies that come after the client has sent its FIN', async () => {
    const sent = randomBytes(8 * 2 ** 20);
    client.socket.end(sent);
    await allClosed();
    expect(client.bytes().equals(sent)).to.equal(true);
    expect([client.ending, echo.ending]).to.deep.equal(['FIN', 'FIN']);
  });

  it('stalls one direction until every stall is lifted, and then delivers what waited', async () => {
    let isHeld = false;
    const lifts = [relay.toClient.stall(() => (isHeld = true)), relay.toClient.stall(() => {})];
    client.socket.write('one');
    await eventually(() => isHeld);
    lifts[0]();
    client.socket.end(' two');
    await eventually(() => echo.ending);
    expect([String(echo.bytes()), String(client.bytes())]).to.deep.equal(['one two', '']);
    lifts[1]();
    await allClosed();
    expect(String(client.bytes())).to.equal('one two');
  });

  it('stops reading from a stalled sender, so that its memory is bounded', async () => {
    const source = relay.toClient.outlet.socket;
    const lift = relay.toServer.stall(() => {});
    const sent = randomBytes(8 * 2 ** 20);
    client.socket.end(sent);
    await eventually(() => source.isPaused());
    expect(source.bytesRead).to.be.below(2 ** 20);
    lift();
    await allClosed();
    expect(client.bytes().equals(sent)).to.equal(true);
  });

  it('paces the bytes of one large write', async () => {
    let isSlowed = false;
    relay.toServer.pace(20_000, () => (isSlowed = true));
    const sent = randomBytes(10_000);
    const startedAtMs = performance.now();
    client.socket.end(sent);
    await once(client.socket, 'end');
    // They take 500 ms, less the last piece's 20 ms and 10 ms of credit.
    expect(performance.now() - startedAtMs).to.be.at.least(465);
    expect([isSlowed, client.bytes().equals(sent)]).to.deep.equal([true, true]);
  });

  it('lets a backlog of an hour through when its pace is lifted', async () => {
    const lift = relay.toServer.pace(100, () => {});
    const sent = randomBytes(360_000);
    client.socket.end(sent);
    await eventually(() => client.chunks.length > 0);
    expect(client.bytes().length).to.be.below(10_000);
    lift();
    await allClosed();
    expect(client.bytes().equals(sent)).to.equal(true);
  });

  for (const [how, ending] of Object.entries({ reset: 'ECONNRESET', close: 'FIN' })) {
    it(`cuts with a ${how}: the server has the request, and the client never gets the stalled reply`, async () => {
      let isHeld = false;
      relay.toClient.stall(() => (isHeld = true));
      client.socket.write('commit');
      await eventually(() => isHeld);
      relay.cut(how);
      await eventually(() => client.ending && echo.ending);
      expect([String(echo.bytes()), echo.ending]).to.deep.equal(['commit', 'FIN']);
      expect([String(client.bytes()), client.ending]).to.deep.equal(['', ending]);
    });
  }

  it("passes on the server's reset", async () => {
    client.socket.write('hello');
    await eventually(() => client.chunks.length > 0);
    echo.socket.resetAndDestroy();
    await allClosed();
    expect(client.ending).to.equal('ECONNRESET');
  });

  it('lets go of a server that keeps writing to a client which has gone', async () => {
    echo.socket.unpipe().resume();
    client.socket.destroy();
    await eventually(() => {
      if (echo.socket.writable) echo.socket.write('news');
      return sockets().every(({ closed }) => closed);
    });
    expect(echo.ending).to.be.oneOf(['EPIPE', 'ECONNRESET']);
  });
});
