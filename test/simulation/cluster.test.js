import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect } from 'chai';
import { connectToBroker } from '#dist/rabbitmq/client/link.js';
import { loadSettings } from '#dist/runtime/settings.js';
import { parseScenario } from '#dist/simulation/actions/load-scenario.js';
import { NetworkThread } from '#dist/simulation/testbed/broker/cluster/network/network-thread.js';
import { Splice } from '#dist/simulation/testbed/broker/cluster/network/splice.js';
import { leaderless, whyNotWhole } from '#dist/simulation/testbed/broker/cluster/node-status.js';
import { freshBroker } from '../support/broker.js';
import { eventually } from '../support/cli.js';
import { freePort } from '../support/processes.js';

describe('a scenario with a cluster', () => {
  const parse = (broker, fault) =>
    parseScenario(
      `system:
  name: shop
  broker: ${broker}
  components: { sink: { command: ./sink }, probed: { command: ./probed, adapter: node } }
workload: { template: { id: '\${n}' }, count: 1, to: { queue: in } }
lifecycle: { key: body.id, endsAt: sink }
faults: [${fault ?? ''}]`,
      'shop.yaml',
    );
  const three = '{ nodes: 3 }';
  const mistakes = [
    ['{}', 'killNode', 'This fault needs a cluster. Under system, add broker: { nodes: 3 }.'],
    [three, '{ killNode: { node: 4 } }', 'This fault needs 4 nodes, and system.broker has 3.'],
    ['{ nodes: 1 }', 'partition', 'This fault needs 2 nodes'],
    [three, '{ pauseNode: { node: 1, leaderOf: in } }', 'Give node or leaderOf, not both.'],
    [three, '{ killNode: { leaderOf: in }, after: ack }', 'Say with component whose step it is.'],
    [three, '{ killNode: { component: sink } }', 'give connectedTo'],
    [three, '{ killNode: { connectedTo: snik } }', 'Did you mean "sink"?'],
    [three, '{ killNode: { connectedTo: probed, after: ack } }', 'to have adapter: proxy'],
    [three, 'memoryAlarm', 'say with for how long it lasts'],
    ['{ nodes: 0 }', undefined, 'It must be from 1 to 7.'],
    ['{ settings: { listeners.tcp.default: 5672 } }', undefined, 'EventSim sets this itself'],
    ['{ settings: { heartbeat: "1\\nlisteners.tcp.1 = 5672" } }', undefined, 'Expected one line'],
    ['{ plugins: [./rabbitmq_mqtt-4.2.0.ez] }', undefined, 'opens a port'],
  ];
  for (const [broker, fault, message] of mistakes)
    it(`is refused for ${broker} with ${fault ?? 'no fault'}`, () =>
      expect(() => parse(broker, fault)).to.throw(message));

  it("may give RabbitMQ's timeouts as durations, or in their own units", () => {
    const { settings } = parse('{ settings: { consumer_timeout: 5s, net_ticktime: 1min, heartbeat: 30 } }')
      .system.broker;
    expect(settings).to.deep.equal({ consumer_timeout: '5000', net_ticktime: '60', heartbeat: '30' });
  });
});

describe("a list of a cluster's nodes", () => {
  const load = (brokerUrl) => () => loadSettings({ brokerUrl }, {}, {});

  it('must be whole URLs with one account and one vhost', () => {
    expect(load('amqp://u:p,q@a/v, amqps://u:p,q@b/v')).not.to.throw();
    expect(load('amqp://a,b')).to.throw('give such a URL for each node');
    expect(load('amqp://a/one,amqp://b/two')).to.throw('the same user, password and vhost');
  });

  it('leads past a node that is down', async () => {
    const up = await freshBroker();
    const down = Object.assign(new URL(up), { port: await freePort() }).href;
    for (const list of [`${down},${up}`, `${up},${down}`])
      for (let attempt = 0; attempt < 2; attempt++) await (await connectToBroker(list, 'test')).close();
  });
});

