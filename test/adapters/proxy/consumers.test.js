import { expect } from 'chai';
import { StallDetector } from '#dist/adapters/proxy/amqp/stall-detector.js';
import { adapterStateIn, withAdapterState, withoutAdapterState } from '#dist/schemas/adapter-state.js';
import { eventually } from '../../support/cli.js';
import { startProxy } from '../../support/proxy.js';

describe("the proxy's heartbeat", () => {
  it('says how many consumers a client has now, and counts none for basic.get', async () => {
    const proxy = await startProxy();
    try {
      const count = () =>
        adapterStateIn(proxy.wire.all('Heartbeat').at(-1)?.components[0].state ?? '')?.consumers.get('q');
      const connection = await proxy.connect();
      const [channel, other] = [await connection.createChannel(), await connection.createChannel()];
      await channel.assertQueue('q');
      await channel.get('q');
      await eventually(() => count() === 0);
      const { consumerTag } = await channel.consume('q', () => {});
      await other.consume('q', () => {});
      await eventually(() => count() === 2);
      await channel.cancel(consumerTag);
      await eventually(() => count() === 1);
      await other.close();
      await eventually(() => count() === 0);
    } finally {
      await proxy.stop();
    }
  });

  it("leaves the program's own state as it was", () => {
    const added = { consumers: new Map([['q', 1]]), isStalled: true };
    for (const state of ['{}', '{"connections":1}']) {
      expect(adapterStateIn(withAdapterState(state, added))).to.deep.equal(added);
      expect(withoutAdapterState(withAdapterState(state, added))).to.equal(state);
    }
    for (const state of ['[1]', '{"@adapter":{"consumers":3}}', '{"@adapter"'])
      expect(adapterStateIn(state)).to.equal(undefined);
  });
});

describe('a client with auto-ack', () => {
  /** Sends it 100 bytes a second for a minute, and returns the first second at which it counts as stalled. */
  async function stalledAt({ heartbeatMs = 0, speaksEvery = Infinity, unreadAt = () => undefined }) {
    const socket = { bytesRead: 1, bytesWritten: 0, writableLength: 0, isPaused: () => false };
    let unread;
    const detector = new StallDetector(socket, async () =>
      unread === undefined ? undefined : { unsent: 0, unread },
    );
    for (let second = 0; second < 60; second++) {
      socket.bytesWritten += 100;
      if (second % speaksEvery === 0) socket.bytesRead++;
      unread = unreadAt(second);
      if (await detector.sample(heartbeatMs, 1000 * second)) return second;
    }
    return 'never';
  }

  it('on this machine is stalled when it stops reading, and not while it only lags', async () => {
    expect(await stalledAt({ unreadAt: (second) => Math.max(0, 100 * (second - 10)) })).to.equal(13);
    expect(await stalledAt({ unreadAt: (second) => 50 * second })).to.equal('never');
    expect(await stalledAt({ unreadAt: () => 0 })).to.equal('never');
  });

  it('elsewhere is stalled when it misses an AMQP heartbeat', async () => {
    expect(await stalledAt({ heartbeatMs: 20_000 })).to.equal(26);
    expect(await stalledAt({ heartbeatMs: 20_000, speaksEvery: 20 })).to.equal('never');
  });

  it('elsewhere and with no heartbeats is stalled whenever it is silent', async () => {
    expect(await stalledAt({})).to.equal(4);
    expect(await stalledAt({ speaksEvery: 2 })).to.equal('never');
  });
});
