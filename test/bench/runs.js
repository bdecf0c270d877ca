import { join } from 'node:path';
import { freshBroker, withChannel } from '../support/broker.js';
import { eventsim, orders, scenarioFolder, startNode } from '../support/cli.js';
import { fixture, root } from '../support/files.js';
import { spread } from './turns.js';

const relay = (habits) => ({
  command: `node "${fixture('relay.js')}"`,
  adapter: 'node',
  env: { ACTOR: JSON.stringify(habits) },
});
const tellUsage =
  'data:text/javascript,process.on("exit", () => console.error("usage " + JSON.stringify(process.resourceUsage())))';

/** The CPU and the peak memory of the command's own process. */
async function usageOf(args, cwd, count) {
  const { stdout, stderr } = await startNode(
    ['--import', tellUsage, join(root, 'dist/cli/main.js'), ...args, '--json'],
    { cwd, timeout: 1_800_000 },
  ).done;
  if (stdout === '' || JSON.parse(stdout).lifecycles.succeeded !== count) throw new Error(stdout || stderr);
  const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(stderr.split('usage ').at(-1));
  return { usEach: (userCPUTime + systemCPUTime) / count, peakMb: maxRSS / 1024 };
}

async function costOf(count) {
  const cwd = scenarioFolder({
    components: { relay: relay({ from: 'in', to: 'out' }), sink: relay({ from: 'out' }) },
    workload: orders(count, { rate: '4000/s', properties: { persistent: false } }),
    lifecycle: { endsAt: ['sink'], within: '30s', drain: '15min' },
  });
  const run = await usageOf(
    ['run', 'scenario.yaml', '--out', 'out', '--broker', await freshBroker()],
    cwd,
    count,
  );
  return { run, judging: await usageOf(['report', 'out'], cwd, count) };
}

/** By the clock of a plain consumer on a second queue. */
async function emitterRate(perSecond) {
  const url = await freshBroker();
  const cwd = scenarioFolder({
    components: { sink: relay({ from: 'in' }) },
    workload: orders(10 * perSecond, { rate: `${perSecond}/s`, to: { exchange: 'amq.fanout' } }),
    lifecycle: { endsAt: ['sink'] },
  });
  return withChannel(url, async (channel) => {
    const times = [];
    for (const queue of ['in', 'witness']) {
      await channel.assertQueue(queue);
      await channel.bindQueue(queue, 'amq.fanout', '');
    }
    await channel.consume('witness', () => times.push(performance.now()), { noAck: true });
    await eventsim(['run', 'scenario.yaml', '--out', 'out', '--broker', url], { cwd });
    return ((times.length - 1) * 1000) / (times.at(-1) - times[0]) / perSecond;
  });
}

export default async function runs() {
  const rates = [await emitterRate(100), await emitterRate(500), await emitterRate(2000)];
  const [small, large] = [await costOf(100_000), await costOf(1_000_000)];
  return {
    emitterRateVsStated: spread(rates),
    runCostAtTenTimes: spread([large.run.usEach / small.run.usEach]),
    judgingCostAtTenTimes: spread([large.judging.usEach / small.judging.usEach]),
    judgingMillionUsEach: spread([large.judging.usEach]),
    judgingMillionPeakMb: spread([large.judging.peakMb]),
    runMillionPeakMb: spread([large.run.peakMb]),
  };
}