describe('the statuses of three nodes', () => {
  const status = (role, more) => ({
    isRunning: true,
    peers: 2,
    isSplit: false,
    alarms: [],
    metadataRole: 'none',
    queues: [{ name: 'orders', role }],
    ...more,
  });
  const numbered = (...all) => new Map(all.flatMap((each, index) => (each ? [[index + 1, each]] : [])));
  const [leader, follower] = [status('leader'), status('follower')];

  it('show a whole cluster only if all agree on one leader', () => {
    const reasons = [
      [leader, follower, follower],
      [leader, follower, undefined],
      [leader, leader, follower],
      [follower, follower, follower],
      [leader, follower, status('await_condition')],
      [leader, follower, status('follower', { isSplit: true })],
      [leader, follower, status('follower', { alarms: ['disk'] })],
    ].map((all) => whyNotWhole(numbered(...all), 3));
    expect(reasons).to.deep.equal([
      undefined,
      'node 3 is not running',
      'the nodes agree on no leader for the queue orders',
      'the nodes agree on no leader for the queue orders',
      'node 3 has not caught up with the others',
      'node 3 is cut off from another',
      'there is a disk alarm',
    ]);
  });

  it('show no leader in a minority, whatever that believes', () => {
    const without = (...all) => leaderless(numbered(...all), 3, ['orders']);
    expect([without(leader, follower), without(follower, follower), without(leader)]).to.deep.equal([
      [],
      ['orders'],
      ['orders'],
    ]);
  });
});

describe("a cluster's network", () => {
  const closers = [];
  afterEach(() => Promise.all(closers.splice(0).map((close) => close())));

  async function serve(onSocket) {
    const server = createServer((socket) => {
      closers.push(() => socket.destroy());
      onSocket(socket.on('error', () => {}));
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    closers.push(() => server.close());
    return server.address().port;
  }
  function open(port) {
    const socket = connect(port, '127.0.0.1').on('error', () => {});
    closers.push(() => socket.destroy());
    return socket;
  }

  it('gives connections to the nodes in turn, past one that is down or is to be avoided', async () => {
    const network = new NetworkThread();
    closers.push(() => network.close());
    const ports = [
      await serve((socket) => socket.write('1')),
      await serve((socket) => socket.write('2')),
      await freePort(),
    ];
    const nodes = ports.map((port, index) => ({ node: index + 1, host: '127.0.0.1', port, tls: false }));
    const port = await network.call('openBalancer', 'sink-1', nodes, 1);
    const sockets = [];
    const greeting = async () => String(await once(sockets[sockets.push(open(port)) - 1], 'data'));
    expect([await greeting(), await greeting(), await greeting()]).to.deep.equal(['2', '1', '1']);
    expect(await network.call('connectionsOf', 'sink-1')).to.deep.include({
      node: 2,
      clientPort: sockets[0].localPort,
    });

    await network.call('avoid', 'sink-1', [1]);
    await eventually(() => sockets[1].closed && sockets[2].closed);
    expect([sockets[0].closed, await greeting(), await greeting()]).to.deep.equal([false, '2', '2']);
  });

  it('holds back the bytes and the end of a stalled connection, and then passes on both', async () => {
    let [heard, hasEnded, splice, near] = ['', false];
    const far = await serve((socket) =>
      socket.on('data', (bytes) => (heard += bytes)).on('end', () => (hasEnded = true)),
    );
    const client = open(
      await serve((socket) => (splice = new Splice((near = socket), open(far), () => {})).resume()),
    );
    client.write('a');
    await eventually(() => heard === 'a');
    splice.stall();
    client.end('b');
    await eventually(() => near.bytesRead === 2);
    expect([heard, hasEnded]).to.deep.equal(['a', false]);
    splice.resume();
    await eventually(() => heard === 'ab' && hasEnded);
  });
});
