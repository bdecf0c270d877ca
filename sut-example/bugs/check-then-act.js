// It looks whether an order has a parcel, gets a label, and then books one. One instance takes one message at a time, so that is
// safe. The bug: two instances can both look before either has booked.
import { randomUUID } from 'node:crypto';
import { readdirSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { consume, inStore, isFixed, openChannel, orderId } from './shop.js';

const channel = await openChannel('shipments');
await channel.prefetch(1);
await consume(channel, 'shipments', async (message) => {
  const id = orderId(message);
  if (!readdirSync(inStore('')).some((parcel) => parcel.startsWith(`${id}.`))) {
    await sleep(15);
    // With one name for an order's parcel, the store itself rules out a second.
    writeFileSync(inStore(`${id}.${isFixed ? 'parcel' : randomUUID()}`), '');
  }
  channel.ack(message);
});
