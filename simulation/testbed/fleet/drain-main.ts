// The program of a component that `drains` a queue. It stands in for a consumer outside the system, and acks all that it gets.
// It goes on until the run stops it.
import { type Channel, connect } from 'amqplib';
import { sleep, until } from '../../../base/clock.js';
import { replyQueue } from './drain.js';

const [queue = ''] = process.argv.slice(2);
const retryMs = 100;
const ignore = (): void => {};

async function withChannel(
  url: string | undefined,
  use: (channel: Channel) => Promise<unknown>,
): Promise<void> {
  const connection = await connect(url ?? '', { noDelay: true });
  connection.on('error', ignore);
  try {
    await use((await connection.createChannel()).on('error', ignore));
  } finally {
    await connection.close().catch(ignore);
  }
}

/** The application may yet declare the queue. The question goes around the proxy, so that a refusal is no finding of the run. */
async function awaitQueue(): Promise<void> {
  const ask = (channel: Channel): Promise<unknown> =>
    queue === replyQueue ? channel.assertQueue(queue) : channel.checkQueue(queue);
  const isThere = (): Promise<boolean> =>
    withChannel(process.env.EVENTSIM_UPSTREAM_URL, ask).then(
      () => true,
      () => false,
    );
  await until(isThere, { timeoutMs: Infinity, everyMs: retryMs });
}

/** Resolves when it has lost its consumer. */
const drain = (): Promise<void> =>
  withChannel(process.env.AMQP_URL, async (channel) => {
    const closed = new Promise((resolve) => channel.on('close', resolve).on('cancel', resolve));
    await awaitQueue();
    await channel.consume(queue, (message) => message && channel.ack(message));
    await closed;
  });

for (;;)
  await drain()
    .catch(ignore)
    .then(() => sleep(retryMs));
