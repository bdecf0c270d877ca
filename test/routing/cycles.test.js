// Each topology is declared on a real broker and shown to the model. The test then sees what the broker does with a message.
import { expect } from 'chai';
import { deadLetterCycles, exchangeCycles } from '#dist/rabbitmq/model/cycles.js';
import { declarationOf } from '#dist/rabbitmq/model/declarations.js';
import { Method } from '#dist/rabbitmq/model/methods.js';
import { Topology } from '#dist/rabbitmq/model/topology.js';
import { observation } from '#dist/schemas/observation.js';
import { freshBroker, withChannel } from '../support/broker.js';
import { eventually } from '../support/cli.js';

const into = (routingKey, rest, exchange = 'dead') => ({
  'x-dead-letter-exchange': exchange,
  'x-dead-letter-routing-key': routingKey,
  ...rest,
});
const brief = { 'x-message-ttl': 20 };

/** Each queue is bound by its name to the exchange `dead`, which also gives the queue `tap` a copy of everything. */
async function onBroker({ queues = {}, exchanges = {}, binds = [], rejecting = [] }, use) {
  const topology = new Topology();
  const learn = (method, fields) => topology.learn(observation(declarationOf(method, fields)));
  await withChannel(await freshBroker(), async (channel) => {
    for (const [exchange, own] of Object.entries({ dead: {}, ...exchanges })) {
      await channel.assertExchange(exchange, 'topic', { arguments: own });
      learn(Method.exchangeDeclare, { exchange, type: 'topic', arguments: own });
    }
    for (const [queue, own] of Object.entries({ tap: {}, ...queues })) {
      const routingKey = queue === 'tap' ? '#' : queue;
      await channel.assertQueue(queue, { arguments: own });
      await channel.bindQueue(queue, 'dead', routingKey);
      learn(Method.queueDeclare, { queue, arguments: own });
      learn(Method.queueBind, { queue, exchange: 'dead', routingKey });
    }
    for (const [source, destination, routingKey] of binds) {
      await channel.bindExchange(destination, source, routingKey);
      learn(Method.exchangeBind, { source, destination, routingKey });
    }
    for (const queue of rejecting) {
      await channel.consume(queue, (message) => message && channel.reject(message, false));
      topology.learn(observation({ kind: 'consuming', queue, component: 'worker' }));
    }
    const depthOf = async (queue) => (await channel.checkQueue(queue)).messageCount;
    const send = (exchange, key) => (
      channel.publish(exchange, key, Buffer.from('x')),
      channel.waitForConfirms()
    );
    await use({ cycles: [...deadLetterCycles(topology), ...exchangeCycles(topology)], depthOf, send });
    for (const queue of rejecting) await channel.deleteQueue(queue);
  });
}

describe('a cycle in the declared topology', () => {
  for (const type of ['classic', 'quorum'])
    it(`drops a message that expires all the way round ${type} queues`, () => {
      const own = { ...brief, 'x-queue-type': type };
      return onBroker(
        { queues: { a: into('b', own), b: into('a', own) } },
        async ({ cycles, depthOf, send }) => {
          expect(cycles).to.deep.equal([{ kind: 'drops', queues: ['a', 'b'] }]);
          await send('dead', 'a');
          await eventually(async () => (await depthOf('tap')) >= 3 && (await depthOf('b')) === 0);
          expect(await Promise.all(['a', 'tap'].map(depthOf))).to.deep.equal([0, 3]);
        },
      );
    });

  it('drops a message that overflows into a retry queue', () => {
    const queues = { retry: into('work', brief), work: into('retry', { 'x-max-length': 1 }) };
    return onBroker({ queues }, async ({ cycles, depthOf, send }) => {
      expect(cycles).to.deep.equal([{ kind: 'drops', queues: ['retry', 'work'] }]);
      await Promise.all([send('dead', 'work'), send('dead', 'work')]);
      await eventually(async () => (await depthOf('tap')) >= 4);
      expect(await Promise.all(['work', 'retry', 'tap'].map(depthOf))).to.deep.equal([1, 0, 4]);
    });
  });

  it('spins if a rejected message keeps the key by which it came', () =>
    onBroker({ queues: { work: into() }, rejecting: ['work'] }, async ({ cycles, depthOf, send }) => {
      expect(cycles).to.deep.equal([{ kind: 'spins', queues: ['work'] }]);
      await send('dead', 'work');
      await eventually(async () => (await depthOf('tap')) > 100);
    }));

  it('is not reported for a retry loop, which keeps its message', () => {
    const queues = { work: into('retry'), retry: into('work', brief) };
    return onBroker({ queues, rejecting: ['work'] }, async ({ cycles, depthOf, send }) => {
      expect(cycles).to.deep.equal([]);
      await send('dead', 'work');
      await eventually(async () => (await depthOf('tap')) > 10);
    });
  });

  it('is not reported for queues that only share a dead-letter exchange', () => {
    const queues = { a: into('b', brief), b: into('parked', brief), parked: {} };
    return onBroker({ queues }, async ({ cycles, depthOf, send }) => {
      expect(cycles).to.deep.equal([]);
      await send('dead', 'a');
      await eventually(async () => (await depthOf('parked')) === 1);
    });
  });

  it('delivers once if it is between exchanges', () => {
    const exchanges = { a: {}, b: {}, c: { 'alternate-exchange': 'd' }, d: { 'alternate-exchange': 'c' } };
    const binds = [
      ['a', 'b', 'order.*'],
      ['b', 'a', '#'],
      ['b', 'dead', 'order.*'],
      ['dead', 'a', 'refund'],
    ];
    return onBroker({ exchanges, binds }, async ({ cycles, depthOf, send }) => {
      expect(cycles).to.deep.equal([
        ['a', 'b'],
        ['c', 'd'],
      ]);
      await Promise.all([send('a', 'order.paid'), send('c', 'order.paid')]);
      expect(await depthOf('tap')).to.equal(1);
    });
  });
});
