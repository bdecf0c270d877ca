import { once } from 'node:events';
import amqp from 'amqplib';

let serial = 0;
/** JSON of about this many bytes, with a key of its own. */
export const body = (bytes = 200) =>
  Buffer.from(JSON.stringify({ id: `event-${++serial}`, padding: 'x'.repeat(bytes - 35) }));

/** A publisher and a consumer that acks, each on a connection of its own. With `skipsFirst`, it never acks its first. */
export async function withPair(url, use, { queue = 'bench', confirms = false, skipsFirst = false } = {}) {
  const connections = [
    await amqp.connect(url, { noDelay: true }),
    await amqp.connect(url, { noDelay: true }),
  ];
  const publisher = await connections[0][confirms ? 'createConfirmChannel' : 'createChannel']();
  const consumer = await connections[1].createChannel();
  await consumer.assertQueue(queue);
  await consumer.prefetch(500);
  await consumer.consume(queue, (message) => {
    if (!skipsFirst || message.fields.deliveryTag > 1) consumer.ack(message);
    consumer.emit('handled');
  });
  try {
    return await use(publisher, consumer);
  } finally {
    await Promise.all([publisher.close(), consumer.close()]);
    await Promise.all(connections.map((connection) => connection.close()));
  }
}

/** `options` gives the properties of each publish. */
export async function messagesPerSecond(
  publisher,
  consumer,
  { queue = 'bench', count = 30_000, bytes, options } = {},
) {
  let left = count;
  const done = new Promise((resolve) => consumer.on('handled', () => --left === 0 && resolve()));
  const startMs = performance.now();
  for (let sent = 0; sent < count; sent++)
    if (!publisher.sendToQueue(queue, body(bytes), options?.())) await once(publisher, 'drain');
  await Promise.all([done, publisher.waitForConfirms?.()]);
  consumer.removeAllListeners('handled');
  return (count * 1000) / (performance.now() - startMs);
}
