import { once } from 'node:events';
import { createServer } from 'node:http';
import { freshBroker } from '../support/broker.js';
import { eventually, startNode } from '../support/cli.js';
import { fixture } from '../support/files.js';
import { withObservations } from './proxies.js';
import { byTurns, spread } from './turns.js';

// A shared machine's speed drifts from second to second. So a round has several short turns of each side.
const [warmUp, perTurn, turns, rounds] = [20_000, 4000, 6, 5];
/** Sent, received, acked and finished. */
const observationsEach = 4;

/** Starts a process. `exchange` has it publish and consume some messages, and gives its CPU time for each. */
function startLoad(url, { flags = [], collector = [] } = {}) {
  const { child, output, done } = startNode([...flags, fixture('echo-load.cjs'), url, ...collector], {
    env: { EVENTSIM_BROKER_URL: url },
  });
  let [asked, messages] = [0, 0];
  return {
    async exchange(count) {
      child.stdin.write(`${count}\n`);
      [asked, messages] = [asked + 1, messages + count];
      await eventually(() => output.stdout.split('\n').length > asked || child.exitCode !== null);
      if (child.exitCode !== null) throw new Error(output.stderr);
      const { cpuUs, exported } = JSON.parse(output.stdout.split('\n').at(-2));
      if (collector.length > 0 && exported !== 2 * messages)
        throw new Error(`OpenTelemetry exported ${exported} spans for ${messages} messages`);
      return cpuUs;
    },
    stop: () => (child.kill(), done),
  };
}

async function measure({ plain, otel, probe }, takeObservations) {
  const bytesEach = [];
  const sides = (count) => ({
    otel: () => otel.exchange(count),
    plain: () => plain.exchange(count),
    async probe() {
      const cpuUs = await probe.exchange(count);
      const { bytes, rows } = await takeObservations(observationsEach * count);
      bytesEach.push(bytes / rows);
      return cpuUs;
    },
  });
  await byTurns(sides(warmUp), 0);
  const samples = await byTurns(sides(perTurn), turns * rounds);
  const added = (side) =>
    Array.from(
      { length: rounds },
      (_, round) =>
        samples
          .slice(round * turns, (round + 1) * turns)
          .reduce((sum, sample) => sum + sample[side] - sample.plain, 0) / turns,
    );
  return {
    probeCpuVsOtel: spread(added('probe').map((own, round) => own / added('otel')[round])),
    probeAddedUs: spread(added('probe')),
    otelAddedUs: spread(added('otel')),
    bytesPerObservation: spread(bytesEach),
  };
}

export default async function probeCost() {
  const url = await freshBroker();
  const sink = createServer((request, response) => request.resume().on('end', () => response.end()));
  await once(sink.listen(0, '127.0.0.1'), 'listening');
  const flags = ['--import', fixture('joined-writes.js')];
  const loads = {
    plain: startLoad(url, { flags }),
    otel: startLoad(url, { flags, collector: [`http://127.0.0.1:${sink.address().port}/v1/traces`] }),
    probe: startLoad(url, { flags: ['--import', 'eventsim/register'] }),
  };
  try {
    return await withObservations(url, (take) => measure(loads, take));
  } finally {
    await Promise.all(Object.values(loads).map((load) => load.stop()));
    sink.close().closeAllConnections();
  }
}
