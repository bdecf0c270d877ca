import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse } from 'yaml';
import { freshBroker, withChannel } from '../support/broker.js';
import { eventually, startNode } from '../support/cli.js';
import { detectorFor, startDetector } from '../support/detect.js';
import { fixture, folderWith, root } from '../support/files.js';
import { randomFrom } from '../support/model-run.js';
import { byTurns, spread } from './turns.js';

const burst = 150_000;
const squid = parse(readFileSync(join(root, 'sut-example/situations/squid.yaml'), 'utf8'));
const rules = { ...squid, inputs: { requests: { format: 'squid', exchange: 'squid' } } };

/** Each window of 10 s has ten times as many requests as `keys`. */
function linesOf(count, keys, fromSeconds = 1.5e9) {
  const { below } = randomFrom(1);
  return Array.from({ length: count }, (_, n) =>
    [
      (fromSeconds + n / keys).toFixed(3),
      below(900),
      `client-${below(keys)}`,
      'TCP_MISS/200',
      below(1e5),
      'GET',
      `http://example.org/page/${below(keys)}`,
      '-',
      `HIER_DIRECT/server-${below(keys)}`,
      'text/html',
    ].join(' '),
  );
}

function inProcess(count, keys) {
  const lines = linesOf(count, keys);
  return () => {
    const { detector } = detectorFor(rules);
    const startMs = performance.now();
    for (const line of lines) detector.take('requests', line, 0);
    return (count * 1000) / (performance.now() - startMs);
  };
}

/** Both sides drain a queue that was filled beforehand. The clock runs from the first line to the last. */
async function throughBroker(channel, url) {
  const queue = 'eventsim.detect.rules.requests';
  const bodies = linesOf(burst, 1000).map((line) => Buffer.from(line));
  await (await startDetector(rules, { args: ['--broker', url] })).stop();
  const drainedBy = async (start) => {
    for (const body of bodies) if (!channel.publish('squid', '', body)) await once(channel, 'drain');
    await channel.waitForConfirms();
    const depth = async () => (await channel.checkQueue(queue)).messageCount;
    const { child, done } = start();
    await eventually(async () => (await depth()) < burst);
    const [startMs, from] = [performance.now(), await depth()];
    while ((await depth()) > 0 && child.exitCode === null) await sleep(20);
    const rate = (from * 1000) / (performance.now() - startMs);
    await sleep(500);
    const peakMb = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))[1] / 1024;
    child.kill();
    await done;
    return { rate, peakMb };
  };
  const detect = [
    join(root, 'dist/cli/main.js'),
    'detect',
    'rules.yaml',
    '--data-dir',
    'data',
    '--broker',
    url,
  ];
  return byTurns({
    parser: () => drainedBy(() => startNode([fixture('squid-parser.js'), url, queue])),
    detector: () =>
      drainedBy(() => startNode(detect, { cwd: folderWith({ 'rules.yaml': JSON.stringify(rules) }) })),
  });
}

export default async function situationCost() {
  const alone = await byTurns({ small: inProcess(100_000, 1000), large: inProcess(1_000_000, 10_000) }, 3);
  const url = await freshBroker();
  const live = await withChannel(url, (channel) => throughBroker(channel, url));
  return {
    detectorRateVsParser: spread(live.map(({ detector, parser }) => detector.rate / parser.rate)),
    detectorEventsPerSecond: spread(live.map(({ detector }) => detector.rate)),
    detectorPeakMb: spread(live.map(({ detector }) => detector.peakMb)),
    detectorInProcessPerSecond: spread(alone.map(({ small }) => small)),
    detectorCostAt10x: spread(alone.map(({ small, large }) => small / large)),
  };
}
