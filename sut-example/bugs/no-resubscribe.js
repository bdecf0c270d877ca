// The bug: it reconnects after losing its connection, but does not start its consumer again.
import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, consume, inStore, isFixed, orderId, prepare } from './shop.js';

const subscribe = (channel) =>
  consume(channel, 'shipments', (message) => {
    writeFileSync(inStore(orderId(message)), '');
    channel.ack(message);
  });

async function open() {
  const connection = await connect();
  connection.on('error', (error) => console.error(error.message));
  connection.on('close', async () => {
    await sleep(100);
    const channel = await open();
    if (isFixed) await subscribe(channel);
  });
  return prepare(await connection.createChannel(), 'shipments');
}

await subscribe(await open());
