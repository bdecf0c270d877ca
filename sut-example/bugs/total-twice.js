// Passes each order on with the amount that is due. The bug: it adds the price to what it has stored for the order, so a
// message that comes twice doubles the amount. Shipping still ships the order only once.
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { consume, inStore, isFixed, openChannel, send } from './shop.js';

const channel = await openChannel('orders', 'shipments');
await consume(channel, 'orders', async (message) => {
  const { orderId, price } = JSON.parse(message.content);
  const [account, draft] = [inStore(`.due-${orderId}`), inStore(`.draft-${process.pid}`)];
  const due = price + (!isFixed && existsSync(account) ? Number(readFileSync(account, 'utf8')) : 0);
  writeFileSync(draft, String(due));
  renameSync(draft, account);
  await send(channel, 'shipments', Buffer.from(JSON.stringify({ orderId, due })));
  channel.ack(message);
});
