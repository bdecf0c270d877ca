// Billing sends each order's price ahead of the order, and pricing puts the two together. The bug: pricing takes the price that
// came last, whichever order it is for. That is right only as long as no message is late.
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { consume, inStore, isFixed, openChannel, send } from './shop.js';

const channel = await openChannel('orders', 'priced', 'shipments');
const sendJson = (queue, body) => send(channel, queue, Buffer.from(JSON.stringify(body)));
await channel.prefetch(1);

async function bill(message) {
  const { orderId, price } = JSON.parse(message.content);
  await sendJson('priced', { orderId, price });
  await sendJson('priced', { orderId });
  channel.ack(message);
}

async function join(message) {
  const { orderId, price } = JSON.parse(message.content);
  const [file, draft] = [inStore(isFixed ? `.price-${orderId}` : '.price'), inStore(`.draft-${process.pid}`)];
  if (price !== undefined) {
    writeFileSync(draft, String(price));
    renameSync(draft, file);
  } else if (existsSync(file))
    await sendJson('shipments', { orderId, price: Number(readFileSync(file, 'utf8')) });
  // An order that is ahead of its price goes to the back of the queue.
  else await sleep(50).then(() => sendJson('priced', { orderId }));
  channel.ack(message);
}

await (process.argv[2] === 'billing' ? consume(channel, 'orders', bill) : consume(channel, 'priced', join));
