// Helpers for the Node workers. A worker that loses its connection exits and is restarted, unless it reconnects by
// itself.
import { join } from 'node:path';
import amqp from 'amqplib';

export const isFixed = process.env.FIXED === 'yes';
export const inStore = (name) => join(process.env.EVENTSIM_SCRATCH ?? '.', name);
export const orderId = ({ content }) => JSON.parse(content.toString()).orderId;

export const connect = () => amqp.connect(process.env.AMQP_URL ?? 'amqp://localhost', { noDelay: true });

export async function prepare(channel, ...queues) {
  for (const queue of queues) await channel.assertQueue(queue);
  await channel.prefetch(10);
  return channel;
}

export async function openChannel(...queues) {
  const connection = await connect();
  connection.on('close', () => process.exit(1));
  return prepare(await connection.createConfirmChannel(), ...queues);
}

/** Publishes a message, and resolves when the broker has confirmed it. */
export const send = (channel, queue, content) =>
  new Promise((resolve, reject) => {
    channel.sendToQueue(queue, content, { persistent: true }, (error) => (error ? reject(error) : resolve()));
  });

/** Calls `handle` with each order, and rejects anything else. If the broker cancels the consumer, the worker exits. */
export const consume = (channel, queue, handle) =>
  channel.consume(queue, (message) => {
    if (message === null) process.exit(1);
    try {
      orderId(message);
    } catch {
      return channel.reject(message, false);
    }
    return handle(message);
  });
