import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inputs, queueOf } from '#dist/sut-example/correlation/topology.js';
import { freshBroker, withChannel } from '../support/broker.js';
import { eventually, startNode } from '../support/cli.js';
import { folderWith, linesOf, root } from '../support/files.js';
import { startTool } from '../support/tool.js';
import { byTurns, spread } from './turns.js';

// Twelve processes take some 10,000 events to have their code compiled, and until then the rate is not the sustained one.
const [warmUp, count] = [12_000, 8000];
const pairs = Array.from({ length: warmUp + count }, (_, index) =>
  JSON.stringify({ n: index + 1, x: 100 + Math.sin(index), y: 40 + Math.cos(index / 3) }),
);

/** The hardened example, one process for each component, working off a backlog. Monitored, each has the probe, and a Tool runs. */
async function eventsPerSecond(isMonitored) {
  const [url, cwd] = [await freshBroker(), folderWith()];
  writeFileSync(join(cwd, 'prices.jsonl'), `${pairs.join('\n')}\n`);
  const tool = isMonitored ? await startTool(url, { env: { EVENTSIM_RETENTION: '3s' } }) : undefined;
  const flags = isMonitored ? ['--import', join(root, 'dist/adapters/probe/register.js')] : [];
  const workers = Object.keys(inputs).map((name) =>
    startNode([...flags, join(root, 'dist/sut-example/correlation/main.js'), name], {
      cwd,
      env: { AMQP_URL: url, EVENTSIM_COMPONENT: name, EVENTSIM_LIFECYCLE_KEY: 'body.n' },
    }),
  );
  try {
    return await withChannel(url, async (channel) => {
      for (const name of Object.keys(inputs))
        await eventually(async () => (await channel.assertQueue(queueOf(name))).consumerCount > 0);
      const workOff = async (from, to) => {
        const startMs = performance.now();
        for (const pair of pairs.slice(from, to))
          if (!channel.sendToQueue(queueOf('Receiver'), Buffer.from(pair))) await once(channel, 'drain');
        await eventually(() => linesOf(join(cwd, 'results.jsonl')).length >= to, 120_000);
        return ((to - from) * 1000) / (performance.now() - startMs);
      };
      await workOff(0, warmUp);
      const rate = await workOff(warmUp, pairs.length);
      if (tool && !/eventsim_observations_total.*Output/.test(await tool.metrics()))
        throw new Error('The Tool saw nothing');
      return rate;
    });
  } finally {
    await Promise.all([...workers.map(({ child, done }) => (child.kill('SIGKILL'), done)), tool?.stop()]);
  }
}

export default async function exampleRate() {
  const samples = await byTurns(
    { plain: () => eventsPerSecond(false), monitored: () => eventsPerSecond(true) },
    3,
  );
  return {
    monitoredVsPlain: spread(samples.map(({ plain, monitored }) => monitored / plain)),
    monitoredEventsPerMinute: spread(samples.map(({ monitored }) => monitored * 60)),
  };
}
