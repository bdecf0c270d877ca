import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { decode, encode } from '#dist/schemas/codec.js';
import { MonitoredShop, newLiveLedger } from '../support/live-ledger.js';
import { freshBroker, withChannel } from '../support/broker.js';
import { joinedStory, sendBatches } from '../support/joins.js';
import { startTool } from '../support/tool.js';
import { messagesPerSecond, withPair } from './pair.js';
import { byTurns, spread } from './turns.js';

const lifecycles = 30_000;

/** From the first observation taken to the last, with the queue filled beforehand. Lifecycles are judged after a second. */
async function observationsPerSecond(batches) {
  const url = await freshBroker();
  const total = batches.reduce((sum, { kind }) => sum + kind.length, 0);
  const tool = await startTool(url, { env: { EVENTSIM_RETENTION: '1s' } });
  try {
    await tool.call('GET', '/snapshot');
    tool.child.kill('SIGSTOP');
    await withChannel(url, (channel) => sendBatches(channel, batches));
    tool.child.kill('SIGCONT');
    const startMs = performance.now();
    const taken = async () =>
      [...(await tool.metrics()).matchAll(/^eventsim_observations_total.* (\d+)$/gm)].reduce(
        (sum, [, count]) => sum + Number(count),
        0,
      );
    while ((await taken()) < total) await sleep(100);
    return (total * 1000) / (performance.now() - startMs);
  } finally {
    await tool.stop('SIGKILL');
  }
}

function bytesPerOpenLifecycle(batches) {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  const used = () => {
    collect();
    collect();
    const { heapUsed, arrayBuffers } = process.memoryUsage();
    return heapUsed + arrayBuffers;
  };
  const [before, ledger] = [used(), newLiveLedger({ retentionMs: Infinity, maxOpen: Infinity })];
  for (const batch of batches) ledger.add(decode('ObservationBatch', encode('ObservationBatch', batch)), 0);
  return (used() - before) / ledger.openCount;
}

/** The time to look up a lost event among ten times as many, over the time among 10,000. */
async function lookUpRatios() {
  const timerWith = (count) => {
    const shop = new MonitoredShop();
    for (let n = 0; n < count; n++) shop.hold(`order-${n}`);
    shop.until(60_000);
    return () => {
      const startMs = performance.now();
      for (let n = 0; n < 5000; n++)
        if (!shop.lookUp(`order-${(n * 7919) % count}`)) throw new Error('It was not kept');
      return performance.now() - startMs;
    };
  };
  const samples = await byTurns({ few: timerWith(10_000), many: timerWith(100_000) }, 5);
  return samples.map(({ few, many }) => many / few);
}

export default async function toolRate() {
  const { batches } = joinedStory(lifecycles, 1000);
  const url = await freshBroker();
  const samples = await byTurns(
    { broker: () => withPair(url, messagesPerSecond), tool: () => observationsPerSecond(batches) },
    3,
  );
  return {
    toolRateVsBroker: spread(samples.map(({ tool, broker }) => tool / broker)),
    toolObservationsPerSecond: spread(samples.map(({ tool }) => tool)),
    lookUpAtTenTimesTheHistory: spread(await lookUpRatios()),
    bytesPerOpenLifecycle: spread([bytesPerOpenLifecycle(batches)]),
  };
}
