// Each test writes down what an application was seen to do, and reads the scenario that is made of it.
import { expect } from 'chai';
import { parse } from 'yaml';
import { Topology } from '#dist/rabbitmq/model/topology.js';
import { observation } from '#dist/schemas/observation.js';
import { parseScenario } from '#dist/simulation/actions/load-scenario.js';
import { draftScenario } from '#dist/simulation/discover/draft-scenario.js';
import { followByTime, writesByTarget } from '#dist/simulation/discover/infer/events.js';
import { learn } from '#dist/simulation/discover/learn.js';

const uuid = (kind, n) => `${kind.repeat(8)}-0000-4000-8000-${String(n * 7919).padStart(12, 'a')}`;

/** `story(n, { send, write })` tells what happens for the nth event. Each component reads the queue of its own name. */
async function discovered(story, { events = 30, complains, idle = [], unproxied, effects } = {}) {
  const [messages, writes, topology, names] = [[], [], new Topology(), new Set(idle)];
  let atMs = 0;
  function send(from, component, body, { answer = 'acked', ...properties } = {}) {
    const content = Buffer.from(JSON.stringify(body));
    const message = {
      from,
      atMs: (atMs += 100),
      exchange: '',
      routingKey: component,
      queues: [component],
      content,
      properties,
    };
    message.deliveries = [
      { message, component, queue: component, atMs: ++atMs, answer: { kind: answer, atMs: atMs + 1 } },
    ];
    topology.learn(observation({ kind: 'consuming', queue: component, component }));
    names.add(component);
    messages.push(message);
  }
  const write = (component, target, row, dependency = 'db') =>
    writes.push({
      atMs: ++atMs,
      component,
      dependency,
      kind: 'insert',
      target,
      fields: Object.entries(row).map(([name, value]) => [name, String(value)]),
    });
  for (let n = 1; n <= events; n++) story(n, { send, write });

  const seen = (name) => ({
    queues: names.has(name) ? [name] : [],
    usesBroker: true,
    hasFinished: name === 'drive',
    dependencies: ['db', 'cache'],
    ports: [],
    declared: new Set(),
    hasComplained: name === complains,
    trouble: '',
  });
  const components = new Map(['drive', ...names].map((name) => [name, seen(name)]));
  const traffic = {
    messages,
    writes,
    topology,
    components,
    protocols: { db: 'postgres', cache: 'redis' },
    calledPorts: [],
    cutoffMs: Infinity,
  };
  const system = {
    name: 'shop',
    dependencies: { db: { url: 'postgres://localhost' }, cache: { url: 'redis://localhost' } },
    components: Object.fromEntries([...components.keys()].map((name) => [name, { command: name }])),
  };
  const watch = async (plan) => (plan.replay ? Promise.reject(new Error('sent one at a time')) : traffic);
  const learnt = await learn(watch, { system, jobs: ['drive'], drive: 'drive' }, undefined, () => {});
  const { text, doubts } = draftScenario({ system, notes: [], unproxied }, learnt, {
    samplesFile: 'samples.jsonl',
    effects,
  });
  parseScenario(text, 'scenario.yaml');
  return { ...parse(text), text, doubts: doubts.join('\n') };
}

const failureOf = (promise) =>
  promise.then(
    () => 'no error',
    ({ message }) => message,
  );

