// The hardened example, one process for each component, working off a backlog. Monitored, each has the probe, and a Tool runs.
import { once } from 'node:events';
import { closeSync, openSync, readSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { crc32 } from 'node:zlib';
import amqp from 'amqplib';
import { inputs, queueOf } from '#dist/sut-example/correlation/topology.js';
import { freshBroker } from '../support/broker.js';
import { eventually, startNode } from '../support/cli.js';
import { fixture, folderWith, root } from '../support/files.js';
import { endingAt, startTool, sumOf } from '../support/tool.js';
import { byTurns, spread } from './turns.js';

// Twelve processes take many events to have their code compiled, and until then the rate is not the sustained one.
const [warmUp, perTurn, rounds] = [14_000, 2000, Number(process.env.ROUNDS ?? 7)];
const withinS = 15;
/** `SAMPLE=10` has one key in ten followed. */
const sampleOneIn = Number(process.env.SAMPLE ?? 1);
const timeout = 1_800_000;
const pairs = Array.from({ length: warmUp + perTurn * (rounds + 1) }, (_, index) =>
  JSON.stringify({ n: index + 1, x: 100 + Math.sin(index), y: 40 + Math.cos(index / 3) }),
);
const stops = [];

/** Returns a function that gives the lines in a growing file. It reads only what is new, to take little of the cores. */
function lineCounter(path) {
  const [file, chunk] = [openSync(path, 'a+'), Buffer.alloc(2 ** 20)];
  stops.push(() => closeSync(file));
  let [offset, lines] = [0, 0];
  return () => {
    const read = chunk.subarray(0, readSync(file, chunk, 0, chunk.length, offset));
    offset += read.length;
    for (let at = 0; (at = read.indexOf('\n', at) + 1) > 0;) lines++;
    return lines;
  };
}

/** Returns a function that sends the next events, and gives the seconds until the last result is written. */
async function startExample(url, flags = [], env = {}) {
  const cwd = folderWith();
  writeFileSync(join(cwd, 'prices.jsonl'), `${pairs.join('\n')}\n`);
  for (const name of Object.keys(inputs)) {
    const { child, done } = startNode([...flags, join(root, 'dist/sut-example/correlation/main.js'), name], {
      cwd,
      env: { AMQP_URL: url, EVENTSIM_COMPONENT: name, EVENTSIM_LIFECYCLE_KEY: 'body.n', ...env },
      timeout,
    });
    stops.push(() => (child.kill('SIGKILL'), done));
  }
  const connection = await amqp.connect(url);
  stops.push(() => connection.close());
  const channel = await connection.createChannel();
  for (const name of Object.keys(inputs))
    await eventually(async () => (await channel.assertQueue(queueOf(name))).consumerCount > 0);
  const countResults = lineCounter(join(cwd, 'results.jsonl'));
  let sent = 0;
  return async (count) => {
    const startMs = performance.now();
    for (const pair of pairs.slice(sent, (sent += count)))
      if (!channel.sendToQueue(queueOf('Receiver'), Buffer.from(pair))) await once(channel, 'drain');
    await eventually(() => countResults() >= sent, 300_000);
    return (performance.now() - startMs) / 1000;
  };
}

/**
 * The Tool counts an event some seconds after its end. So a turn is over only when it has counted them all, and the CPU time
 * that it used after the last result is added to the turn's, as if spread over all cores.
 */
async function startMonitored() {
  const url = await freshBroker();
  const args = endingAt('Output', { key: 'body.n', within: `${withinS}s` });
  const env = { EVENTSIM_SAMPLE_ONE_IN: String(sampleOneIn) };
  const tool = await startTool(url, { args, env, timeout });
  stops.push(() => tool.stop());
  const workOff = await startExample(url, ['--import', join(root, 'dist/adapters/probe/register.js')], env);
  const metric = async (pattern) => sumOf(await tool.metrics(), pattern);
  let sent = 0;
  const send = (count) => ((sent += count), workOff(count));
  async function turn(count) {
    const seconds = await send(count);
    const cpuAtEnd = await metric('process_cpu_seconds_total');
    const followed = pairs
      .slice(0, sent)
      .filter((_, index) => crc32(String(index + 1)) % sampleOneIn === 0).length;
    await sleep(withinS * 1000);
    const succeeded = async () => {
      await sleep(500);
      const metrics = await tool.metrics();
      const [counted, withdrawn] = ['', 'withdrawn_'].map((prefix) =>
        sumOf(metrics, `eventsim_${prefix}lifecycles_total{.*class="succeeded"`),
      );
      return counted - withdrawn === followed;
    };
    await eventually(succeeded, 120_000).catch(async (cause) => {
      throw new Error(`The Tool did not count ${followed} events as succeeded:\n${await tool.metrics()}`, {
        cause,
      });
    });
    return seconds + ((await metric('process_cpu_seconds_total')) - cpuAtEnd) / availableParallelism();
  }
  return { send, turn };
}

export default async function exampleRate() {
  try {
    const [plain, monitored] = [await startExample(await freshBroker()), await startMonitored()];
    const joined = await startExample(await freshBroker(), ['--import', fixture('joined-writes.js')]);
    // The warm-up comes in turns too, since a longer backlog would make its events late.
    for (const send of [plain, monitored.send, joined])
      for (let sent = 0; sent < warmUp; sent += perTurn) await send(perTurn);
    const samples = await byTurns(
      {
        plain: () => plain(perTurn),
        monitored: () => monitored.turn(perTurn),
        joined: () => joined(perTurn),
      },
      rounds,
    );
    return {
      monitoredVsPlain: spread(samples.map((seconds) => seconds.plain / seconds.monitored)),
      monitoredVsJoinedWrites: spread(samples.map((seconds) => seconds.joined / seconds.monitored)),
      monitoredEventsPerMinute: spread(
        samples.map((seconds) => Math.round((60 * perTurn) / seconds.monitored)),
      ),
    };
  } finally {
    for (const stop of stops.splice(0).reverse()) await stop();
  }
}
