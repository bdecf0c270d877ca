import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import amqp from 'amqplib';
import { unstatedRules } from '#dist/tool/model/lifecycles/rules.js';
import { freshBroker } from '../support/broker.js';
import { eventually } from '../support/cli.js';
import { faultCommand, scope, wiretap } from '../support/wire.js';
import { body, messagesPerSecond, withPair } from './pair.js';
import {
  hasToxiproxy,
  startProxy,
  startRelay,
  startToxiproxy,
  stopProxies,
  withObservations,
} from './proxies.js';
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

/** Sent, received and acked. */
const observationsEach = 3;
const burst = 30_000;
const run = 'bench';

/** The proxy as a run has it: with the run's rules, and with a fault in force that looks at each delivery and hits none. */
async function startInRun(direct) {
  const url = await startProxy(direct, { EVENTSIM_RUN: run, EVENTSIM_FAULTS: 'on' });
  const wire = await wiretap(direct);
  const client = await amqp.connect(url);
  await eventually(() => wire.all('Heartbeat').length > 0);
  const rules = { ...scope, run, key: 'body.id', endsAt: [[{ component: 'app', where: null, bit: 0 }]] };
  await wire.send('control', 'all', 'Rules', { ...unstatedRules, parked: [], withinMs: 10_000, ...rules });
  const fault = faultCommand({ run, kind: 'drop', step: 'deliver', threshold: 0, leaseMs: 900_000 });
  await wire.send('control', 'all', 'FaultCommand', fault);
  await eventually(() => wire.all('Reply').some(({ refusal }) => refusal === null));
  await Promise.all([wire.close(), client.close()]);
  return url;
}

async function rates(direct, sidecar, takeObservations) {
  const plain = (url) => () => withPair(url, messagesPerSecond);
  const observed = (url) => async () => {
    const rate = await withPair(url, messagesPerSecond);
    await takeObservations(observationsEach * burst);
    return rate;
  };
  const others = {
    proxyRateVsDirect: observed(sidecar),
    proxyInRunVsDirect: observed(await startInRun(direct)),
    relayRateVsDirect: plain(await startRelay(direct)),
    ...(hasToxiproxy() && { toxiproxyRateVsDirect: plain(await startToxiproxy(direct)) }),
  };
  // The direct rate is measured between the others, since the speed of a shared machine drifts within a round.
  const [first, second, ...rest] = Object.entries(others);
  const sides = Object.fromEntries([first, ['direct', plain(direct)], second, ...rest]);
  const samples = await byTurns(sides, Number(process.env.ROUNDS ?? 21));
  const ratios = (name) => spread(samples.map((sample) => sample[name] / sample.direct));
  return {
    ...Object.fromEntries(Object.keys(others).map((name) => [name, ratios(name)])),
    directPerSecond: spread(samples.map((sample) => Math.round(sample.direct))),
  };
}

async function addedLatencies(direct, proxied) {
  const side = (url) => () => withPair(url, latenciesMs);
  const samples = await byTurns({ direct: side(direct), proxied: side(proxied) }, 3);
  const added = (share) =>
    spread(samples.map((sample) => quantile(sample.proxied, share) - quantile(sample.direct, share)));
  return { proxyAddedP50Ms: added(0.5), proxyAddedP99Ms: added(0.99) };
}

export default async function proxyCost() {
  try {
    const direct = await freshBroker();
    const proxied = await startProxy(direct, { EVENTSIM_FAULTS: 'on' });
    const results = {
      ...(await withObservations(direct, (take) => rates(direct, proxied, take))),
      ...(await addedLatencies(direct, proxied)),
    };
    const wire = await wiretap(direct);
    results.healMs = spread([await healingMs(wire, proxied, 'blackhole#1', false)]);
    results.healMsWithDeadPeer = spread([await healingMs(wire, proxied, 'blackhole#2', true)]);
    await wire.close();
    return results;
  } finally {
    await stopProxies();
  }
}
