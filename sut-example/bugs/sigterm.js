// The bug: at SIGTERM it aborts the work in hand, and its error handler takes that for a bad order and rejects it for good.
// A crash does it no harm.
import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { consume, inStore, isFixed, openChannel, orderId } from './shop.js';

const channel = await openChannel('shipments');
const stopping = new AbortController();

await consume(channel, 'shipments', async (message) => {
  try {
    await sleep(60, undefined, { signal: stopping.signal });
    writeFileSync(inStore(orderId(message)), '');
    channel.ack(message);
  } catch {
    if (!isFixed) channel.reject(message, false);
  }
});

process.once('SIGTERM', () => {
  stopping.abort();
  setTimeout(() => process.exit(0), 100);
});