describe('the key that discover picks', () => {
  it("is the business's, and not one of MassTransit's ids", async () => {
    const envelope = (n, hop, message) => ({
      messageId: uuid(hop, n),
      conversationId: uuid('c', n),
      messageType: ['urn:message:Shop'],
      message,
    });
    const { lifecycle, workload } = await discovered((n, { send }) => {
      send('drive', 'billing', envelope(n, 'a', { orderNumber: `N${n}` }));
      send('billing', 'shipping', envelope(n, 'b', { orderNumber: `N${n}` }));
    });
    expect(lifecycle.key).to.equal('body.message.orderNumber');
    expect(workload.fresh).to.have.members([
      'body.message.orderNumber',
      'body.messageId',
      'body.conversationId',
    ]);
  });

  it('is a correlation id if only that goes all the way', async () => {
    const { lifecycle } = await discovered((n, { send }) => {
      send('drive', 'billing', { orderId: `o-${n}` }, { correlationId: uuid('c', n) });
      send('billing', 'shipping', { weight: 3 }, { correlationId: uuid('c', n) });
    });
    expect(lifecycle.key).to.equal('properties.correlationId');
  });

  it('is not confused by quantities that equal small keys', async () => {
    const { lifecycle } = await discovered((n, { send, write }) => {
      send('drive', 'billing', { id: n, quantity: 1 + (n % 3) });
      send('billing', 'shipping', { id: 500 + n, count: 1 + (n % 3), order: n });
      write('shipping', 'parcels', { quantity: 1 + (n % 3), source: n });
    });
    expect([lifecycle.key, lifecycle.keys]).to.deep.equal([
      'body.id',
      { queues: { shipping: 'body.order' } },
    ]);
    expect(lifecycle.endsAt[0].effects).to.deep.equal({
      dependency: 'db',
      table: 'parcels',
      column: 'source',
    });
  });

  it('is none if only a quantity comes again', async () => {
    const story = (n, { send }) => {
      send('drive', 'billing', { id: n, quantity: 1 + (n % 3) });
      send('billing', 'shipping', { count: 1 + (n % 3) });
    };
    expect(await failureOf(discovered(story))).to.equal('sent one at a time');
  });

  it('may begin an event with two messages, which only the drive can then send', async () => {
    const { lifecycle, workload, system } = await discovered((n, { send }) => {
      send('drive', 'orders', { orderId: `o-${n}` });
      send('drive', 'payments', { orderId: `o-${n}` });
    });
    expect([lifecycle.key, workload, system.components.drive.job]).to.deep.equal([
      'body.orderId',
      undefined,
      true,
    ]);
  });

  it("is a task's id, and not a number that the task only computes with", async () => {
    const { lifecycle } = await discovered((n, { send }) =>
      send('drive', 'worker', [[n, 2], {}, {}], { headers: { id: uuid('a', n) } }),
    );
    expect(lifecycle.key).to.equal('headers.id');
  });

  it('may be an e-mail address that is stored', async () => {
    const { lifecycle } = await discovered((n, { send, write }) => {
      send('drive', 'users', { email: `user${n}@example.org`, age: 20 + n });
      write('users', 'users', { email: `user${n}@example.org` });
    });
    expect(lifecycle.key).to.equal('body.email');
  });

  it('reads every item of a batch', async () => {
    const { lifecycle } = await discovered((n, { send }) => {
      send('drive', 'batcher', { id: `o-${n}` });
      if (n % 3 === 0)
        send('batcher', 'shipping', { orders: [2, 1, 0].map((back) => ({ id: `o-${n - back}` })) });
    });
    expect([lifecycle.keys.queues.shipping, lifecycle.mayEndAt]).to.deep.equal([
      'body.orders.map(item, item.id)',
      undefined,
    ]);
  });

  it('is the one that is stored, of two that travel equally far', async () => {
    const story =
      (isStored) =>
      (n, { send, write }) => {
        send('drive', 'shipping', { cartId: `c-${n}`, orderId: `o-${n}` });
        if (isStored) write('shipping', `parcel:o-${n}`, { value: 1 }, 'cache');
      };
    const { lifecycle } = await discovered(story(true));
    expect([lifecycle.key, lifecycle.endsAt[0].effects.key]).to.deep.equal(['body.orderId', 'parcel:o-*']);
    expect(await failureOf(discovered(story(false)))).to.include(
      'body.cartId and body.orderId are equally good',
    );
  });
});

describe('a stop that discover sees', () => {
  const screening = (stops, options) =>
    discovered((n, { send }) => {
      const order = {
        id: `o-${n}`,
        tier: ['gold', 'trial', 'plain'][n % 3],
        total: (n * 37) % 101,
        coupon: n % 5 === 0 ? null : 'x',
        serial: n * 10,
      };
      send('drive', 'screen', order, { answer: stops(order, n) ? options?.answer : 'acked' });
      if (!stops(order, n)) send('screen', 'shipping', order);
    }, options);

  it('is a filter, marked as a guess, if a label or a threshold explains it', async () => {
    const { lifecycle, text } = await screening(({ tier }) => tier === 'trial');
    expect(lifecycle.mayEndAt).to.deep.equal([
      { component: 'screen', where: 'body.tier == "trial"', guess: true },
    ]);
    expect(text).to.include('# A guess. screen sent nothing on for 10 of 30 events');
    expect((await screening(({ total }) => total < 30)).lifecycle.mayEndAt[0].where).to.match(
      /^body.total <= 2\d$/,
    );
  });

  const bugs = {
    'nothing explains it': [(_, n) => [4, 11, 12, 23].includes(n)],
    'it is one event': [(_, n) => n === 1],
    'a field is null': [({ coupon }) => coupon === null],
    'the worker gives up after a while': [(_, n) => n > 20],
    'the events are rejected': [({ tier }) => tier === 'trial', { answer: 'rejected' }],
    'the log has errors': [({ tier }) => tier === 'trial', { complains: 'screen' }],
  };
  for (const [name, [stops, options]] of Object.entries(bugs))
    it(`is no rule if ${name}`, async () => {
      const { lifecycle, doubts, text } = await screening(stops, options);
      expect([lifecycle.endsAt, lifecycle.mayEndAt]).to.deep.equal([['shipping'], undefined]);
      expect(doubts).to.match(/^screen .* as lost.* For example: o-\d+/);
      expect(text).to.include('# Look at this: screen').and.not.match(/o-\d/);
    });
});

