// Every fourth order brings the exchange rate of a new period, and billing joins each order with the rate of its period. The bug:
// it keeps only the latest rate, in memory, so after a restart it goes on with the one that it was deployed with.
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { consume, inStore, isFixed, openChannel, send } from './shop.js';

let latest = 100;
const inMemory = { put: (_, rate) => (latest = rate), get: () => latest };
const onDisk = {
  put(period, rate) {
    writeFileSync(inStore(`.draft-${process.pid}`), String(rate));
    renameSync(inStore(`.draft-${process.pid}`), inStore(`.rate-${period}`));
  },
  async get(period) {
    while (!existsSync(inStore(`.rate-${period}`))) await sleep(5);
    return Number(readFileSync(inStore(`.rate-${period}`), 'utf8'));
  },
};
const rates = isFixed ? onDisk : inMemory;

const channel = await openChannel('orders', 'shipments');
await consume(channel, 'orders', async (message) => {
  const { orderId, period, newRate } = JSON.parse(message.content);
  if (newRate > 0) rates.put(period, newRate);
  const rate = await rates.get(period);
  await send(channel, 'shipments', Buffer.from(JSON.stringify({ orderId, rate })));
  channel.ack(message);
});
