import { inspect } from 'node:util';
import { expect } from 'chai';
import { Topology } from '#dist/rabbitmq/model/topology.js';
import { observation } from '#dist/schemas/observation.js';
import { parseScenario } from '#dist/simulation/actions/load-scenario.js';
import { definitionsFile, definitionsIn } from '#dist/simulation/scenario/definitions.js';
import { shovelsIn, withShovelPlugin } from '#dist/simulation/scenario/shovels.js';
import { obstacleToJoining } from '#dist/simulation/testbed/shovels/placement.js';
import { declarationsIn, linksIn } from '#dist/simulation/testbed/topology/declared.js';

const fileWith = (...values) =>
  definitionsIn(
    JSON.stringify({
      parameters: values.map((value, index) => ({ component: 'shovel', name: `s${index + 1}`, value })),
    }),
    'rabbit.json',
  );
const between = (from, to, options) => ({ 'src-uri': from, 'dest-uri': to, ...options });
const eastward = (options) => between('amqp://', 'amqp://east.invalid', options);

describe('a shovel in a definitions file', () => {
  it('loses its logins as the file is read, and keeps its other options', () => {
    const options = { 'src-queue': 'a', 'ack-mode': 'no-ack', 'dest-queue-args': { 'x-max-length': 5 } };
    const uris = [
      'amqp://ops:hush@east',
      'amqps://east/shop?password=hush&keyfile=a@hush',
      'amqp://ops:hush/hush#hush?hush@hush@east:5673',
      'ops:hush@east',
    ];
    const file = fileWith(between(uris, uris[0], options), { dest_url: uris[0] });
    expect(inspect(file, { depth: null })).not.to.include('hush');
    expect(shovelsIn(file)[0].options).to.deep.equal(options);
    // `eventsim broker` passes definitions on, and they are then read a second time.
    expect(definitionsFile.parse(file)).to.deep.equal(file);
  });

  for (const [from, to, joinsVhosts] of [
    ['amqp://', 'amqp://guest:guest@localhost:5672/%2f', false],
    ['amqps://a:b@Rabbit:5671/shop?heartbeat=5', ['amqp://other/shop', 'amqp://c:d@rabbit/shop'], false],
    ['amqp://', 'amqp://east', true],
    ['amqp://', 'amqp://localhost:5673', true],
    ['amqp:///shop', 'amqp:///billing', true],
  ])
    it(`from ${from} to ${to} ${joinsVhosts ? 'joins two vhosts' : 'stays in one vhost'}`, () => {
      expect(shovelsIn(fileWith(between(from, to)))[0].joinsVhosts).to.equal(joinsVhosts);
    });

  const amqp10 = eastward({ 'src-protocol': 'amqp10', 'src-address': '/queues/new%20orders' });

  it('gets the plug-in, unless no run can set it up', () => {
    const system = { isRunning: false, broker: { plugins: ['rabbitmq_random_exchange'] } };
    const pluginsFor = (value) =>
      withShovelPlugin({ system, definitions: fileWith(value) }).system.broker.plugins;
    expect(pluginsFor(eastward())).to.deep.equal(['rabbitmq_random_exchange', 'rabbitmq_shovel']);
    for (const value of [amqp10, { 'src-uri': 'amqp://' }])
      expect(pluginsFor(value)).to.deep.equal(['rabbitmq_random_exchange']);
  });

  it('is a doubt about its source, unless it is followed', () => {
    const links = linksIn(fileWith(eastward({ 'src-queue': 'a' }), amqp10), ['s1']);
    expect(links.map(({ detail, queue }) => [detail, queue])).to.deep.equal([['shovel "s2"', 'new orders']]);
  });

  it('can be hit by a fault on its connections, and by none on a process', () => {
    const withFault = (kind) => () =>
      parseScenario(
        `system: { name: shop, components: { sink: { command: ./sink } } }
duration: 1s
lifecycle: { endsAt: [sink] }
faults: [{ ${kind}: { component: shovel:east } }]`,
        'scenario.yaml',
      );
    expect(withFault('disconnect')).not.to.throw();
    for (const kind of ['kill', 'stop', 'pause']) expect(withFault(kind)).to.throw('runs inside the broker');
  });
});

describe('a shovel between two brokers', () => {
  const bound = (queue, key) => ({
    source: 'shop',
    destination: queue,
    destination_type: 'queue',
    routing_key: key,
  });
  const topology = new Topology();
  const definitions = definitionsFile.parse({
    exchanges: [{ name: 'shop', type: 'topic' }],
    queues: ['outbound', 'paid', 'unread'].map((name) => ({ name })),
    bindings: [bound('outbound', 'placed'), bound('paid', 'paid')],
  });
  for (const row of declarationsIn(definitions)) topology.learn(observation({ ...row, timeMs: 0 }));

  function obstacleTo(...values) {
    const all = shovelsIn(fileWith(...values.map(eastward)));
    return obstacleToJoining(all[0], all, { topology, isRead: (queue) => queue === 'paid' });
  }
  const queues = (from, to) => ({ 'src-queue': from, 'dest-queue': to });
  const toShop = (key) => ({ 'dest-exchange': 'shop', 'dest-exchange-key': key });
  const fromShop = (key) => ({ 'src-exchange': 'shop', 'src-exchange-key': key });

  for (const [name, ...values] of [
    ['to a queue that a component reads', queues('outbound', 'paid')],
    ['to its own exchange, with another key', { 'src-queue': 'outbound', ...toShop('paid') }],
    [
      'from an exchange and back, with a key that it does not take',
      { ...fromShop('a.*'), ...toShop('paid') },
    ],
    ['to the source of another shovel', queues('outbound', 'hub'), queues('hub', 'paid')],
  ])
    it(`runs on one vhost if it leads ${name}`, () => expect(obstacleTo(...values)).to.equal(undefined));

  for (const [name, ...values] of [
    ['to a queue of the same name', queues('outbound', 'outbound')],
    ['to the route that fills its queue', { 'src-queue': 'outbound', ...toShop('placed') }],
    ["to its own exchange, with each message's key", { 'src-queue': 'outbound', ...toShop() }],
    ["to each message's own exchange", { 'src-queue': 'outbound' }],
    ['from an exchange and back, with a key that it takes', { ...fromShop('#'), ...toShop('paid') }],
    ['to a shovel that leads back', queues('outbound', 'hub'), queues('hub', 'outbound')],
  ])
    it(`is left out as a loop if it leads ${name}`, () =>
      expect(obstacleTo(...values)).to.include('could come back'));

  it('is left out if it would take messages away from a component', () =>
    expect(obstacleTo(queues('paid', 'unread'))).to.include('a component also reads'));

  it('is left out if its destination is no part of the run', () => {
    for (const value of [queues('outbound', 'unread'), { 'src-queue': 'outbound', 'dest-exchange': 'far' }])
      expect(obstacleTo(value)).to.include('nothing in the run reads');
  });
});