describe('the ends that discover finds', () => {
  it('include a component that stores events on their way, and leave its inbox out', async () => {
    const { lifecycle } = await discovered((n, { send, write }) => {
      send('drive', 'billing', { id: `o-${n}` });
      for (const table of ['inbox', 'invoices']) write('billing', table, { id: `o-${n}` });
      send('billing', 'mailer', { id: `o-${n}` });
    });
    expect(lifecycle.endsAt).to.deep.equal([
      { component: 'billing', effects: { dependency: 'db', table: 'invoices' } },
      'mailer',
    ]);
  });

  it('do not include a join, whose first input waits', async () => {
    const { lifecycle } = await discovered((n, { send }) => {
      send('drive', 'fork', { id: `o-${n}` });
      for (const branch of ['stock', 'price']) send('fork', branch, { id: `o-${n}` });
      for (const branch of ['stock', 'price']) send(branch, 'join', { id: `o-${n}`, branch });
      send('join', 'shipping', { id: `o-${n}` });
    });
    expect(lifecycle.endsAt).to.deep.equal(['shipping']);
  });

  it('include the last message of a saga to its orchestrator', async () => {
    const { lifecycle } = await discovered((n, { send }) => {
      send('drive', 'saga', { id: `o-${n}`, step: 'placed' });
      send('saga', 'billing', { id: `o-${n}` });
      send('billing', 'saga', { id: `o-${n}`, step: 'paid' });
    });
    expect(lifecycle.endsAt).to.deep.equal([{ component: 'saga', where: 'body.step == "paid"' }]);
  });

  it('do not excuse a branch that gets only some events for no reason', async () => {
    const { lifecycle, doubts } = await discovered((n, { send }) => {
      send('drive', 'fork', { id: `o-${n}` });
      for (const end of n % 7 === 0 ? ['audit'] : ['audit', 'shipping']) send('fork', end, { id: `o-${n}` });
    });
    expect(lifecycle.endsAt).to.deep.equal(['audit', 'shipping']);
    expect(doubts).to.include('shipping did not get 4 of 30 events');
  });

  it('are a guess for the one kind of event that a branch does not get', async () => {
    const { lifecycle } = await discovered((n, { send }) => {
      const order = { id: `o-${n}`, isFree: n % 3 === 0 };
      send('drive', 'fork', order);
      for (const end of order.isFree ? ['audit'] : ['audit', 'shipping']) send('fork', end, order);
    });
    expect(lifecycle.endsAt).to.deep.equal([
      'audit',
      { anyOf: [{ component: 'audit', where: 'body.isFree == true', guess: true }, 'shipping'] },
    ]);
  });

  it('are a guess if they share the events out', async () => {
    const { lifecycle } = await discovered((n, { send }) => {
      send('drive', n % 2 === 0 ? 'audit' : 'shipping', { id: `o-${n}` });
    });
    expect(lifecycle.endsAt).to.deep.equal([{ anyOf: ['audit', 'shipping'], guess: true }]);
  });

  it('list a second store as unchecked if it lacks one kind of event', async () => {
    const billing = (skipsFree) =>
      discovered((n, { send, write }) => {
        send('drive', 'billing', { id: `o-${n}`, isFree: n % 3 === 0 });
        write('billing', 'invoices', { id: `o-${n}` });
        if (!skipsFree || n % 3 !== 0) write('billing', 'ledger', { id: `o-${n}` });
      });
    expect((await billing(true)).lifecycle.unchecked).to.deep.equal(['db table ledger of billing']);
    expect((await billing(false)).lifecycle.unchecked).to.equal(undefined);
  });

  it('list a store that goes around the proxy as unchecked, unless a command reads it for them', async () => {
    const uncheckedOf = async (table, options) => {
      const { lifecycle } = await discovered((n, { send, write }) => {
        send('drive', 'shipping', { id: `o-${n}` });
        if (table) write('shipping', table, { id: `o-${n}` });
      }, options);
      return lifecycle.unchecked;
    };
    const [around, listed] = [{ unproxied: ['PGHOST'] }, ['the store at $PGHOST']];
    expect(await uncheckedOf('audit', {})).to.equal(undefined);
    expect(await uncheckedOf('audit', around)).to.deep.equal(listed);
    expect(await uncheckedOf('audit', { ...around, effects: 'cat keys' })).to.deep.equal(listed);
    expect(await uncheckedOf(undefined, { ...around, effects: 'cat keys' })).to.equal(undefined);
  });

  it('include a consumer that nothing reached, if events stop before it with nothing to show', async () => {
    const story =
      (isStored) =>
      (n, { send, write }) => {
        send('drive', 'billing', { id: `o-${n}` });
        if (isStored) write('billing', 'invoices', { id: `o-${n}` });
      };
    expect((await discovered(story(false), { idle: ['shipping'] })).lifecycle.endsAt).to.deep.equal([
      'billing',
      'shipping',
    ]);
    const { lifecycle, doubts } = await discovered(story(true), { idle: ['shipping'] });
    expect(lifecycle.endsAt).to.have.length(1);
    expect(doubts).to.include('shipping consumes, and no event reached it');
  });

  it('check each of two stores that get the same events, behind a filter', async () => {
    const { lifecycle } = await discovered((n, { send, write }) => {
      send('drive', 'billing', { id: `o-${n}`, isFree: n % 3 === 0 });
      if (n % 3 !== 0) for (const table of ['invoices', 'ledger']) write('billing', table, { id: `o-${n}` });
    });
    expect(lifecycle.endsAt.map(({ effects }) => effects.table)).to.deep.equal(['invoices', 'ledger']);
    expect(lifecycle.mayEndAt).to.deep.equal([
      { component: 'billing', where: 'body.isFree == true', guess: true },
    ]);
  });

  it('take an inbox neither for a store nor for proof that acks come late', async () => {
    const { lifecycle, system, doubts } = await discovered((n, { send, write }) => {
      send('drive', 'mailer', { id: `o-${n}` });
      write('mailer', 'inbox', { id: `o-${n}` });
    });
    expect([lifecycle.endsAt, system.components.mailer.acks]).to.deep.equal([['mailer'], undefined]);
    expect(doubts).to.include('looks like an inbox');
  });

  it("are not changed by a worker's own retries", async () => {
    const { lifecycle } = await discovered((n, { send }) => {
      send('drive', 'shipping', { id: `o-${n}` });
      if (n % 4 === 0) send('shipping', 'shipping', { id: `o-${n}` });
    });
    expect([lifecycle.endsAt, lifecycle.mayEndAt]).to.deep.equal([['shipping'], undefined]);
  });

  it('name no card number, address or token', async () => {
    const { text, lifecycle } = await discovered((n, { send, write }) => {
      const card = n % 3 === 0 ? '4111111111111111' : '5500005555555559';
      send('drive', 'screen', { id: `o-${n}`, card });
      write('screen', `sent:ada@example.org:XoxbTOKEN:o-${n}`, {}, 'cache');
      if (n % 3 !== 0) send('screen', 'shipping', { id: `o-${n}` });
    });
    expect(text).not.to.match(/4111|ada@|TOKEN/);
    expect(lifecycle.endsAt[0].effects.key).to.equal('sent:*:*:o-*');
  });

  it('keep a store that lacks some events, so that the run fails', async () => {
    const { lifecycle, doubts } = await discovered((n, { send, write }) => {
      send('drive', 'shipping', { id: `o-${n}` });
      if (n % 7 !== 0) write('shipping', 'parcels', { id: `o-${n}` });
    });
    expect([lifecycle.endsAt[0].effects.table, lifecycle.mayEndAt]).to.deep.equal(['parcels', undefined]);
    expect(doubts).to.include('wrote nothing to db table parcels for 4 of 30 events');
  });
});

describe('events that were sent one at a time', () => {
  it('keep a write that comes after the next one was sent, and before that one gets to the writer', () => {
    const message = (atMs, component) => ({ atMs, deliveries: [{ component, atMs: atMs + 1 }] });
    const write = (atMs) => ({ atMs, component: 'sink', dependency: 'db', kind: 'insert', target: 'rows' });
    const protocols = { db: 'postgres' };
    const { targets } = followByTime(
      [message(100, 'relay'), message(400, 'relay')],
      [message(110, 'sink'), message(450, 'sink')],
      writesByTarget([write(420), write(700)], protocols),
      protocols,
    );
    expect([...targets[0].writes].map(([{ key }, own]) => [key, own.map(({ atMs }) => atMs)])).to.deep.equal([
      ['event 1', [420]],
      ['event 2', [700]],
    ]);
  });
});
