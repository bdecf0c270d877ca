import { once } from 'node:events';
import { createServer } from 'node:http';
import { decodeMessage } from '#dist/schemas/codec.js';
import { freshBroker, withChannel } from '../support/broker.js';
import { startNode } from '../support/cli.js';
import { fixture } from '../support/files.js';
import { byTurns, spread } from './turns.js';

const count = 30_000;
/** Sent, received, acked and finished. */
const observationsEach = 4;

async function load(url, { flags = [], collector = [] } = {}) {
  const { stdout, stderr } = await startNode([...flags, fixture('echo-load.cjs'), url, count, ...collector], {
    env: { EVENTSIM_BROKER_URL: url },
  }).done;
  if (stdout === '') throw new Error(stderr);
  return JSON.parse(stdout);
}

async function measure(url, channel, collector) {
  await channel.assertExchange('eventsim.mutations', 'topic');
  await channel.assertQueue('observations');
  await channel.bindQueue('observations', 'eventsim.mutations', '*.*.observations');
  return byTurns(
    {
      plain: () => load(url),
      async otel() {
        const result = await load(url, { collector: [collector] });
        if (result.exported !== 2 * result.messages)
          throw new Error(`OpenTelemetry exported ${result.exported} spans`);
        return result;
      },
      async probe() {
        const result = await load(url, { flags: ['--import', 'eventsim/register'] });
        let [bytes, rows] = [0, 0];
        for (
          let message;
          (message = await channel.get('observations', { noAck: true }));
          bytes += message.content.length
        )
          rows += decodeMessage(message.properties.type, message.content).value.kind.length;
        if (rows < observationsEach * result.messages)
          throw new Error(`The probe delivered ${rows} observations`);
        return { ...result, bytesEach: bytes / rows };
      },
    },
    3,
  );
}

export default async function probeCost() {
  const url = await freshBroker();
  const sink = createServer((request, response) => request.resume().on('end', () => response.end())).listen(
    0,
    '127.0.0.1',
  );
  await once(sink, 'listening');
  try {
    const samples = await withChannel(url, (channel) =>
      measure(url, channel, `http://127.0.0.1:${sink.address().port}/v1/traces`),
    );
    const added = (side) => samples.map((sample) => sample[side].cpuUs - sample.plain.cpuUs);
    return {
      probeCpuVsOtel: spread(added('probe').map((own, index) => own / added('otel')[index])),
      probeAddedUs: spread(added('probe')),
      otelAddedUs: spread(added('otel')),
      bytesPerObservation: spread(samples.map(({ probe }) => probe.bytesEach)),
    };
  } finally {
    sink.close().closeAllConnections();
  }
}
