import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import amqp from 'amqplib';
import { freshBroker } from '../support/broker.js';
import { eventually, startEventsim } from '../support/cli.js';
import { faultCommand, scope, wiretap } from '../support/wire.js';
import { byTurns, quantile, spread } from './turns.js';

const burst = 30_000;
const paced = { count: 1000, everyMs: 2 };

let serial = 0;
const body = () => Buffer.from(JSON.stringify({ id: `event-${++serial}`, padding: 'x'.repeat(165) }));

/** A publisher and a consumer that acks, each on a connection of its own. */
async function withPair(url, use) {
  const connections = [
    await amqp.connect(url, { noDelay: true }),
    await amqp.connect(url, { noDelay: true }),
  ];
  const [publisher, consumer] = await Promise.all(
    connections.map((connection) => connection.createChannel()),
  );
  await consumer.assertQueue('bench');
  await consumer.prefetch(500);
  await consumer.consume('bench', (message) => {
    consumer.ack(message);
    consumer.emit('handled');
  });
  try {
    return await use(publisher, consumer);
  } finally {
    await Promise.all([publisher.close(), consumer.close()]);
    await Promise.all(connections.map((connection) => connection.close()));
  }
}

async function messagesPerSecond(publisher, consumer) {
  let left = burst;
  const done = new Promise((resolve) => consumer.on('handled', () => --left === 0 && resolve()));
  const startMs = performance.now();
  for (let sent = 0; sent < burst; sent++)
    if (!publisher.sendToQueue('bench', body())) await once(publisher, 'drain');
  await done;
  return (burst * 1000) / (performance.now() - startMs);
}

async function latenciesMs(publisher, consumer) {
  const latencies = [];
  for (let sent = 0; sent < paced.count; sent++) {
    await sleep(paced.everyMs);
    const startMs = performance.now();
    publisher.sendToQueue('bench', body());
    await once(consumer, 'handled');
    latencies.push(performance.now() - startMs);
  }
  return latencies;
}

/** From the command that heals a blackhole, with a backlog behind it, to the first message through. */
async function healingMs(wire, url, id, withDeadPeer) {
  return withPair(url, async (publisher, consumer) => {
    const command = faultCommand({ kind: 'blackhole', id });
    const doomed = await amqp.connect(url).then((connection) => connection.on('error', () => {}));
    await wire.send('control', 'all', 'FaultCommand', command);
    await sleep(200);
    let left = 10_000;
    const drained = new Promise((resolve) => consumer.on('handled', () => --left === 0 && resolve()));
    for (let sent = 0; sent < 10_000; sent++) publisher.sendToQueue('bench', body());
    if (withDeadPeer) doomed.connection.stream.destroy(new Error('gone'));
    await sleep(500);
    const [startMs, first] = [performance.now(), once(consumer, 'handled')];
    await wire.send('control', 'all', 'HealCommand', { ...scope, id });
    await first;
    const tookMs = performance.now() - startMs;
    await drained;
    if (!withDeadPeer) await doomed.close();
    return tookMs;
  });
}

async function measure(direct, proxied, accounted) {
  const side = (url) => async () => {
    const rate = await withPair(url, messagesPerSecond);
    await accounted();
    return { rate, latencies: await withPair(url, latenciesMs) };
  };
  const samples = await byTurns({ direct: side(direct), proxied: side(proxied) });
  const added = (share) =>
    spread(
      samples.map(
        (sample) => quantile(sample.proxied.latencies, share) - quantile(sample.direct.latencies, share),
      ),
    );
  const ratios = samples.map((sample) => sample.proxied.rate / sample.direct.rate);
  return {
    proxyRateVsDirect: spread(ratios),
    directPerSecond: spread(samples.map((sample) => Math.round(sample.direct.rate))),
    proxyAddedP50Ms: added(0.5),
    proxyAddedP99Ms: added(0.99),
  };
}

const services = [];
async function start(args) {
  const service = startEventsim(args, { env: { EVENTSIM_FAULTS: 'on', EVENTSIM_RETENTION: '1s' } });
  services.push(service);
  await eventually(() => service.output.stderr.includes('is ready'));
  return service.output.stderr;
}

export default async function proxyCost() {
  try {
    const direct = await freshBroker();
    const port = /"port":(\d+)/.exec(
      await start(['proxy', '--broker', direct, '--listen', 'app=0', '--key', 'body.id']),
    )[1];
    const proxied = direct.replace(/:\d+\//, `:${port}/`);

    // The observations are published and confirmed, and wait in a queue. No Tool takes a share of the cores.
    const side = await amqp.connect(direct);
    const channel = await side.createChannel();
    await channel.assertExchange('eventsim.mutations', 'topic');
    await channel.assertQueue('observations');
    await channel.bindQueue('observations', 'eventsim.mutations', '#');
    let batches = 0;
    const results = await measure(
      direct,
      proxied,
      async () => (batches += (await channel.purgeQueue('observations')).messageCount),
    );
    if (batches === 0) throw new Error('The proxy accounted for nothing, so this measured the wrong thing');
    await side.close();

    const wire = await wiretap(direct);
    results.healMs = spread([await healingMs(wire, proxied, 'blackhole#1', false)]);
    results.healMsWithDeadPeer = spread([await healingMs(wire, proxied, 'blackhole#2', true)]);
    await wire.close();
    return results;
  } finally {
    for (const { child } of services) child.kill('SIGTERM');
    await Promise.all(services.map(({ done }) => done));
  }
}
