// Several fragile components in one process, as in a Storm worker: `node shared.js XStdDev Cov`. Each attaches the probe.
import { setTimeout as sleep } from 'node:timers/promises';
import amqp from 'amqplib';
import { attach } from 'eventsim/probe';
import { handlerOf } from './environment.js';
import { serveFragile } from './modes.js';
import { componentNamed } from './topology.js';

/**
 * How long each component pretends to work. Without that, a kill would seldom catch a component in the middle of an
 * event.
 */
const workMs: Partial<Record<string, number>> = { Receiver: 0, DBRec: 30 };
const usualWorkMs = 10;

// As in Storm with replay switched off, a message that crashes the worker must not be redelivered. So the exit
// waits until its ack has been sent.
process.once('unhandledRejection', (error) => {
  console.error(error);
  setTimeout(() => process.exit(1), 20);
});

const connection = await amqp.connect(process.env.AMQP_URL ?? 'amqp://localhost', { noDelay: true });
for (const name of process.argv.slice(2).map(componentNamed)) {
  const handle = handlerOf(name, false);
  const probe = attach({ component: name });
  await serveFragile(probe.wrap(await connection.createChannel()), name, async (body, from, send) => {
    const ms = workMs[name] ?? usualWorkMs;
    if (ms > 0) await sleep(ms);
    await handle(body, from, send);
  });
}
