// The program of a component that `drains` a queue. It stands in for a consumer outside the system, and acks all that it gets.
import { connect } from 'amqplib';
import { sleep } from '../../../base/clock.js';
import { replyQueue } from './drain.js';

const [queue = ''] = process.argv.slice(2);
const retryMs = 100;
const ignore = (): void => {};

/** Resolves when it has lost its consumer. It rejects if the queue is not there, which the application may yet declare. */
async function drain(): Promise<void> {
  const connection = await connect(process.env.AMQP_URL ?? '', { noDelay: true });
  connection.on('error', ignore);
  try {
    const channel = (await connection.createChannel()).on('error', ignore);
    if (queue === replyQueue) await channel.assertQueue(queue);
    await new Promise((resolve, reject) => {
      channel.on('close', resolve);
      channel
        .consume(queue, (message) => (message ? channel.ack(message) : resolve(undefined)))
        .catch(reject);
    });
  } finally {
    await connection.close().catch(ignore);
  }
}

for (;;)
  await drain()
    .catch(ignore)
    .then(() => sleep(retryMs));
