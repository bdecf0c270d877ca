import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { encode, wireType } from '#dist/schemas/codec.js';
import { defaultMetamodel } from '#dist/schemas/model/default.js';
import { freshBroker } from '../support/broker.js';
import { eventually, startEventsim, startNode } from '../support/cli.js';
import { folderWith } from '../support/files.js';
import { relayTo } from '../support/relay.js';
import { endingAt } from '../support/tool.js';
import { Story } from '../support/story.js';
import { scope, wiretap } from '../support/wire.js';

/** An instance expires after this silence, which is longer than any stall of a busy machine. */
const toleranceMs = 5000;

describe('eventsim tool', () => {
  let url, relay, wire, tool, address;
  const get = (path) => fetch(address + path);
  const metrics = async () => (await get('/metrics')).text();
  const system = async () => (await (await get('/snapshot')).json()).systems[0];
  const changes = (name) => wire.all('Change').filter((change) => change.class === name);

  beforeEach(async () => {
    url = await freshBroker();
    [relay, wire] = [await relayTo(url), await wiretap(url)];
    const env = {
      EVENTSIM_DATA_DIR: folderWith(),
      EVENTSIM_RETENTION: '300ms',
      EVENTSIM_MAX_MESSAGE_BYTES: '100000',
    };
    tool = startEventsim(
      [
        'tool',
        '--broker',
        relay.url,
        '--port',
        '0',
        '--heartbeat-interval',
        '200ms',
        '--heartbeat-tolerance',
        String(toleranceMs / 200),
        ...endingAt({ anyOf: ['books', 'sink'] }),
      ],
      { env },
    );
    await eventually(() => (address = /"url":"(.*?)"/.exec(tool.output.stderr)?.[1]) !== undefined);
  });

  afterEach(async () => {
    tool.child.kill('SIGTERM');
    const { code, stderr } = await tool.done;
    relay.close();
    await wire.close();
    expect(code, stderr).to.equal(0);
    expect(stderr).not.to.include('guest:guest');
  });

  function startShop() {
    const source = `
      import amqp from 'amqplib';
      import { attach } from 'eventsim/probe';
      const connection = await amqp.connect(process.env.AMQP_URL);
      const till = attach({ component: 'till', state: () => ({ open: true }), buffers: () => ({ drawer: { size: 3, capacity: 9 } }) }).wrap(await connection.createChannel());
      const books = attach({ component: 'books' }).wrap(await connection.createChannel());
      await books.assertQueue('sales');
      await books.consume('sales', (message) => books.ack(message));
      for (let n = 0; n < 5; n++) till.sendToQueue('sales', Buffer.from('sale'));`;
    return startNode(['--input-type=module', '-e', source], {
      env: { AMQP_URL: url, EVENTSIM_HEARTBEAT_INTERVAL: '200ms' },
    });
  }

  it('keeps the snapshot, republishes each change, and expires a silent instance', async () => {
    const shop = startShop();
    try {
      await eventually(async () => (await system())?.instances.length === 2);
      await eventually(async () =>
        (await metrics()).includes(
          'eventsim_lifecycles_total{system="default",version="1",class="succeeded"} 5',
        ),
      );
      const { components, instances, channels, lifecycles } = await system();
      expect(components).to.have.deep.members([
        { name: 'till', instances: 1 },
        { name: 'books', instances: 1 },
      ]);
      expect(instances.find(({ component }) => component === 'till')).to.deep.include({
        pid: shop.child.pid,
        state: { open: true },
      });
      expect(channels).to.deep.equal([{ from: 'till', to: 'books', queue: 'sales' }]);
      const { items } = await (
        await get('/systems/default/1/elements?class=Buffer&filter=element.size>0')
      ).json();
      expect(items.map(({ element: { name, size, capacity } }) => [name, size, capacity])).to.deep.equal([
        ['drawer', 3, 9],
      ]);
      expect(lifecycles).to.include({ emitted: 5, succeeded: 5 });
      expect(await metrics()).to.include(
        'eventsim_handling_seconds_count{system="default",version="1",component="books"} 5',
      );
    } finally {
      shop.child.kill('SIGKILL');
    }
    await eventually(
      () => changes('Machine').filter(({ op, cause }) => op === 'remove' && cause === 'expiry').length === 2,
    );
    expect((await system()).instances).to.deep.equal([]);
    const counts = changes('EPA')
      .filter(({ id }) => id === '@component/till')
      .map(({ payload }) => defaultMetamodel.classNamed('EPA').decode(payload).machines.length);
    expect(counts.filter((count, index) => count !== counts[index - 1]).slice(-2)).to.deep.equal([1, 0]);
  });

  it('counts a lifecycle once, from batches that come twice and backwards', async () => {
    const story = new Story();
    const sink = story.start('sink', 'in');
    sink.handle(story.emit('a'));
    sink.miss(story.emit('b'));
    sink.ending = story.workload.ending = 'clean';
    const batches = story.processes.flatMap((process) => process.batches(2)).reverse();
    const last = Object.assign(story.start('last', 'other'), { ending: 'clean' });
    for (const batch of [...batches, ...batches, ...last.batches()])
      await wire.send('mutations', 'observations', 'ObservationBatch', { ...batch, ...scope });
    await eventually(async () => (await metrics()).includes('component="last",kind="consuming"} 1'));
    await eventually(async () => /^eventsim_open_lifecycles{.*} 0$/m.test(await metrics()));
    await eventually(async () => (await system()).lifecycles.lost === 1);
    expect((await system()).lifecycles).to.include({
      emitted: 2,
      succeeded: 1,
      neverEntered: 1,
      duplicated: 0,
    });
  });

  it('counts and dead-letters what it cannot use, and carries on', async () => {
    const [good] = new Story().start('sink', 'in').batches();
    const batch = wireType('ObservationBatch');
    const junk = [
      [undefined, Buffer.from('hello')],
      ['eventsim.Heartbeat.v99', Buffer.from('')],
      [batch, encode('ObservationBatch', good).subarray(0, 20)],
      [batch, encode('ObservationBatch', { ...good, queue: [99] })],
      // Five empty strings, and then an array that claims 2^41 entries.
      [batch, Buffer.from([0, 0, 0, 0, 0, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 1])],
      [
        wireType('Mutation'),
        encode('Mutation', {
          ...scope,
          metamodel: 'eventsim@1',
          fingerprint: '',
          op: 'add',
          class: 'Nonsense',
          id: '',
          version: 0,
          payload: Buffer.alloc(0),
        }),
      ],
      [batch, Buffer.alloc(100_001)],
    ];
    for (const [index, [type, content]] of junk.entries()) {
      wire.channel.publish(index % 2 ? 'eventsim.heartbeats' : 'eventsim.mutations', 'any', content, {
        type,
        headers: { junk: true },
      });
    }
    await eventually(
      async () => (await wire.channel.checkQueue('eventsim.dead-letters')).messageCount === junk.length,
    );
    expect(await metrics())
      .to.include('eventsim_dead_letters_total{reason="undecodable"} 5')
      .and.include('{reason="refused"} 1')
      .and.include('{reason="oversized"} 1');
    await wire.send('mutations', 'observations', 'ObservationBatch', good);
    await eventually(async () => (await metrics()).includes('component="sink",kind="consuming"} 1'));
  });

  it('is unhealthy while it has no broker, and does not take the silence for the death of an instance', async () => {
    const shop = startShop();
    try {
      await eventually(async () => (await system())?.instances.length === 2);
      expect((await get('/healthz')).status).to.equal(200);
      relay.cut();
      await eventually(() => tool.output.stderr.includes('trying again'));
      // The outage must outlast the tolerance, and a stall only makes it longer.
      await sleep(toleranceMs + 500);
      expect((await get('/healthz')).status).to.equal(503);
      relay.mend();
      await eventually(async () => (await get('/healthz')).ok);
      expect(await metrics()).to.include('eventsim_expiries_total 0');
      expect((await system()).instances).to.have.length(2);
    } finally {
      shop.child.kill('SIGKILL');
    }
  });
});
