// What the Node workers share. One that loses its connection exits, and is started again, unless it sees to that itself.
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

/** Resolves when the broker has confirmed it. */
export const send = (channel, queue, content) =>
  new Promise((resolve, reject) => {
    channel.sendToQueue(queue, content, { persistent: true }, (error) => (error ? reject(error) : resolve()));
  });
