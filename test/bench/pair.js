import { once } from 'node:events';
import amqp from 'amqplib';

const burst = 30_000;

let serial = 0;
export const body = () => Buffer.from(JSON.stringify({ id: `event-${++serial}`, padding: 'x'.repeat(165) }));

/** A publisher and a consumer that acks, each on a connection of its own. */
export async function withPair(url, use) {
  const connections = [
    await amqp.connect(url, { noDelay: true }),
    await amqp.connect(url, { noDelay: true }),
  ];
  const [publisher, consumer] = await Promise.all(
    connections.map((connection) => connection.createChannel()),
  );
  await consumer.assertQueue('bench');
  await consumer.prefetch(500);
  await consumer.consume('bench', (message) => {
    consumer.ack(message);
    consumer.emit('handled');
  });
  try {
    return await use(publisher, consumer);
  } finally {
    await Promise.all([publisher.close(), consumer.close()]);
    await Promise.all(connections.map((connection) => connection.close()));
  }
}

export async function messagesPerSecond(publisher, consumer) {
  let left = burst;
  const done = new Promise((resolve) => consumer.on('handled', () => --left === 0 && resolve()));
  const startMs = performance.now();
  for (let sent = 0; sent < burst; sent++)
    if (!publisher.sendToQueue('bench', body())) await once(publisher, 'drain');
  await done;
  return (burst * 1000) / (performance.now() - startMs);
}
