import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { decode, encode } from '#dist/schemas/codec.js';
import { MonitoredShop, newLiveLedger } from '../support/live-ledger.js';
import { freshBroker, withChannel } from '../support/broker.js';
import { until } from '#dist/base/clock.js';
import { joinedStory, sendBatches } from '../support/joins.js';
import { endingAt, startTool, sumOf } from '../support/tool.js';
import { messagesPerSecond, withPair } from './pair.js';
import { byTurns, spread } from './turns.js';

const [lifecycles, rounds] = [10_000, Number(process.env.ROUNDS ?? 5)];

/** The story told again, by other processes and with other keys. */
function retold(batches, prefix) {
  const renamed = (text) => text.replace('event', prefix);
  return batches.map((batch) => ({
    ...batch,
    incarnation: renamed(batch.incarnation),
    strings: batch.strings.map(renamed),
  }));
}

/** Announcing losses as elements is limited to 200 a second, so a turn waits for that only if they are few. */
const maxLossesAwaited = 100;

/**
 * Starts a Tool that knows where events end, and gives `use` a function that has it work off some copies of the story. The
 * Tool judges a lifecycle only after a second of silence. So a turn goes on until it has counted each one rightly, and the
 * CPU time that it used after taking the last observation is added to the turn's time.
 *
 * With `isPaused`, the Tool is stopped between its turns. It then finds its queue full, and takes no CPU from the other side.
 */
async function withTool({ batches, expected }, { isPaused }, use) {
  const url = await freshBroker();
  const tool = await startTool(`${url}?heartbeat=60`, {
    args: endingAt('sink'),
    env: { EVENTSIM_RETENTION: '1s' },
    timeout: 900_000,
  });
  const rows = batches.reduce((sum, { kind }) => sum + kind.length, 0);
  const cpuIn = (metrics) => sumOf(metrics, 'process_cpu_seconds_total');
  const standing = (metrics, classes) =>
    sumOf(metrics, `eventsim_lifecycles_total{.*class="(?:${classes})"`) -
    sumOf(metrics, `eventsim_withdrawn_lifecycles_total{.*class="(?:${classes})"`);
  async function metricsOnce(condition) {
    let metrics;
    const isMet = async () => condition((metrics = await tool.metrics()));
    if (await until(isMet, { timeoutMs: 120_000, everyMs: 100 })) return metrics;
    throw new Error(`The Tool did not get to ${condition}:\n${metrics}`);
  }

  let [told, latest] = [0, ''];
  async function workOff(copies) {
    const all = Array.from({ length: copies }, () => retold(batches, `copy${++told}`)).flat();
    const cpuBefore = cpuIn(isPaused ? latest : await tool.metrics());
    await withChannel(url, (channel) => sendBatches(channel, all));
    tool.child.kill('SIGCONT');
    const startMs = performance.now();
    const taken = await metricsOnce(
      (metrics) => sumOf(metrics, 'eventsim_observations_total') === told * rows,
    );
    const intakeS = (performance.now() - startMs) / 1000;
    const lost = told * expected.lost;
    latest = await metricsOnce(
      (metrics) =>
        standing(metrics, 'succeeded') === told * expected.succeeded &&
        standing(metrics, 'failed|neverEntered') === lost &&
        (expected.lost > maxLossesAwaited || sumOf(metrics, 'eventsim_elements{.*ProcessInstance"') >= lost),
    );
    if (isPaused) tool.child.kill('SIGSTOP');
    return {
      perSecond: (copies * rows) / (intakeS + cpuIn(latest) - cpuIn(taken)),
      takenPerSecond: (copies * rows) / intakeS,
      cpuUs: (1e6 * (cpuIn(latest) - cpuBefore)) / (copies * rows),
    };
  }
  try {
    latest = await metricsOnce((metrics) => sumOf(metrics, 'eventsim_active') === 1);
    if (isPaused) tool.child.kill('SIGSTOP');
    return await use(workOff);
  } finally {
    await tool.stop('SIGKILL');
  }
}

async function ratesByTurns(story, count) {
  const url = await freshBroker();
  return withTool(story, { isPaused: true }, (workOff) =>
    byTurns({ broker: () => withPair(url, messagesPerSecond), tool: () => workOff(3) }, count),
  );
}

/** Two Tools have the same warm-up. Then one gets ten times as many events as the other in each round. */
const cpuByTurns = (story) =>
  withTool(story, { isPaused: false }, (small) =>
    withTool(story, { isPaused: false }, async (large) => {
      for (const workOff of [small, large]) await workOff(2);
      return byTurns({ small: () => small(1), large: () => large(10) }, Math.ceil(rounds / 2));
    }),
  );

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
  const [usual, flood] = [1000, 7].map((lostOneIn) => joinedStory(lifecycles, 1000, 'event', lostOneIn));
  const [rates, sizes] = [await ratesByTurns(usual, rounds), await cpuByTurns(usual)];
  const floodRates = await ratesByTurns(flood, Math.ceil(rounds / 2));
  return {
    toolRateVsBroker: spread(rates.map(({ tool, broker }) => tool.perSecond / broker)),
    toolObservationsPerSecond: spread(rates.map(({ tool }) => Math.round(tool.perSecond))),
    toolCpuUsPerObservation: spread(rates.map(({ tool }) => tool.cpuUs)),
    toolCpuAtTenTimesTheSize: spread(sizes.map(({ small, large }) => large.cpuUs / small.cpuUs)),
    toolRateInLossFloodVsBroker: spread(floodRates.map(({ tool, broker }) => tool.perSecond / broker)),
    toolIntakeInLossFloodVsBroker: spread(floodRates.map(({ tool, broker }) => tool.takenPerSecond / broker)),
    lookUpAtTenTimesTheHistory: spread(await lookUpRatios()),
    bytesPerOpenLifecycle: spread([bytesPerOpenLifecycle(flood.batches)]),
  };
}
