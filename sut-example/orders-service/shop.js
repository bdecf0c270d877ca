// What the shop's programs share. None of them has any EventSim code: they find the broker in $AMQP_URL, and the database
// in $DATABASE_URL. A program that loses the broker, its AMQP channel or its consumer exits, and is started again.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import amqp from 'amqplib';
import pg from 'pg';

export const db = new pg.Pool({ connectionString: process.env.DATABASE_URL });
db.on('error', (error) => console.error(error.message));
db.on('connect', (client) => client.on('error', (error) => console.error(error.message)));

/** A caller that got no answer sends its order again, so the order may be there already. */
export const insertOrder = 'INSERT INTO orders (id, total) VALUES ($1, $2) ON CONFLICT DO NOTHING';

export async function inTransaction(work) {
  const client = await db.connect();
  try {
    await client.query('BEGIN');
    await work(client);
    await client.query('COMMIT');
    client.release();
  } catch (error) {
    // Closing the connection rolls the transaction back.
    client.release(true);
    throw error;
  }
}

/** Each order that is published to the exchange `orders` goes to both shipping and billing. */
export async function openChannel() {
  const connection = await amqp.connect(process.env.AMQP_URL ?? 'amqp://localhost', { noDelay: true });
  connection.on('close', () => process.exit(1));
  const channel = await connection.createConfirmChannel();
  channel.on('close', () => process.exit(1));
  await channel.assertExchange('orders', 'fanout');
  for (const queue of ['shipping', 'billing']) {
    await channel.assertQueue(queue);
    await channel.bindQueue(queue, 'orders', '');
  }
  await channel.prefetch(1);
  return channel;
}

/** Resolves when the broker has confirmed the message. */
export function publish(channel, body) {
  channel.publish('orders', '', Buffer.from(body), { persistent: true });
  return channel.waitForConfirms();
}

function parsed({ content }) {
  try {
    return JSON.parse(content);
  } catch {
    return undefined;
  }
}

/** Calls `handle` with each order, and rejects anything else. If `handle` throws, the message goes back to its queue, unless it has been acked. */
export async function consume(queue, handle) {
  const channel = await openChannel();
  await channel.consume(queue, async (message) => {
    if (message === null) process.exit(1);
    const order = parsed(message);
    if (!order) return channel.reject(message, false);
    let isAcked = false;
    function ack() {
      isAcked = true;
      channel.ack(message);
    }
    try {
      await handle(order, ack);
    } catch (error) {
      console.error(error.message);
      if (!isAcked) channel.nack(message);
    }
  });
}

/**
 * Calls `handle` with the body of each request, and answers 201, or 500 if it throws. Like the consumers, it works on one
 * order at a time, so a crash catches the same orders half done on a fast machine as on a slow one.
 */
export function serve(port, handle) {
  async function answer(request, response) {
    try {
      await handle(await json(request), request.headers);
      response.writeHead(201).end();
    } catch (error) {
      console.error(error.message);
      response.writeHead(500).end();
    }
  }
  let previous = Promise.resolve();
  const server = createServer((request, response) => {
    previous = previous.then(() => answer(request, response));
  });
  server.listen(port, '127.0.0.1', () => console.log('listening'));
}
