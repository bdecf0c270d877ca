import { join } from 'node:path';
import { freshBroker } from '../support/broker.js';
import { orders, scenarioFolder, startNode } from '../support/cli.js';
import { fixture, root } from '../support/files.js';
import { spread } from './turns.js';

export const relay = (habits) => ({
  command: `node "${fixture('relay.js')}"`,
  adapter: 'node',
  env: { ACTOR: JSON.stringify(habits) },
});
const tellUsage =
  'data:text/javascript,process.on("exit", () => console.error("usage " + JSON.stringify(process.resourceUsage())))';

/**
 * The CPU and the peak resident memory of the command's own process, from its start to its exit. That process makes and
 * sends the events, records, judges and writes the report. The broker, the components and the supervisor are not counted.
 */
export async function usageOf(args, cwd, count) {
  const { stdout, stderr } = await startNode(
    ['--import', tellUsage, join(root, 'dist/cli/main.js'), ...args, '--json'],
    { cwd, timeout: 1_800_000 },
  ).done;
  if (stdout === '' || JSON.parse(stdout).lifecycles.succeeded !== count) throw new Error(stdout || stderr);
  const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(stderr.split('usage ').at(-1));
  return { usEach: (userCPUTime + systemCPUTime) / count, peakMb: maxRSS / 1024 };
}

async function runOf(count) {
  const cwd = scenarioFolder({
    components: { relay: relay({ from: 'in', to: 'out' }), sink: relay({ from: 'out' }) },
    workload: orders(count, { rate: '4000/s', properties: { persistent: false } }),
    lifecycle: { endsAt: ['sink'], within: '10s', drain: '15min' },
  });
  const args = ['run', 'scenario.yaml', '--out', 'out', '--broker', await freshBroker()];
  return { cwd, count, ...(await usageOf(args, cwd, count)) };
}

let measured;

/** A run of 100,000 events and one of a million. They are made once, however many parts ask for them. */
export const bothRuns = async () => (measured ??= [await runOf(100_000), await runOf(1_000_000)]);

export default async function runs() {
  const [small, large] = await bothRuns();
  return {
    millionEventsPeakMb: spread([large.peakMb]),
    tenthOfMillionPeakMb: spread([small.peakMb]),
    runCostAtTenTimes: spread([large.usEach / small.usEach]),
    runMillionUsEach: spread([large.usEach]),
  };
}
