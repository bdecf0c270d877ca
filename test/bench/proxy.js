import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import amqp from 'amqplib';
import { freshBroker } from '../support/broker.js';
import { eventually, startEventsim } from '../support/cli.js';
import { faultCommand, scope, wiretap } from '../support/wire.js';
import { body, messagesPerSecond, withPair } from './pair.js';
import { byTurns, quantile, spread } from './turns.js';

const paced = { count: 1000, everyMs: 2 };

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
