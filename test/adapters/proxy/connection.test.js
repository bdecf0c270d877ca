import { duplexPair } from 'node:stream';
import { expect } from 'chai';
import { HeldMessages } from '#dist/adapters/faults/held-messages.js';
import { Connection } from '#dist/adapters/proxy/amqp/connection.js';
import { ProxiedChannel } from '#dist/adapters/proxy/amqp/proxied-channel.js';
import { Frame } from '#dist/adapters/proxy/amqp/wire/frames.js';
import { eventually } from '../../support/cli.js';
import { method, number, protocolHeader, publish } from '../../support/raw-client.js';

describe('a connection through the proxy', () => {
  it('passes on what a dead client sent under an alarm in order, and not an ack without the publish before it', async () => {
    const [[client, socket], [upstream, broker]] = [duplexPair(), duplexPair()];
    let [isBlocked, hasEnded] = [false, false];
    const connection = new Connection(socket, upstream, {
      identify: () => undefined,
      onEnded: () => (hasEnded = true),
      onProblem: expect.fail,
    });
    connection.block(() => (isBlocked = true));
    const ack = method(1, 60, 80, number(1, 8), number(0, 1));
    const sent = Buffer.concat([protocolHeader, publish('q', Buffer.from('a')), ack]);
    client.end(sent);
    await eventually(() => isBlocked);
    connection.drain();
    await eventually(() => hasEnded);
    expect(Buffer.concat(await broker.toArray())).to.deep.equal(sent);
  });

  it('refuses a client that commits on and on with no answer', () => {
    const channel = new ProxiedChannel(1, { toBroker() {}, heldPublishes: new HeldMessages() });
    const commit = () => channel.fromClient(new Frame(method(1, 90, 20)));
    for (let n = 0; n < 10_000; n++) commit();
    expect(commit).to.throw('too many commits await an answer');
  });
});
